//! Finds the words that lead into a list. Without its "Never:", an item says the opposite.

use std::ops::Range;

use super::sentences::{WRAPPED_LINE_BYTES, is_fence, is_item, sentence_spans};

/// A longer sentence leads to a list only if it says so.
const LONGEST_LEAD: usize = 300;
/// It keeps the work for each item bounded.
const LONGEST_LIST: usize = 8000;
const NO_HEADING: usize = 7;

/// A line, and where it starts.
#[derive(Clone, Copy)]
struct Line<'a>(usize, &'a str);

impl Line<'_> {
    fn indent(self) -> usize {
        self.1.len() - self.1.trim_start().len()
    }

    fn is_blank(self) -> bool {
        self.1.trim().is_empty()
    }

    fn ends_in_a_colon(self) -> bool {
        self.1.trim_end().trim_end_matches(['*', '_']).ends_with([':', '：'])
    }

    /// Also as people type one: "a) this", or "-this".
    fn is_item(self) -> bool {
        let words = self.1.trim_start();
        is_item(words)
            || matches!(words.as_bytes(), [b'a'..=b'z', b')' | b'.', b' ', ..])
            || words.strip_prefix(['-', '•']).is_some_and(|it| it.starts_with(char::is_alphabetic))
    }

    fn is_bare_item(self) -> bool {
        !self.is_item() && (1..WRAPPED_LINE_BYTES).contains(&self.1.trim().len())
    }

    fn rank(self) -> usize {
        let words = self.1.trim_start_matches('#');
        let marks = self.1.len() - words.len();
        if marks > 0 && words.starts_with(' ') { marks.min(NO_HEADING) } else { NO_HEADING }
    }

    /// It goes back to a warning that the rest only explains.
    fn last_sentence(self) -> Option<Range<usize>> {
        let mut spans = sentence_spans(self.1);
        let mut last = spans.pop()?;
        let warning = spans.into_iter().rfind(|it| warns_of_what_follows(&self.1[it.clone()]));
        last.start = warning.map_or(last.start, |it| it.start);
        let is_words = self.1[last.clone()].contains(char::is_alphanumeric);
        let leads = last.len() <= LONGEST_LEAD
            || self.ends_in_a_colon()
            || warns_of_what_follows(&self.1[last.clone()]);
        (is_words && leads).then(|| self.0 + last.start..self.0 + last.end)
    }
}

/// As "Never do any of these." does.
fn warns_of_what_follows(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    let has =
        |words: &[&str]| lower.split(|c: char| !c.is_alphabetic()).any(|it| words.contains(&it));
    has(&["these", "following", "below"]) && has(&["never", "not", "don", "dont", "none", "avoid"])
}

/// The lines above a byte, nearest first, without blocks of code.
fn lines_above(text: &str, start: usize) -> impl Iterator<Item = Line<'_>> + Clone {
    let (mut at, mut is_code) = (start, false);
    let lines = text[..start].split_inclusive('\n').rev().map(move |line| {
        at -= line.len();
        Line(at, line)
    });
    lines.take_while(move |line| start - line.0 <= LONGEST_LIST).filter(move |line| {
        is_code ^= is_fence(line.1);
        !is_code && !is_fence(line.1)
    })
}

/// A line of prose, with the lines above it that were wrapped onto it.
fn unwrapped<'a>(text: &'a str, line: Line<'a>) -> Line<'a> {
    let is_prose = |line: Line<'_>| !line.is_item() && line.rank() == NO_HEADING;
    let start = lines_above(text, line.0)
        .take_while(|&it| is_prose(line) && is_prose(it) && it.1.len() >= WRAPPED_LINE_BYTES)
        .last()
        .map_or(line.0, |first| first.0);
    Line(start, &text[start..line.0 + line.1.len()])
}

/// The items that an item is nested in, and the line above them all.
fn above_an_item<'a>(own: Line<'_>, above: impl Iterator<Item = Line<'a>>) -> Vec<Line<'a>> {
    let (mut found, mut depth, mut above) = (Vec::new(), own.indent(), above.peekable());
    while let Some(line) = above.next() {
        let is_wrapped = !line.ends_in_a_colon()
            && above.peek().is_some_and(|it| it.is_item() && it.1.len() >= WRAPPED_LINE_BYTES);
        if line.rank() < NO_HEADING {
            break;
        } else if line.is_item() && line.indent() < depth {
            depth = line.indent();
            found.push(line);
        } else if !(line.is_item() || line.is_blank() || line.indent() > 0 || is_wrapped) {
            found.push(line);
            break;
        }
    }
    found
}

/// What leads to the line in which a byte stands, outermost first: its headings, the sentence above
/// its list, and the items that it is nested in. A title counts only straight above a list.
///
/// Short lines straight below a colon are a list too, though they have no marks.
pub fn leads_before(text: &str, at: usize) -> Vec<Range<usize>> {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let own = Line(start, text[start..].lines().next().unwrap_or(""));
    let (mut above, is_listed) = (lines_above(text, start), own.is_item() || own.indent() > 0);
    let mut found = if is_listed {
        above_an_item(own, above.clone())
    } else if own.is_bare_item() && !own.ends_in_a_colon() && own.rank() == NO_HEADING {
        let first = above.clone().find(|it| it.ends_in_a_colon() || !it.is_bare_item());
        first.filter(|it| it.ends_in_a_colon() && !it.is_item()).into_iter().collect()
    } else {
        Vec::new()
    };
    let mut rank = own.rank();
    while let Some(heading) = above.find(|line| line.rank() < rank) {
        rank = heading.rank();
        let is_new = found.last().is_none_or(|last| last.0 != heading.0);
        found.extend((is_new && (rank > 1 || is_listed && found.is_empty())).then_some(heading));
    }
    found.into_iter().rev().filter_map(|line| unwrapped(text, line).last_sentence()).collect()
}

#[cfg(test)]
mod tests {
    use super::leads_before;

    #[test]
    fn an_item_has_all_that_leads_to_it() {
        let cases = [
            ("Hi. Never:\n- push\n- HERE", "Never:"),
            ("**Never**\r\n\r\n1. push\r\n   hard\r\n\r\n2. HERE", "**Never**"),
            ("do not：\nforce push\nHERE", "do not："),
            ("Never:\n\na) push\nb) HERE", "Never:"),
            ("Never:\n-push\n-HERE", "Never:"),
            ("Never:\n- this\n```\n# a comment\nrm -r\n```\n- HERE", "Never:"),
            ("# Never\n\n* HERE", "# Never"),
            ("# Rules\n## Fine\n## Never\n### Git\n- a\n### SQL\n- HERE", "## Never|### SQL"),
            ("## Don't\nThese hurt us.\n- HERE", "## Don't|These hurt us."),
            ("## Never\n\nHERE", "## Never"),
            ("- Always:\n  - test\n- Never:\n  - push\n  - HERE", "- Never:"),
            ("Never:\n- In SQL\n  - drop\n  - HERE", "Never:|- In SQL"),
            ("Rules:\n- Never:\n  - push\n- HERE", "Rules:"),
            ("Never:\n- push\n\nThese are fine\n- HERE", "These are fine"),
            ("# Rules\n\nHERE", ""),
            ("Never:\n- push\n\nHERE", ""),
            ("Never:\n- push\nHERE", ""),
            ("Never:\npush\nHERE always:\ntest", ""),
            ("Never: HERE", ""),
        ];
        for (text, expected) in cases {
            let found = leads_before(text, text.find("HERE").unwrap());
            let words: Vec<_> = found.into_iter().map(|at| &text[at]).collect();
            assert_eq!(words.join("|"), expected, "{text:?}");
        }
    }
}
