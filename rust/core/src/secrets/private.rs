//! What a writer puts between `<private>` and `</private>`.

use memchr::memchr_iter;

use super::reading::*;
use super::{Hit, Span, Thresholds, View};

/// A tag stands as a noun after or before these: "the <private> tag".
const BEFORE_MENTION: &str = "the a an";
const AFTER_MENTION: &str = "tag tags element elements block blocks marker markers markup span \
    spans section sections syntax and or";

struct Tag {
    span: Span,
    opens: bool,
}

pub fn find(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let tags: Vec<Tag> = memchr_iter(b'<', text).filter_map(|at| tag_at(text, at)).collect();
    let mut hits = Vec::new();
    let (mut start, mut depth) = (0, 0_usize);
    for (index, tag) in tags.iter().enumerate() {
        if !tag.opens {
            if depth == 1 && !is_setting(text, start..tag.span.end) {
                hits.push((start..tag.span.end).into());
            }
            depth = depth.saturating_sub(1);
        } else if !is_mention(text, tag, tags.get(index + 1).filter(|next| !next.opens)) {
            start = if depth == 0 { tag.span.start } else { start };
            depth += 1;
        }
    }
    if depth > 0 {
        hits.push((start..text.len()).into());
    }
    hits
}

/// What lies between the tags of a match.
pub fn inside(span: &[u8]) -> &[u8] {
    let rest = &span[memchr::memchr(b'>', span).map_or(0, |at| at + 1)..];
    let closing = memchr::memrchr(b'<', rest).filter(|&at| tag_at(rest, at).is_some());
    rest[..closing.unwrap_or(rest.len())].trim_ascii()
}

fn tag_at(text: &[u8], start: usize) -> Option<Tag> {
    let slash = run_end(text, start + 1, is_blank);
    let opens = byte_at(text, slash) != b'/';
    let name = word_after(text, slash + usize::from(!opens));
    let end = run_end(text, name.end, is_blank);
    (text[name].eq_ignore_ascii_case(b"private") && byte_at(text, end) == b'>')
        .then_some(Tag { span: start..end + 1, opens })
}

/// The tag is quoted, talked about, or the argument of a type, as in `Key<Private>`.
fn is_mention(text: &[u8], tag: &Tag, closing: Option<&Tag>) -> bool {
    let (before, after) = (byte_before(text, tag.span.start), byte_at(text, tag.span.end));
    let is_quoted = before == after && b"`\"'".contains(&before);
    match closing {
        Some(closing) => is_quoted && byte_before(text, closing.span.start) == before,
        None => {
            is_quoted
                || (is_alphanumeric(before) && !is_alphanumeric(after))
                || (is_blank(after)
                    && (is_one_of(&text[word_before(text, tag.span.start)], BEFORE_MENTION)
                        || is_one_of(&text[word_after(text, tag.span.end)], AFTER_MENTION)))
        }
    }
}

/// XML's `<private>true</private>`, or the pair of tags shown with nothing real in it.
fn is_setting(text: &[u8], span: Span) -> bool {
    is_one_of(inside(&text[span]), "true false ... … and")
}
