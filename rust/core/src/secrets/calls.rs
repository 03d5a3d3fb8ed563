//! String literals that code passes as secrets: `getenv("DB_PASSWORD", "abc")`, `login("bob", "abc")`.

use memchr::{memchr_iter, memmem};

use super::names::{Kind, Name};
use super::reading::*;
use super::shapes::{is_issued, is_mixed, is_unmistakable};
use super::values::Value;
use super::words::parts;
use super::{Hit, Thresholds, View};

/// How much of a call is read.
const REACH: usize = 320;
/// A call whose name has one of these words takes a user and then a password.
const LOGINS: WordList = WordList::new("login auth authenticate credential credentials signin");
/// A call whose name has one of these words takes a secret among other things.
const TAKERS: WordList = WordList::new(
    "connect connection mysqli pdo bind sign verify totp hotp hashpw checkpw hmac fernet encrypt \
     decrypt cipher unlock client smtp ftp ssh password passwd secret token bcrypt",
);
/// Calls whose second argument is the value of the setting that the first names.
const SETTERS: WordList = WordList::new(
    "getenv env get fetch define set setenv setdefault put property config fill type",
);
const FALLBACKS: [&str; 4] = ["||", "??", "?:", " or "];

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut found = Vec::new();
    for open in memchr_iter(b'(', text) {
        found.extend(secret_of_call(text, open));
    }
    for fallback in FALLBACKS {
        let signs = memmem::find_iter(text, fallback).map(|at| at..at + fallback.len());
        found.extend(signs.filter_map(|sign| fallback_secret(text, sign.start, sign.end)));
    }
    found.retain(|value| value.is_filled(thresholds.value_length));
    found.into_iter().map(|value| value.span.into()).collect()
}

/// The literal in `process.env.DB_PASSWORD || "abc"`.
fn fallback_secret(text: &[u8], sign: usize, sign_end: usize) -> Option<Value<'_>> {
    let value = literal(text, run_end(text, sign_end, is_blank))?;
    let end = run_start(text, sign, |byte| b" \"')]".contains(&byte));
    let name = Name::ending_at(text, end)?;
    let is_setting = name.is_in_capitals() && name.kind != Kind::Hint && !value.has_spaces();
    (is_setting || is_mixed(value.text)).then_some(value)
}

fn secret_of_call(text: &[u8], open: usize) -> Option<Value<'_>> {
    let lead = window_before(text, open, 64);
    // `auth=("bob", "abc")` reads as a call of `auth`.
    let end = if lead.trim_ascii_end().ends_with(b"=") {
        run_start(lead, lead.len(), |byte| b" =".contains(&byte))
    } else {
        lead.len()
    };
    let callee = &lead[run_start(lead, end, is_name)..end];
    if callee.is_empty() {
        return None;
    }
    let calls = |list: &WordList| parts(callee).any(|part| list.has(part));
    let arguments = arguments(text, open);
    let mut after_name = false;
    for (index, argument) in arguments.into_iter().enumerate() {
        let Some(value) = argument else {
            after_name = false;
            continue;
        };
        let name =
            Name::ending_at(text, run_start(text, value.span.end, |byte| b"]\"'".contains(&byte)));
        let is_word = name.is_none() && !value.has_spaces();
        let is_login = calls(&LOGINS) && index == 1 && is_word;
        let is_plain = value.text.iter().all(|&byte| byte.is_ascii_alphanumeric());
        let is_secret = if after_name {
            is_mixed(value.text)
                || (calls(&SETTERS)
                    && index == 1
                    && !value.has_spaces()
                    && !value.text.iter().all(|&b| b.is_ascii_uppercase() || b == b'_')
                    && !value.text.contains(&b'/'))
        } else if is_login {
            is_mixed(value.text)
                || (is_plain
                    && byte_at(text, value.span.end + 1) == b')'
                    && is_literal_first(text, open))
        } else if Name::ending_at(callee, callee.len()).is_some_and(|name| name.kind != Kind::Hint)
        {
            is_word && is_mixed(value.text)
        } else if calls(&TAKERS) || calls(&LOGINS) {
            let is_seed = is_one_of(callee, "totp hotp") && is_plain;
            is_seed
                || is_issued(value.text)
                || (is_unmistakable(value.text) && (index > 0 || !callee.ends_with(b"onnect")))
        } else {
            is_one_of(callee, "type send_keys sendkeys fill") && names_password(lead) && is_word
        };
        if is_secret {
            return Some(value);
        }
        after_name = name.is_some_and(|name| name.kind != Kind::Hint) && !value.has_spaces();
    }
    None
}

fn is_literal_first(text: &[u8], open: usize) -> bool {
    literal(text, run_end(text, open + 1, is_space)).is_some()
}

/// As in `find_element(By.ID, "password").send_keys(`.
fn names_password(lead: &[u8]) -> bool {
    contains(&lead.to_ascii_lowercase(), b"password")
}

fn literal(text: &[u8], at: usize) -> Option<Value<'_>> {
    let is_quote = |at| b"\"'".contains(&byte_at(text, at));
    (is_quote(at) || (byte_at(text, at) == b'b' && is_quote(at + 1)))
        .then(|| Value::read(&text[..text.len().min(at + REACH)], at))
        .filter(|value| value.is_quoted)
}

/// The arguments of the call that opens at `open`. Those that are not literals are `None`.
fn arguments(text: &[u8], open: usize) -> Vec<Option<Value<'_>>> {
    let text = &text[..text.len().min(open + REACH)];
    let (mut at, mut arguments) = (open, Vec::new());
    while at == open || byte_at(text, at) == b',' {
        at = run_end(text, at + 1, is_space);
        if text[at..].starts_with(b"default") {
            at = run_end(text, at + "default".len(), |byte| b" =:".contains(&byte));
        }
        let value = literal(text, at);
        at = value.as_ref().map_or(at, |value| value.span.end);
        at = run_end(text, at, |byte| !b",()".contains(&byte));
        arguments.push(value);
    }
    arguments
}
