//! Splits prose, chat and Markdown into sentences.
//!
//! Unicode's own rules will not do: they break after "Dr." and at every wrapped line, and never
//! before the lower-case letter that starts a sentence in chat.

use std::ops::Range;

use super::compounds::is_initialism;
use super::language::Language;

/// Abbreviations that lead into what follows.
const LEADING: [&str; 22] = [
    "mr", "mrs", "dr", "prof", "mt", "sgt", "capt", "lt", "hon", "mme", "sra", "e.g", "i.e", "eg",
    "ie", "vs", "cf", "viz", "approx", "incl", "z.b", "bzw",
];
/// Abbreviations that may also end a sentence.
const TRAILING: [&str; 14] = [
    "etc", "inc", "ltd", "co", "corp", "jr", "sr", "st", "al", "ave", "dept", "ph.d", "esp", "usw",
];
/// Abbreviations before a number. Most are also words.
const NUMBERING: [&str; 22] = [
    "no", "nr", "fig", "vol", "ch", "sec", "p", "pp", "v", "ca", "jan", "feb", "mar", "apr", "jun",
    "jul", "aug", "sep", "sept", "oct", "nov", "dec",
];
/// A line shorter than this was ended by its writer, and not wrapped.
pub const WRAPPED_LINE_BYTES: usize = 60;
/// How far to look around a full stop. It keeps the work linear.
const CONTEXT_CHARS: usize = 16;

/// The byte ranges of the sentences of `text`, without the whitespace around them.
///
/// A heading, a list item or a fenced block of code ends a sentence too.
pub fn sentence_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let (mut start, mut line_start) = (0, 0);
    let mut end_at = |end: usize| {
        let sentence = text[start..end].trim_start();
        if !sentence.is_empty() {
            let first = end - sentence.len();
            spans.push(first..first + sentence.trim_end().len());
        }
        start = end;
    };
    let mut in_code = false;
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let line_end = line_start + line.len();
        if is_fence(line) {
            end_at(if in_code { line_end } else { line_start });
            in_code = !in_code;
        } else if !in_code {
            let following = &text[line_start..line_end + lines.peek().map_or(0, |next| next.len())];
            ends_in_line(following, line.len(), |end| end_at(line_start + end));
            if lines.peek().is_some_and(|next| breaks_between(line.trim(), next.trim())) {
                end_at(line_end);
            }
        }
        line_start = line_end;
    }
    end_at(text.len());
    spans
}

pub fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("~~~")
        || line.starts_with("```") && !line.trim_start_matches('`').contains('`')
}

pub fn is_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "+ ", "• "].iter().any(|mark| line.starts_with(mark))
        || after_number.len() < line.len()
            && [". ", ") "].iter().any(|mark| after_number.starts_with(mark))
}

fn breaks_between(line: &str, next: &str) -> bool {
    let is_item = is_item(next) || next.starts_with(['#', '|']);
    let runs_on = line.len() >= WRAPPED_LINE_BYTES
        || line.ends_with(',')
        || next.starts_with(char::is_lowercase);
    next.is_empty() || is_item || line.starts_with('#') || !runs_on
}

/// Reports each end of a sentence in the first `length` bytes of `text`, which are one line.
fn ends_in_line(text: &str, length: usize, mut report: impl FnMut(usize)) {
    let mut from = 0;
    while let Some(found) = text[from..length].find(is_terminator) {
        let (before, tail) = text.split_at(from + found);
        let after_stops = tail.trim_start_matches(is_terminator);
        let stops = &tail[..tail.len() - after_stops.len()];
        let after = after_stops.trim_start_matches(is_closer);
        from = text.len() - after.len();
        let is_quoted = after.len() < after_stops.len();
        if ends_sentence(before, stops, is_quoted, after) {
            report(from);
        }
    }
}

fn ends_sentence(before: &str, stops: &str, is_quoted: bool, after: &str) -> bool {
    if stops.contains(needs_no_space) {
        return !(is_quoted && after.starts_with(['と', 'っ']));
    }
    if !after.starts_with(char::is_whitespace) {
        return false;
    }
    let next = after.trim_start();
    if (is_quoted || stops.contains("..") || stops.contains('…'))
        && next.starts_with(char::is_lowercase)
    {
        return false;
    }
    stops != "." || full_stop_ends_sentence(before, next)
}

fn full_stop_ends_sentence(before: &str, next: &str) -> bool {
    let in_word = |&(_, c): &(usize, char)| c.is_alphanumeric() || c == '.' || c == '\'';
    let last = before.char_indices().rev().take(CONTEXT_CHARS).take_while(in_word).last();
    let (earlier, word) = before.split_at(last.map_or(before.len(), |(at, _)| at));
    let lower = word.to_ascii_lowercase();
    let is_list_number = (1..=3).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_digit())
        && earlier.trim_end_matches([' ', '\t', '#']).is_empty();
    let leads_on = LEADING.contains(&lower.as_str())
        || word == "Ms"
        || NUMBERING.contains(&lower.as_str()) && next.starts_with(|c: char| c.is_ascii_digit());
    let is_initial = word.chars().count() == 1 && word.starts_with(char::is_uppercase);
    if is_list_number || leads_on {
        false
    } else if lower == "etc" {
        next.starts_with(char::is_uppercase)
    } else if is_initial || is_initialism(word) || TRAILING.contains(&lower.as_str()) {
        opens_sentence(next)
    } else {
        true
    }
}

/// A capitalised function word: "in C. The" is a break, and "J. Smith" is not.
fn opens_sentence(text: &str) -> bool {
    let word: String = text.chars().take(CONTEXT_CHARS).take_while(|c| c.is_alphabetic()).collect();
    let is_initial = word.len() == 1 && text[1..].starts_with('.');
    word.starts_with(char::is_uppercase)
        && !is_initial
        && Language::ENGLISH.is_stop_word(&word.to_lowercase())
}

fn is_terminator(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '…' | '؟' | '۔' | '։' | '።') || needs_no_space(c)
}

fn needs_no_space(c: char) -> bool {
    matches!(c, '。' | '｡' | '！' | '？' | '।' | '॥')
}

fn is_closer(c: char) -> bool {
    matches!(c, '"' | '\'' | ')' | ']' | '*' | '_' | '”' | '’' | '»' | '」' | '』' | '）')
}
