//! A value after a setting's name, with no sign between: `ENV API_KEY abc`, `Bearer abc`.

use memchr::memmem;

use super::names::{Kind, Name};
use super::reading::*;
use super::shapes::is_mixed;
use super::values::{Value, looks_secret};
use super::words::parts;
use super::{Hit, Thresholds, View};

const CUES: [&str; 8] =
    ["pass", "pw", "secret", "token", "key", "bearer ", "identified by ", "masterauth "];
/// How much of a name may follow its cue, as `phrase` follows `pass`.
const MAX_NAME_REST: usize = 8;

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
                _ => value_after(text, at + cue.trim_end().len()),
            };
            let value = value.filter(|value| value.is_filled(thresholds.value_length));
            hits.extend(value.map(|value| Hit::from(value.whole_span(text))));
        }
    }
    hits
}

/// The secret that follows the name whose cue ends at `cue_end`.
fn value_after(text: &[u8], cue_end: usize) -> Option<Value<'_>> {
    let end = run_end(&text[..text.len().min(cue_end + MAX_NAME_REST)], cue_end, is_name);
    let closed = run_end(text, end, |byte| b"*`".contains(&byte));
    if !is_blank(byte_at(text, closed)) {
        return None;
    }
    let name = Name::ending_at(text, end)?;
    // A single word such as "password" is left to the detector of sentences.
    let is_setting = parts(name.text).count() > 1
        || is_one_of(name.text, "requirepass masterauth authtoken apikey");
    let verb = word_after(text, closed);
    let has_verb = is_one_of(&text[verb.clone()], "is was");
    let value =
        Value::read(text, run_end(text, if has_verb { verb.end } else { closed }, is_blank));
    let is_own_field = !value.is_quoted
        && (value.text.starts_with(b"#") || value.text.iter().any(|byte| b"=:".contains(byte)));
    (is_setting && name.kind != Kind::Hint && !is_own_field && is_mixed(value.text))
        .then_some(value)
}
