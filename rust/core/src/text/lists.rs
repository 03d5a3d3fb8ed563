//! Finds the words that lead into a list. Without its "Never:", an item says the opposite.

use std::ops::Range;

use super::sentences::{WRAPPED_LINE_BYTES, is_item, sentence_spans};

const LONGEST_LEAD: usize = 160;
/// It keeps the work for each item bounded.
const LONGEST_LIST: usize = 8000;

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn leads_on(line: &str) -> bool {
    line.trim_end().trim_end_matches(['*', '_']).ends_with(':')
}

/// The sentence or heading above the list in which a byte stands.
///
/// Short lines straight below a colon are a list too, though they have no marks.
pub fn lead_before(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text[..at].rfind('\n')? + 1;
    let own = text[start..].lines().next()?;
    let is_marked = is_item(own.trim_start()) || indent(own) > 0;
    let is_plain_item = |line: &str| (1..WRAPPED_LINE_BYTES).contains(&line.trim().len());
    if !is_marked && (leads_on(own) || !is_plain_item(own)) {
        return None;
    }
    let (mut end, mut depth) = (start, indent(own));
    for line in text[..start].split_inclusive('\n').rev() {
        end -= line.len();
        let (words, is_listed) = (line.trim(), is_item(line.trim_start()));
        let is_above = !is_listed || is_marked && indent(line) < depth;
        if is_above && (leads_on(line) || is_marked && words.starts_with('#')) {
            let last = sentence_spans(line).pop().filter(|it| it.len() <= LONGEST_LEAD)?;
            return Some(end + last.start..end + last.end);
        }
        let goes_on = match is_marked {
            true => is_listed || words.is_empty() || indent(line) > 0,
            false => !is_listed && is_plain_item(line),
        };
        if !goes_on || start - end > LONGEST_LIST {
            return None;
        }
        depth = if is_listed { depth.min(indent(line)) } else { depth };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::lead_before;

    #[test]
    fn an_item_has_the_nearest_lead_above_it() {
        let cases = [
            ("Hi. Never:\n- push\n- HERE", Some("Never:")),
            ("**Never:**\r\n\r\n1. push\r\n   hard\r\n\r\n2. HERE", Some("**Never:**")),
            ("do not:\nforce push\nHERE", Some("do not:")),
            ("## Never\n\n* HERE", Some("## Never")),
            ("- Always:\n  - test\n- Never:\n  - push\n  - HERE", Some("- Never:")),
            ("Rules:\n- Never:\n  - push\n- HERE", Some("Rules:")),
            ("- Never:\n  - push\n- Test\n  - HERE", None),
            ("Never:\n- push\n\nHERE", None),
            ("Never:\n- push\nHERE", None),
            ("Never:\n- push\n\nThese are fine\n- HERE", None),
            ("Never:\npush\nHERE always:\ntest", None),
            ("Never: HERE", None),
        ];
        for (text, expected) in cases {
            let found = lead_before(text, text.find("HERE").unwrap());
            assert_eq!(found.map(|at| &text[at]), expected, "{text:?}");
        }
    }
}
