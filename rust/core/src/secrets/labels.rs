//! What people call secrets in a sentence, in English and five other languages.

use super::cues::Cue;
use super::names::HARMLESS_KEYS;
use super::reading::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    /// Something that a person chose.
    Password,
    /// A short number.
    Pin,
    /// The three or four digits on a card.
    CardCode,
    /// Something that a machine issued.
    Key,
    /// Some other key, which is a secret only if it is plainly given and looks issued.
    AnyKey,
    /// Several codes or groups, each of which is a secret.
    Codes,
    /// A wallet's list of words.
    Seed,
    /// The answer to a security question.
    Answer,
    /// Talk of logging in, near which a password may stand with no name.
    Login,
    /// The number of a passport or the like.
    Id,
    Card,
}

const PASSWORDS: &str = "password passwords passwd pwd pw pword passphrase passcode contrasena \
    clave passwort kennwort senha passe mdp wachtwoord pass psw pswd psswd passw wlanpasswort community losenord losenordet \
    passord adgangskode salasana heslo jelszo sifre sifrem sandi";
const PINS: &str = "pin pins otp totp mpin geheimzahl geheimnummer nip tan puk digicode zugangscode \
    turcode bestatigungscode keypad lockbox padlock keysafe";
const CARD_CODES: &str = "cvv cvc csc cryptogramme prufnummer prufziffer sicherheitscode";
const KEYS: &str = "token secret apikey cookie secreto segredo jeton";
const LOGINS: &str = "login logins logon creds credentials username signin rdp ssh admin root \
    administrator unlock unlocks opens wifi credenciales credenciais credenziali identifiants \
    zugangsdaten zugang usuario benutzer utente log logged logging sign signing into disarm disarms strong secure";
const IDS: &str = "passport pasaporte passaporte passaporto passeport reisepass reisepassnummer \
    passnummer ausweisnummer personalausweis aadhaar aadhar dni nie nif cpf curp nino ssn \
    steuernummer sozialversicherungsnummer secu fiscale itin pesel bsn nir";
const CARDS: &str = "card visa mastercard amex tarjeta carte kreditkarte kartennummer cartao carta";
/// These name a secret only with the right word beside them.
const COMMON: &str = "key keys chave chiave cle schlussel code codes codigo codigos codice codici \
    combination combo combinacion combinazione phrase words seed mnemonic answer maiden number \
    licence license insurance social sin pan steuer digits front back memorable lock locked";

const LOCKS: &str = "security verification door gate alarm disarm texted unlock lock garage safe lockbox keypad \
    padlock locker entry access 2fa mfa sms auth authentication authenticator login time digit \
    building vault voicemail keybox keysafe screen seguridad verificacion acceso alarma puerta \
    fuerte desbloqueo seguranca verificacao acesso alarme porta cofre secret porte securite acces \
    d'acces l'alarme d'entree portail sicurezza verifica accesso allarme dell'allarme cassaforte \
    sblocco cancello portone";
const DOORS: &str = "door gate alarm garage safe lockbox keypad padlock locker keybox keysafe";
const RECOVERIES: &str = "recovery backup license licence product activation unseal bitlocker \
    recuperacion respaldo recuperacao recuperation secours recupero";
const KINDS_OF_KEY: &str = "api secret access private encryption signing master auth admin app consumer \
    license licence preshared shared secreta secrete segreta privada privee privata";
const NETWORKS: &str = "wifi fi wlan wpa wpa2 network wireless router";
/// After one of these, a name is only part of another: "password manager", "token limit".
const HEADS: WordList = WordList::new(
    "manager managers policy policies reset resets hash hashes hashing field fields length rules \
     requirements strength generator expiry expiration prompt authentication auth validation form \
     input file limit count usage id ids name type endpoint url rotation scanning santa complexity \
     protected page screen column change recovery storage header budget window photo office \
     renewal application appointment ending ends reader size version fingerprint pair format \
     contract address",
);

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    [PASSWORDS, PINS, CARD_CODES, KEYS, LOGINS, IDS, CARDS, COMMON].into_iter().flat_map(entries)
}

/// India's postal codes are called PIN codes.
fn is_postal(text: &[u8], cue: &Cue) -> bool {
    let near = &text[cue.span.start.saturating_sub(64)..text.len().min(cue.span.end + 96)];
    entries("address area postal courier deliver shipping").any(|word| contains(near, word))
}

/// What the cue names, judged by the words beside it.
pub fn label_of(text: &[u8], cue: &Cue) -> Option<Label> {
    let previous = word_before(text, cue.span.start);
    let next = word_after(text, cue.span.end);
    let (before, after) = (&text[previous.clone()], &text[next.clone()]);
    if HEADS.has(after) {
        return None;
    }
    // "door code", or "code for the door".
    let is_about = |list| {
        let rest = &text[next.end..text.len().min(next.end + 32)];
        let qualifiers = rest.split(|&byte| is_space(byte) || b":,".contains(&byte)).take(4);
        is_one_of(before, list)
            || is_one_of(after, list)
            || (is_one_of(after, "for to of on de del da do du di della fur")
                && qualifiers.into_iter().any(|word| is_one_of(word, list)))
    };
    let when = |holds: bool, label| holds.then_some(label);
    match cue.word {
        b"pass" => when(
            !is_one_of(
                before,
                "season day bus boarding first second to will ski rail game battle gym annual monthly",
            ),
            Label::Password,
        ),
        b"passe" => {
            when(before == b"de" || text[..cue.span.start].ends_with(b"palavra-"), Label::Password)
        }
        b"clave" if before == b"palabra" => None,
        b"into" => when(is_one_of(before, "get got getting"), Label::Login),
        b"community" => when(
            after == b"string" || contains(window_before(text, cue.span.start, 16), b"snmp"),
            Label::Password,
        ),
        b"pin" if after == b"code" && is_postal(text, cue) => None,
        b"log" | b"logged" | b"logging" | b"sign" | b"signing" => when(
            is_one_of(after, "in into on") || text[cue.span.end..].starts_with(b"-in"),
            Label::Login,
        ),
        b"key" | b"keys" | b"chave" | b"chiave" | b"cle" | b"schlussel" => {
            if is_about(RECOVERIES) {
                Some(Label::Codes)
            } else if is_one_of(before, NETWORKS) || is_one_of(before, "security preshared") {
                Some(Label::Password)
            } else {
                let is_told = is_one_of(before, "the my our new") && is_one_of(after, "is was")
                    || is_about(KINDS_OF_KEY)
                    || (after.is_empty()
                        && byte_at(text, cue.span.end) == b':'
                        && !before.is_empty());
                when(
                    !is_one_of(before, HARMLESS_KEYS) && byte_before(text, cue.span.start) != b'-',
                    if is_told { Label::Key } else { Label::AnyKey },
                )
            }
        }
        b"code" | b"codes" | b"codigo" | b"codigos" | b"codice" | b"codici" => {
            if is_about(RECOVERIES) && before != b"product" {
                Some(Label::Codes)
            } else if is_about(
                "sec security seguridad seguranca securite sicurezza card carte tarjeta cartao",
            ) {
                Some(Label::CardCode)
            } else {
                // "set the alarm (code 1234)", "the key safe is on the left, code 1234".
                let lead = window_before(text, cue.span.start, 64);
                let mut earlier = lead.split(|byte| !byte.is_ascii_alphabetic());
                let is_aside = is_one_of(before, "the its and with") || before.is_empty();
                when(
                    is_about(LOCKS) || (is_aside && earlier.any(|word| is_one_of(word, DOORS))),
                    Label::Pin,
                )
            }
        }
        b"combination" | b"combo" | b"combinacion" | b"combinazione" => {
            let lead = window_before(text, cue.span.start, 64);
            let mut earlier = lead.split(|byte| !byte.is_ascii_alphabetic());
            when(is_about(LOCKS) || earlier.any(|word| is_one_of(word, DOORS)), Label::Pin)
        }
        b"lock" => when(is_one_of(before, "bike bicycle door suitcase"), Label::Pin),
        b"locked" => when(after == b"with", Label::Login),
        b"digits" => {
            let rest = &text[cue.span.end..];
            when(
                [" on the back", " on back", " on the front"]
                    .iter()
                    .any(|side| rest.starts_with(side.as_bytes())),
                Label::CardCode,
            )
        }
        b"phrase" | b"words" => when(
            is_one_of(before, "seed mnemonic recovery secret backup wallet 12 24"),
            Label::Seed,
        ),
        b"seed" | b"mnemonic" => Some(Label::Seed),
        b"front" | b"back" => {
            let lead = text[..cue.span.start].strip_suffix(b" on the ")?;
            let lead = window_before(lead, lead.len(), 96);
            when(entries(CARDS).any(|card| contains(lead, card)), Label::CardCode)
        }
        b"maiden" | b"memorable" => Some(Label::Answer),
        b"answer" => {
            let lead = window_before(text, cue.span.start, 96);
            when(contains(lead, b"security") || contains(lead, b"secret "), Label::Answer)
        }
        b"number" => {
            when(is_one_of(before, "ni nhs medicare tax identity national file tfn"), Label::Id)
        }
        b"licence" | b"license" => {
            when(is_one_of(before, "driver's drivers driver driving"), Label::Id)
        }
        b"insurance" => when(is_one_of(before, "national social"), Label::Id),
        b"social" => when(is_one_of(before, "my his her seguro seguridad"), Label::Id),
        b"sin" | b"pan" => {
            when(is_one_of(before, "my his her canadian") || after == b"number", Label::Id)
        }
        b"steuer" => when(text[cue.span.end..].starts_with(b"-id"), Label::Id),
        word if is_one_of(word, CARDS) => {
            when(!is_one_of(before, "loyalty library sim membership rewards id"), Label::Card)
        }
        word => [
            (PASSWORDS, Label::Password),
            (KEYS, Label::Key),
            (PINS, Label::Pin),
            (CARD_CODES, Label::CardCode),
            (LOGINS, Label::Login),
            (IDS, Label::Id),
        ]
        .into_iter()
        .find_map(|(list, label)| when(is_one_of(word, list), label)),
    }
}
