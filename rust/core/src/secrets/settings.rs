//! A value after a setting's name, with no sign between: `ENV API_KEY abc`, `Bearer abc`.

use memchr::memmem;

use super::names::{Kind, Name};
use super::reading::*;
use super::shapes::is_mixed;
use super::values::{Value, looks_secret};
use super::words::parts;
use super::{Hit, Thresholds, View};

pub const CUES: &str = "bearer identified masterauth";
const PARTS_OF_NAMES: [&str; 5] = ["pass", "pw", "secret", "token", "key"];
/// How much of a name may follow its cue, as `phrase` follows `pass`.
const MAX_NAME_REST: usize = 8;

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut values = Vec::new();
    for part in PARTS_OF_NAMES {
        let ends = memmem::find_iter(&view.lower, part).map(|at| at + part.len());
        values.extend(ends.filter_map(|end| value_after(text, end)));
    }
    for cue in view.cues.iter().filter(|cue| byte_at(text, cue.span.end) == b' ') {
        let start = cue.span.end + 1;
        values.extend(match cue.word {
            b"bearer" => Some(Value::read(text, start))
                .filter(|value| looks_secret(value.text) && value.text != b"realm="),
            b"identified" if view.lower[start..].starts_with(b"by ") => {
                Some(Value::read(text, start + 3))
                    .filter(|value| value.is_quoted)
                    .filter(|value| text[cue.span.start] == b'I' || looks_secret(value.text))
            }
            b"masterauth" => value_after(text, cue.span.end),
            _ => None,
        });
    }
    values.retain(|value| value.is_filled(thresholds.value_length));
    values.iter().map(|value| value.whole_span(text).into()).collect()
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
        && (b"#(".contains(&byte_at(value.text, 0))
            || value.text.iter().any(|byte| b"=:".contains(byte)));
    (is_setting && name.kind != Kind::Hint && !is_own_field && is_mixed(value.text))
        .then_some(value)
}
