//! Secrets told in a sentence, or after a name with no sign: "the password is ...", `Bearer ...`.

use memchr::memmem;

use super::names::{Kind, Name};
use super::reading::*;
use super::values::{Value, looks_secret};
use super::words::{is_word, reads_as_words};
use super::{Hit, Thresholds, View};

const CUES: [&str; 9] =
    ["pass", "pw", "secret", "token", "key", "pin ", "bearer ", "identified by ", "masterauth "];
/// How much of a name may follow its cue, as `phrase` follows `pass`.
const MAX_NAME_REST: usize = 8;
/// The most words between a name and its verb: "the password for the staging box is".
const MAX_QUALIFIERS: usize = 5;

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut hits = Vec::new();
    for cue in CUES {
        for at in memmem::find_iter(&view.lower, cue) {
            let end = at + cue.len();
            let value = match cue {
                "bearer " => Some(Value::read(text, end)).filter(|v| looks_secret(v.text)),
                "identified by " => Some(Value::read(text, end))
                    .filter(|value| text[at] == b'I' || looks_secret(value.text))
                    .filter(|value| value.is_quoted),
                _ => told_after(text, at + cue.trim_end().len()),
            };
            let value = value.filter(|value| value.is_filled(thresholds.value_length));
            hits.extend(value.map(|value| Hit::from(value.whole_span(text))));
        }
    }
    hits
}

/// The secret that follows the name whose cue ends at `cue_end`.
fn told_after(text: &[u8], cue_end: usize) -> Option<Value<'_>> {
    let end = run_end(&text[..text.len().min(cue_end + MAX_NAME_REST)], cue_end, is_name);
    let closed = run_end(text, end, |byte| b"*`".contains(&byte));
    let is_contracted = text[closed..].starts_with(b"'s ");
    if !is_blank(byte_at(text, closed)) && !is_contracted {
        return None;
    }
    let name = Name::ending_at(text, end)?;
    let is_password = name.kind == Kind::Password || is_one_of(name.text, "pin pw");
    if let Some(start) = if is_contracted { Some(closed + 3) } else { after_verb(text, closed) } {
        let value = Value::read(text, start);
        let is_spelled_out = value.is_quoted && text[start] != b'`' && !value.has_spaces();
        let is_number = value.text.iter().all(u8::is_ascii_digit);
        let is_secret = (is_password && (is_number || is_spelled_out)) || is_strong(&value);
        return (is_secret && (is_password || name.kind != Kind::Hint)).then_some(value);
    }
    // With no verb, it takes a password or the name of a setting: `ENV API_KEY abc`.
    let value = Value::read(text, run_end(text, closed, is_blank));
    let is_setting = name.kind == Kind::Credential && name.text.contains(&b'_');
    let is_own_field = !value.is_quoted
        && (value.text.starts_with(b"#") || value.text.iter().any(|byte| b"=:".contains(byte)));
    ((name.kind == Kind::Password || is_setting) && !is_own_field && is_strong(&value))
        .then_some(value)
}

/// Where the value starts in "... is X", "... for the box is now X" or "... to X".
fn after_verb(text: &[u8], name_end: usize) -> Option<usize> {
    let mut word = word_after(text, name_end);
    let mut after_to = None;
    if is_one_of(&text[word.clone()], "for of on to at in") {
        after_to = (&text[word.clone()] == b"to").then(|| run_end(text, word.end, is_blank));
        for _ in 0..MAX_QUALIFIERS {
            let start = run_end(text, word.end, is_blank);
            word = start..run_end(text, start, |byte| is_name(byte) || b".@'".contains(&byte));
            if is_one_of(&text[word.clone()], "is was") {
                break;
            }
        }
    }
    if !is_one_of(&text[word.clone()], "is was") {
        return after_to;
    }
    for filler in ["now still just set changed reset", "to"] {
        let next = word_after(text, word.end);
        if is_one_of(&text[next.clone()], filler) && is_blank(byte_at(text, next.end)) {
            word = next;
        }
    }
    Some(run_end(text, word.end, |byte| is_space(byte) || byte == b':'))
}

/// A sentence is weak evidence, so a small word with a number on its end is not enough.
fn is_strong(value: &Value) -> bool {
    let text = value.text;
    let stem = &text[..run_start(text, text.len(), |byte| byte.is_ascii_digit())];
    let is_numbered_word =
        text.len() - stem.len() <= 2 && stem.iter().all(u8::is_ascii_lowercase) && is_word(stem);
    let is_dotted_name = text.contains(&b'.') && reads_as_words(text);
    looks_secret(text) && !is_dotted_name && (value.is_quoted || !is_numbered_word)
}
