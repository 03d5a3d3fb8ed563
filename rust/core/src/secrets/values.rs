//! Reads the value after a name, and tells a secret from what stands in for one.

use super::Span;
use super::reading::*;
use super::words::{is_jumbled, is_word, reads_as_words};

const PLACEHOLDERS: &str = "changeme change_me change-me redacted none null nil true false \
    password secret undefined placeholder hidden masked omitted required optional string boolean \
    secretstr expected missing invalid expired incorrect enabled disabled unknown \
    please authentication lambda filtered removed replace_me replaceme \
    replace-me todo notset not_set not-set secure sensitive encrypted";
const PLACEHOLDER_STARTS: &str = "your my_ my- example [redacted < {{ ${ $( %( #{ insert_ insert- \
    replace_ replace- enter_ enter- paste_ paste- change_me change-me changeme_ changeme- tu_ sua_ dein_ votre_";
/// Words with digits that are said about secrets: "the password is base64".
const JARGON: &str = "base32 base58 base64 base64url sha1 sha256 sha384 sha512 md5 argon2 argon2i \
    argon2id pbkdf2 aes128 aes256 hs256 rs256 es256 ed25519 rsa2048 rsa4096 oauth2 utf8 uuid4 x509 \
    1password auth0 office365 microsoft365 windows7 windows10 windows11 wpa2 wpa3 fido2 sha3 log4j \
    python2 python3 sqlite3 psycopg2 boto3 route53 pkcs8 pkcs11 pkcs12 ipv4 ipv6 x25519 chacha20 \
    win32 int32 int64 uint32 uint64 utf16 latin1 ps4 ps5 keepass2 oauth1 saml2 k8s i18n 2fa md4";

/// A value with no quotes is judged by this much of it, since it may hold further names to try.
const JUDGED_BYTES: usize = 96;

#[derive(Clone)]
pub struct Value<'a> {
    pub text: &'a [u8],
    pub span: Span,
    pub is_quoted: bool,
    /// Where reading stopped: `span` leaves out the punctuation of the sentence around it.
    pub read_to: usize,
}

impl<'a> Value<'a> {
    /// The value at `at`. If it has no quotes, whitespace or one of `"'<>,;` ends it.
    pub fn read(text: &'a [u8], at: usize) -> Self {
        let (start, quote) = opening_quote(text, skip_emphasis(text, at));
        match closing_quote(text, start, quote) {
            Some(end) => {
                Self { text: &text[start..end], span: start..end, is_quoted: true, read_to: end }
            }
            None => Self::bare(text, start, JUDGED_BYTES),
        }
    }

    /// The value that a detector has found the bounds of.
    pub fn at(text: &'a [u8], span: Span) -> Self {
        Self { text: &text[span.clone()], read_to: span.end, span, is_quoted: false }
    }

    fn bare(text: &'a [u8], start: usize, limit: usize) -> Self {
        let mut read_to = start;
        while read_to - start < limit && !ends_bare_value(text, read_to) {
            read_to += 1;
        }
        let read = &text[start..read_to];
        let value = &read[..run_start(read, read.len(), |byte| b".:?)]}*_".contains(&byte))];
        Self { text: value, span: start..start + value.len(), is_quoted: false, read_to }
    }

    /// All of the value, however long.
    pub fn whole_span(&self, text: &[u8]) -> Span {
        if self.is_quoted || ends_bare_value(text, self.read_to) {
            return self.span.clone();
        }
        Value::bare(text, self.span.start, usize::MAX).span
    }

    /// Long enough, and not a stand-in.
    pub fn is_filled(&self, least: usize) -> bool {
        characters(self.text) >= least.max(1) && !is_placeholder(self.text)
    }

    pub fn has_spaces(&self) -> bool {
        self.text.iter().copied().any(is_space)
    }
}

fn ends_bare_value(text: &[u8], at: usize) -> bool {
    match text[at..] {
        [] | [b'\\', b'n' | b'r' | b'"', ..] => true,
        // In `password=abc&next=/home` a new field starts. In `Tr0ub4dor&3` none does.
        [b'&', b'a'..=b'z' | b'A'..=b'Z', ..] => {
            let end = run_end(text, at + 1, is_name);
            byte_at(text, end) == b'=' || &text[at..end] == b"&amp"
        }
        [byte, ..] => is_space(byte) || b"\"'`<>,;".contains(&byte),
    }
}

fn skip_emphasis(text: &[u8], at: usize) -> usize {
    let after = run_end(text, at, |byte| byte == b'*');
    if after - at <= 2 { after } else { at }
}

/// Where the value starts, and the quote before it: plain, escaped, tripled or after a `b` or `r`.
fn opening_quote(text: &[u8], at: usize) -> (usize, &[u8]) {
    let quote = match text[at..] {
        [b'\\', b'"', ..] => at..at + 2,
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => at..at + 3,
        [b'"' | b'\'' | b'`', ..] => at..at + 1,
        [b'b' | b'r' | b'f' | b'u', b'"' | b'\'', ..] => at + 1..at + 2,
        _ => at..at,
    };
    (quote.end, &text[quote])
}

fn closing_quote(text: &[u8], start: usize, quote: &[u8]) -> Option<usize> {
    let mut at = start;
    while !quote.is_empty() && byte_at(text, at) != b'\n' {
        if text[at..].starts_with(quote) {
            return Some(at);
        }
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    None
}

/// A mask, a template, a variable or a word that says "something goes here".
pub fn is_placeholder(value: &[u8]) -> bool {
    let starts_with =
        |start: &[u8]| value.get(..start.len()).is_some_and(|s| s.eq_ignore_ascii_case(start));
    let is_variable = |name: &[u8]| {
        name.iter().all(|&byte| is_name(byte) || b":.".contains(&byte))
            && name.first().is_some_and(|first| !first.is_ascii_digit())
    };
    let is_mask = |c: char| "*xX.-_•…".contains(c);
    match value {
        [b'{', inside @ ..] if !is_jumbled(inside) => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] if is_variable(name) => true,
        [b'[', word @ .., b']'] | [b'[' | b'(', word @ ..] if is_one_of(word, PLACEHOLDERS) => true,
        _ => {
            str::from_utf8(value).is_ok_and(|value| value.chars().all(is_mask))
                || is_one_of(value, PLACEHOLDERS)
                || entries(PLACEHOLDER_STARTS).any(starts_with)
                || is_elided(value)
        }
    }
}

/// A value with its secret part left out: `sk-...`, `ghp_xxxxxxxx`, `api-key-goes-here`.
pub fn is_elided(value: &[u8]) -> bool {
    let is_mask = |run: &[u8]| match run[0] {
        b'x' | b'X' => run.len() >= 5,
        b'*' => run.len() >= 4,
        b'.' => run.len() >= 3,
        _ => false,
    };
    let mut words = value.split(|byte| b"-_ ".contains(byte)).skip(1);
    value.chunk_by(|one, two| one == two).any(is_mask)
        || value.ends_with("…".as_bytes())
        || words.any(|word| is_one_of(word, "your here xxx xxxx placeholder redacted"))
}

/// Where a program is to fetch a secret: `process.env.KEY`, `op://vault/item`, an ARN.
pub fn is_reference(value: &[u8]) -> bool {
    let starts =
        "process.env. import.meta. arn: op:// vault: secret:// ref+ env: ssm: projects/ var.";
    entries(starts).any(|start| value.starts_with(start))
}

/// Whether the value mixes letters with digits or symbols, as words and names do not.
pub fn looks_secret(value: &[u8]) -> bool {
    let inner = &value[..run_start(value, value.len(), |byte| b"!:".contains(&byte))];
    let is_mixed = inner.iter().any(|byte| byte.is_ascii_digit() || b"!@#$%^&*+=".contains(byte));
    let is_random = value.len() >= 16 && !reads_as_words(value);
    let is_compound = |part: &[u8]| is_one_of(part, JARGON) || is_one_of(part, "bit byte digit");
    value.iter().any(u8::is_ascii_alphabetic)
        && (is_mixed || is_random)
        && !(inner.len() < 32 && inner.split(|&byte| byte == b'-').any(is_compound))
        && !value.iter().copied().any(is_space)
        && !is_expression(value)
        && !is_location(value)
}

/// A call or a subscript: `lexer.next_token()`, `os.environ["KEY"]`.
pub fn is_expression(value: &[u8]) -> bool {
    let start = run_end(value, 0, |byte| b"([&*!@$".contains(&byte));
    let end = run_end(value, start, |byte| is_name(byte) || b".:!?".contains(&byte));
    let callee = &value[start..end];
    let is_plain = callee.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'_');
    let is_named =
        is_plain || callee.iter().any(|byte| b".:".contains(byte)) || reads_as_words(callee);
    // `Summer(2024)` is more likely a password than a constructor.
    let is_dated = matches!(value, [b'A'..=b'Z', ..])
        && !callee.contains(&b'.')
        && byte_at(value, end) == b'('
        && byte_at(value, end + 1).is_ascii_digit();
    is_named && !is_dated && b"([{".contains(&byte_at(value, end)) && !is_jumbled(value)
}

/// A path or a URL says where a secret is.
pub fn is_location(value: &[u8]) -> bool {
    let is_path = matches!(
        value,
        [b'/', ..] | [b'~' | b'.', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\', ..]
    );
    // Base64 can start with a slash too.
    (is_path && value.split(|byte| !byte.is_ascii_alphabetic()).any(is_folder))
        || value.starts_with(b"http://")
        || value.starts_with(b"https://")
}

fn is_folder(name: &[u8]) -> bool {
    is_one_of(name, "tmp usr etc mnt srv src ssh")
        || (name.len() > 2 && name[1..].iter().all(u8::is_ascii_lowercase) && is_word(name))
}
