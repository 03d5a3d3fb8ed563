//! Labels and markup that ask not to keep a text: `no-memory`, `[[private]]`.

use memchr::memchr2_iter;

use super::reading::*;
use super::{Hit, Span, Thresholds, View};

const LABELS: [&str; 3] = ["off-the-record", "no-record", "no-memory"];
const MARKUP: [&str; 5] =
    ["<!--no-memory-->", "<!--nomemory-->", "[[no-memory]]", "[[nomemory]]", "[[private]]"];

/// The label that ends at `end`, unless it describes something: "an off-the-record briefing".
pub fn label_ending_at(text: &[u8], end: usize) -> Option<Span> {
    let before = LABELS.iter().find_map(|label| text[..end].strip_suffix(label.as_bytes()))?;
    let span = before.len()..end;
    let lead = word_before(text, span.start);
    let subject = &text[word_before(text, lead.start)];
    let describes =
        is_one_of(&text[lead.clone()], "a an the some his her their was were spoke said")
            || (!lead.is_empty() && is_one_of(subject, "he she they"));
    let is_whole = starts_word(text, span.start)
        && !is_alphanumeric(byte_at(text, end + usize::from(byte_at(text, end) == b'_')));
    (is_whole && !describes && is_label(text, &span)).then_some(span)
}

pub fn find_markup(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let hit_at = |start| {
        let end = MARKUP.iter().find_map(|markup| spaced_end(text, start, markup))?;
        let inside = text[start..end].trim_ascii();
        let words = run_end(inside, 0, |byte| b"<!-[ ".contains(&byte))
            ..run_start(inside, inside.len(), |byte| b"->] ".contains(&byte));
        Some(Hit { span: start..end, split: inside[words].iter().copied().any(is_space) })
    };
    memchr2_iter(b'<', b'[', text).filter_map(hit_at).collect()
}

/// Not an option (`--no-record`), a path or a part of a longer name (`no-memory-leak`).
fn is_label(text: &[u8], phrase: &Span) -> bool {
    let joined_before = match text[..phrase.start] {
        [.., b'!', b'-', b'-'] => false,
        [.., b'-', b'-'] => true,
        [.., letter, b'-' | b'/'] => is_alphanumeric(letter),
        _ => false,
    };
    let joined_after = matches!(text[phrase.end..], [b'-' | b'/' | b'.', b'a'..=b'z', ..]);
    !joined_before && !joined_after
}
