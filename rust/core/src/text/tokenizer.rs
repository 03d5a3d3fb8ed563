//! Turns documents and queries alike into search terms.

use unicode_normalization::char::is_combining_mark;

use super::cache::Cache;
use super::compounds::{self, between_digits};
use super::fold::{fold_case, normalize};
use super::language::Language;
use super::unspaced::{self, is_unspaced};
use super::words::Terms;

impl Language {
    /// Calls `emit` with each term in order, repeats included, in time linear in the text.
    pub fn for_each_term(self, text: &str, mut emit: impl FnMut(&str)) {
        Cache::with(|cache| {
            for piece in text.split_ascii_whitespace() {
                let is_stop = |byte: &&u8| matches!(byte, b'.' | b',' | b'!' | b'?');
                let stops = piece.as_bytes().iter().rev().take_while(is_stop).count();
                cache.for_each_term(self, &piece[..piece.len() - stops], &mut emit);
            }
        });
    }

    /// A text's terms in order, repeats included.
    pub fn tokenize(self, text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        self.for_each_term(text, |term| terms.push(term.to_owned()));
        terms
    }

    /// A text's distinct terms, sorted, so that scores add up in one order.
    pub(crate) fn terms(self, text: &str) -> Vec<String> {
        let mut terms = self.tokenize(text);
        terms.sort_unstable();
        terms.dedup();
        terms
    }
}

/// Adds the terms of a piece of text between spaces.
pub fn scan(piece: &str, terms: &mut Terms) {
    let normalized = (!piece.is_ascii()).then(|| normalize(piece));
    let mut rest = normalized.as_deref().unwrap_or(piece);
    let mut is_first = true;
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let (gap, from) = rest.split_at(start);
        if gap.ends_with("\x1b[") {
            // A terminal's colour code, whose closing letter would join the next word.
            let code_end = from.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
            rest = code_end.strip_prefix(['m', 'K']).unwrap_or(code_end);
        } else if from.starts_with(is_unspaced) {
            let in_run = |c: char| is_unspaced(c) && c.is_alphanumeric() || is_combining_mark(c);
            let run;
            (run, rest) = from.split_at(from.find(|c| !in_run(c)).unwrap_or(from.len()));
            unspaced::add(run, terms);
        } else {
            let compound;
            (compound, rest) = from.split_at(compound_length(from));
            if is_first && is_dot_name(gap, compound) {
                terms.literal(&format!(".{}", compound.to_ascii_lowercase()));
            }
            let ending = english_ending(rest);
            if !(ending.eq_ignore_ascii_case("'t") && compound.ends_with(['n', 'N'])) {
                compounds::add(compound, terms);
            }
            rest = &rest[ending.len()..];
        }
        is_first = false;
    }
}

fn starts_a_word(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

/// The bytes of the word at the start of `text`, with all that is joined to it.
fn compound_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut word_start = 0;
    for (at, c) in text.char_indices() {
        let is_joint = match c {
            '/' | '\\' | '@' | '.' | '_' | '-' => text[at + 1..].starts_with(starts_a_word),
            ':' => between_digits(bytes, at),
            ',' => between_digits(bytes, at) && digits(&bytes[at + 1..]) == 3,
            '+' | '#' if at == word_start + 1 => return at + language_suffix(&bytes[word_start..]),
            _ if starts_a_word(c) || !c.is_ascii() && is_combining_mark(c) => continue,
            _ => false,
        };
        if !is_joint {
            return at;
        }
        word_start = at + 1;
    }
    text.len()
}

fn digits(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The length of the signs that make "C++" and "F#" more than a letter.
fn language_suffix(word: &[u8]) -> usize {
    match word {
        [letter, b'+', b'+', ..] if letter.is_ascii_alphabetic() => 2,
        [letter, b'#', ..] if letter.is_ascii_alphabetic() => 1,
        _ => 0,
    }
}

/// ".NET" and ".env" are terms with their dot too, so they outrank a plain "net".
fn is_dot_name(gap: &str, word: &str) -> bool {
    gap.ends_with('.') && !gap.ends_with("..") && word.bytes().all(|b| b.is_ascii_alphabetic())
}

/// The possessive or contraction that `text` starts with, or nothing.
fn english_ending(text: &str) -> &str {
    let Some(after) = text.strip_prefix('\'') else { return "" };
    let length = after.find(|c| !starts_a_word(c)).unwrap_or(after.len());
    let is_ending = length <= 2
        && ["s", "t", "m", "d", "re", "ve", "ll"].contains(&fold_case(&after[..length]).as_str());
    if is_ending { &text[..=length] } else { "" }
}
