//! String literals that code passes as secrets: `getenv("DB_PASSWORD", "abc")`, `login("bob", "abc")`.

use memchr::{memchr_iter, memchr2_iter};

use super::identifiers::has_public_form;
use super::names::{Kind, Name};
use super::reading::*;
use super::shapes::{has_letter_groups, is_issued, is_mixed, is_unmistakable};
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
     decrypt cipher unlock client smtp ftp ssh password passwd secret token bcrypt superuser \
     register signup",
);
/// Calls whose second argument is the value of the setting that the first names.
const SETTERS: WordList = WordList::new(
    "getenv env get fetch define set setenv setdefault put property config fill type",
);
const FALLBACKS: [&str; 4] = ["||", "??", "?:", " or"];

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut found = Vec::new();
    for open in memchr_iter(b'(', text) {
        found.extend(secrets_of_call(text, open));
    }
    found.extend(memchr2_iter(b'"', b'\'', text).filter_map(|quote| fallback_secret(text, quote)));
    found.retain(|value| value.is_filled(thresholds.value_length));
    found.into_iter().map(|value| value.span.into()).collect()
}

/// The literal in `process.env.DB_PASSWORD || "abc"`.
fn fallback_secret(text: &[u8], quote: usize) -> Option<Value<'_>> {
    let before = &text[..run_start(text, quote, is_blank)];
    let sign = FALLBACKS.iter().find_map(|sign| before.strip_suffix(sign.as_bytes()))?.len();
    let value = literal(text, quote)?;
    let end = run_start(text, sign, |byte| b" \"')]".contains(&byte));
    let name = Name::ending_at(text, end)?;
    let is_setting = name.is_in_capitals() && name.kind != Kind::Hint && !value.has_spaces();
    (is_setting || is_mixed(value.text)).then_some(value)
}

fn secrets_of_call(text: &[u8], open: usize) -> Vec<Value<'_>> {
    let lead = window_before(text, open, 64);
    // `auth=("bob", "abc")` reads as a call of `auth`.
    let end = if lead.trim_ascii_end().ends_with(b"=") {
        run_start(lead, lead.len(), |byte| b" =".contains(&byte))
    } else {
        lead.len()
    };
    let callee = &lead[run_start(lead, end, is_name)..end];
    // Ruby's and Rust's `Client.new(...)` call the class.
    let class = run_start(lead, end - callee.len(), |byte| b".:".contains(&byte));
    let callee =
        if callee == b"new" { &lead[run_start(lead, class, is_name)..class] } else { callee };
    if callee.is_empty() {
        return Vec::new();
    }
    let arguments = arguments(text, open);
    let call = Call { callee, lead, arguments: &arguments };
    let is_public = |value: &Value| has_public_form(text, value.span.clone());
    let secrets = (0..arguments.len()).filter(|&index| call.is_secret(index));
    secrets.filter_map(|index| arguments[index].clone()).filter(|value| !is_public(value)).collect()
}

struct Call<'a> {
    callee: &'a [u8],
    /// The text before the bracket.
    lead: &'a [u8],
    arguments: &'a [Option<Value<'a>>],
}

impl Call<'_> {
    fn literal(&self, index: usize) -> Option<&[u8]> {
        Some(self.arguments.get(index)?.as_ref()?.text)
    }

    fn is_one_of(&self, kind: &WordList) -> bool {
        parts(self.callee).any(|part| kind.has(part))
    }

    fn signs_tokens(&self) -> bool {
        let name = window_before(self.lead, self.lead.len(), self.callee.len() + 4);
        is_one_of(name, "jwt.sign jwt.verify jwt.encode jwt.decode")
    }

    fn is_secret(&self, index: usize) -> bool {
        let Some(value) = self.literal(index) else { return false };
        let previous = self.literal(index.wrapping_sub(1));
        let is_word = !value.contains(&b' ') && !names_secret(value);
        let is_plain = value.iter().all(u8::is_ascii_alphanumeric);
        if previous.is_some_and(names_secret) {
            let is_name = value.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
            let is_default = self.is_one_of(&SETTERS) && index == 1 && is_word && !is_name;
            is_mixed(value) || (is_default && !value.contains(&b'/'))
        } else if self.is_one_of(&LOGINS) && index == 1 {
            let is_pair = previous.is_some() && self.arguments.len() == 2;
            is_mixed(value) || has_letter_groups(value) || (is_pair && is_plain && is_word)
        } else if index == 1 && self.signs_tokens() {
            is_word
        } else if names_secret(self.callee) {
            is_word && is_mixed(value) && !value.iter().any(|byte| b":(".contains(byte))
        } else if self.is_one_of(&TAKERS) || self.is_one_of(&LOGINS) {
            // A host or a user comes first, and then often a user and a password.
            is_issued(value)
                || (is_unmistakable(value) && (index > 0 || !self.callee.ends_with(b"onnect")))
                || (index == 2 && previous.is_some() && is_plain && is_mixed(value))
                || (is_one_of(self.callee, "totp hotp") && is_plain)
        } else {
            // As in `find_element(By.ID, "password").send_keys("abc")`.
            is_one_of(self.callee, "type send_keys sendkeys fill")
                && contains(&self.lead.to_ascii_lowercase(), b"passw")
                && is_word
        }
    }
}

/// A name, or a selector that ends in one: `DB_PASSWORD`, `input[name=password]`.
fn names_secret(text: &[u8]) -> bool {
    let end = run_start(text, text.len(), |byte| b"]\"'".contains(&byte));
    !text.contains(&b' ') && Name::ending_at(text, end).is_some_and(|name| name.kind != Kind::Hint)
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
        let keyword = word_after(text, at);
        if is_one_of(&text[keyword.clone()], "default key") {
            at = run_end(text, keyword.end, |byte| b" =:".contains(&byte));
        }
        let value = literal(text, at);
        at = value.as_ref().map_or(at, |value| value.span.end);
        at = run_end(text, at, |byte| !b",()".contains(&byte));
        arguments.push(value);
    }
    arguments
}
