//! Random text and long numbers that open nothing: digests, ids, public keys and addresses.

use memchr::memmem;

use super::Span;
use super::reading::*;
use super::words::parts;

/// What such a value is called.
const PUBLIC: WordList = WordList::new(
    "md5 sha blake blake2b blake2s h1 sum shasum checksum checksums digest hash hashes hashed etag \
     integrity fingerprint thumbprint commit rev revision id ids uuid guid ulid cuid ksuid nanoid \
     identifier trace traceid traceparent span correlation request requestid idempotency nonce \
     cursor tx txid txn transaction block address contract kid public pubkey publishable \
     sitekey recv dkim container image layer build version release invoice order charge payment \
     payout refund receipt tracking parcel shipment reference ref ticket case booking serial imei \
     iccid isbn ean sku barcode part model vin job run event message offset timestamp folder \
     document sheet bucket verification cid pedido factura fattura facture commande ordine \
     bestellnummer sendungsnummer rechnung rechnungsnummer next page continuation",
);
/// One of these, nearer to the value, takes that back.
const PRIVATE: WordList = WordList::new(
    "secret secrets password pass passwd pwd token key apikey private auth authorization bearer \
     credential credentials creds session cookie seed login card visa mastercard amex cc credit \
     debit pay paid tarjeta carte karte kreditkarte cartao carta ssn social tax with using use",
);
/// The most words between a value and what it is called: "the digest of the file is".
const MAX_GAP: usize = 6;
const LINKS: &str = "is was are be as of says gives shows returns es ist est e lautet";
/// The prefixes that services give to the ids of their objects, as in `cus_...`.
const OBJECTS: WordList = WordList::new(
    "ch in pi cus sub si po py pm re tr ba dp du il ii cs evt req msg txn acct price prod plan card \
     seti promo order inv toolu srvtoolu call chatcmpl cmpl resp run step thread asst file batch \
     msgbatch ftjob vs org user usr proj prj team dpl job task trace span doc wf conv ws id",
);
/// The first bytes of SSH and X.509 public keys, of an image, and of some addresses.
const PUBLIC_STARTS: &str = "AAAAB3Nza AAAAC3Nza AAAAE2Vj MIGfMA0G MIIBIjAN MIICIjAN MFkwEwYH \
    iVBORw0KGgo R0lGOD /9j/ bc1q bc1p age1 bafy npub1 sha1- sha256- sha384- sha512- /nix/store/";
/// How far back the BEGIN line of a certificate is looked for.
const CERTIFICATE_WINDOW: usize = 4096;

/// Whether the value at `span` shows by its own form that it is public.
pub fn has_public_form(text: &[u8], span: Span) -> bool {
    let value = &text[span.clone()];
    let is_hex = |run: &[u8]| run.iter().all(u8::is_ascii_hexdigit);
    let is_ulid = value.len() == 26
        && value[0] == b'0'
        && value
            .iter()
            .all(|b| b.is_ascii_digit() || (b.is_ascii_uppercase() && !b"ILOU".contains(b)));
    let is_twilio = value.len() == 34
        && matches!(&value[..2], b"AC" | b"SM" | b"MM" | b"CA" | b"PN" | b"MG")
        && value[0].is_ascii_uppercase()
        && is_hex(&value[2..]);
    let is_ipfs = value.len() == 46 && value.starts_with(b"Qm");
    // As `sha256sum` prints.
    let is_listed = is_hex(value)
        && matches!(text[span.end..], [b' ', b' ' | b'*', next, ..] if !is_space(next));
    is_ulid
        || is_twilio
        || is_ipfs
        || text[..span.start].ends_with(b"W/\"")
        || is_listed
        || is_object_id(value)
        || entries(PUBLIC_STARTS).any(|start| value.starts_with(start))
        || is_in_certificate(text, span.start)
}

fn is_object_id(value: &[u8]) -> bool {
    let mut pieces = value.split(|byte| b"_-".contains(byte));
    let has_prefix = pieces
        .next()
        .is_some_and(|first| OBJECTS.has(first) && first.iter().all(u8::is_ascii_lowercase));
    has_prefix && pieces.filter(|piece| !is_one_of(piece, "test live")).count() == 1
}

fn is_in_certificate(text: &[u8], start: usize) -> bool {
    let before = window_before(text, start, CERTIFICATE_WINDOW);
    before.ends_with(b"\n")
        && memmem::rfind(before, b"-----").is_some_and(|dashes| {
            let line = &before[run_start(before, dashes, |byte| byte != b'-')..dashes];
            line.starts_with(b"BEGIN ")
                && (contains(line, b"CERTIFICATE") || contains(line, b"PUBLIC KEY"))
        })
}

/// Whether the words before the value at `span` call it an id, a digest or the like.
pub fn is_called_public(text: &[u8], span: Span) -> bool {
    let window = window_before(text, span.start, 80);
    let label_end = run_start(window, window.len(), |byte| !is_alphanumeric(byte));
    let is_introduced = window[label_end..].contains(&b':');
    if window[label_end..].contains(&b'\n') && !is_introduced {
        return false;
    }
    let line = &window[run_start(window, label_end, |byte| !b"\n;,".contains(&byte))..label_end];
    let words: Vec<&[u8]> = parts(line).collect();
    let is_linked = is_introduced || words.last().is_some_and(|last| is_one_of(last, LINKS));
    let reach = if is_linked { MAX_GAP } else { 2 };
    for (index, word) in words.iter().enumerate().rev().take(reach) {
        let previous = index.checked_sub(1).map_or(&b""[..], |before| words[before]);
        if PRIVATE.has(word) {
            return is_one_of(
                previous,
                "public pub publishable idempotency recv site page next \
                continuation cache gpg pgp host loyalty library sim",
            );
        }
        if PUBLIC.has(word) {
            // "the key for the build is" names a key.
            let is_qualifier = words[..index]
                .iter()
                .rev()
                .take(4)
                .any(|word| is_one_of(word, "secret password token key session private"));
            return !is_qualifier
                || is_one_of(word, "fingerprint hash digest sha checksum public")
                || (is_one_of(word, "id") && !is_one_of(previous, "session secret"));
        }
    }
    // A Go checksum.
    line.ends_with(b"h1")
}
