//! Which names say that a value is a secret.

use super::reading::*;
use super::words::parts;

/// How much of a name is read, from its end.
const MAX_NAME: usize = 48;
const PASSWORDS: &str = "password passwd pwd passphrase passcode requirepass masterauth pasword \
    passwort kennwort contrasena senha motdepasse mot_de_passe wachtwoord mnemonic psk";
const CREDENTIALS: &str = "secret token credential credentials secret_key_base secreto segredo";
const KINDS_OF_KEY: &str = "api secret access private account encryption signing master license auth subscription \
    app client service admin shared preshared hmac jwt session consumer webhook deploy aes";
pub const HARMLESS_KEYS: &str = "public pub publishable primary foreign cache sort partition object \
    recv idempotency routing row lookup site project issue storage gpg pgp host translation unique";
const HINTS: &str = "auth authorization cookie pin creds clave sessionid sessid phpsessid jsessionid \
    sid appid pat pepper";
/// Tokens that open nothing: a place in a list, a word of a language model, a package's name.
const PUBLIC_TOKENS: &str = "pagetoken page_token nexttoken next_token continuationtoken \
    continuation_token synctoken sync_token idempotency_token pad_token eos_token bos_token \
    unk_token sep_token cls_token mask_token jsonwebtoken design_token existingsecret";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// People choose it, so it may be a plain word.
    Password,
    /// A machine issues it, and the name has other meanings in code and prose.
    Credential,
    /// The name is too common to trust: the value must look like a secret too.
    Hint,
}

pub struct Name<'a> {
    pub text: &'a [u8],
    pub start: usize,
    pub kind: Kind,
}

impl<'a> Name<'a> {
    /// The name that ends at `end`, if it is one for a secret.
    pub fn ending_at(text: &'a [u8], end: usize) -> Option<Self> {
        let window = window_before(text, end, MAX_NAME);
        let name = &window[run_start(window, window.len(), is_name)..];
        let start = end - name.len();
        let kind = kind_of(name, &text[..start])?;
        Some(Self { text: name, start, kind })
    }

    /// As environment variables are written.
    pub fn is_in_capitals(&self) -> bool {
        !self.text.iter().any(u8::is_ascii_lowercase)
    }
}

/// Whether a name such as `db_password` or `newToken` ends in a word for a secret.
pub fn is_secret_name(name: &[u8]) -> bool {
    kind_of(name, b"").is_some()
}

fn kind_of(name: &[u8], before: &[u8]) -> Option<Kind> {
    // Numbered and emphasised names count: `PASSWORD_2`, `__token__`.
    let name = &name[..run_start(name, name.len(), |byte| !byte.is_ascii_alphabetic())];
    if !may_end_a_name(name) {
        return None;
    }
    let last = parts(name).last()?;
    let stem = &name[..name.len() - last.len()];
    let is_in_url = matches!(before, [.., b'?' | b'&']) || before.ends_with(b"&amp;");
    if ends_in_one_of(name, PASSWORDS) {
        Some(Kind::Password)
    } else if ends_in_one_of(name, CREDENTIALS) {
        let is_count = parts(name).next().is_some_and(|first| is_one_of(first, "max min num"));
        (!is_count && !ends_in_one_of(name, PUBLIC_TOKENS)).then_some(Kind::Credential)
    } else if ends_in_one_of(name, "key") {
        kind_of_key(name, before, is_in_url)
    } else if is_one_of(last, "pass pw") {
        let is_round = ends_in_one_of(stem, "first_ second_ last_ next_ render_ forward_ single_");
        Some(if stem.ends_with(b"_") && !is_round { Kind::Password } else { Kind::Hint })
    } else if is_in_url && is_one_of(last, "sig signature") {
        Some(Kind::Credential)
    } else {
        let is_hint = is_one_of(last, HINTS) || is_one_of(name, "pgpass dbpass sshpass");
        is_hint.then_some(Kind::Hint)
    }
}

/// Whether the last two letters are those of any name above. Few words pass, so most signs are cheap.
fn may_end_a_name(name: &[u8]) -> bool {
    const ENDINGS: [u32; 32] = {
        let lists = [PASSWORDS, CREDENTIALS, HINTS, "key pass pw sig signature"];
        let (mut endings, mut index) = ([0; 32], 0);
        while index < lists.len() {
            let (list, mut at) = (lists[index].as_bytes(), 1);
            while at < list.len() {
                if at + 1 == list.len() || list[at + 1] == b' ' {
                    endings[list[at - 1] as usize % 32] |= 1 << (list[at] % 32);
                }
                at += 1;
            }
            index += 1;
        }
        endings
    };
    matches!(name, [.., one, two] if ENDINGS[usize::from(one % 32)] >> (two % 32) & 1 == 1)
}

/// Most keys index something. It takes a word before `key`, or a URL, to make one a secret.
fn kind_of_key(name: &[u8], before: &[u8], is_in_url: bool) -> Option<Kind> {
    let stem = match &name[..name.len() - "key".len()] {
        [] => window_before(before, before.len(), MAX_NAME).strip_suffix(b" ").unwrap_or_default(),
        [stem @ .., b'_' | b'-'] | stem => stem,
    };
    if ends_in_one_of(stem, KINDS_OF_KEY) {
        return Some(Kind::Credential);
    }
    let is_index = parts(stem).last().is_some_and(|last| is_one_of(last, HARMLESS_KEYS));
    let is_variable = name.ends_with(b"_KEY") && !is_index;
    (is_variable || (is_in_url && stem.is_empty()) || (name == b"key" && before.ends_with(b"\"")))
        .then_some(Kind::Hint)
}

fn ends_in_one_of(name: &[u8], endings: &str) -> bool {
    entries(endings).any(|end| window_before(name, name.len(), end.len()).eq_ignore_ascii_case(end))
}
