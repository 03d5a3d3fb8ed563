//! From one word to its term: case, stop words, accents and stemming.

use super::fold::{fold_accents, fold_case};
use super::language::Language;

/// No term is longer than this. A longer word is known by its beginning.
pub const MAX_TERM_BYTES: usize = 96;

/// Stop words in some language, but names when written exactly so.
const NAMES: [&str; 8] = ["AI", "EU", "IT", "OS", "UN", "US", "WHO", "Will"];

/// Where the terms of one text go.
pub struct Terms<'a> {
    pub language: Language,
    pub emit: &'a mut dyn FnMut(&str),
}

impl Terms<'_> {
    /// Adds a term as it is.
    pub fn literal(&mut self, term: &str) {
        if !term.is_empty() {
            (self.emit)(capped(term));
        }
    }

    /// Adds the stem of a word, unless it is a stop word.
    pub fn word(&mut self, word: &str) {
        let lower = fold_case(capped(word));
        if self.language.is_stop_word(&lower) {
            if NAMES.contains(&word) {
                self.literal(&lower);
            }
        } else if !lower.is_ascii() {
            self.accented(&lower);
        } else if lower.bytes().all(|byte| byte.is_ascii_lowercase()) {
            self.stem(&lower);
        } else {
            self.literal(&lower);
        }
    }

    fn stem(&mut self, word: &str) -> String {
        let stem = self.language.stem(word);
        let stem = if stem.is_empty() { word.to_owned() } else { stem };
        self.literal(&stem);
        stem
    }

    /// Stemmers need the accents, yet a word typed without them must match. So where the two
    /// orders of folding and stemming disagree, both results count.
    fn accented(&mut self, word: &str) {
        let bare = fold_accents(word);
        let bare_stem = self.stem(&bare);
        if bare != word && self.language != Language::ENGLISH {
            let stem = fold_accents(&self.language.stem(word));
            if stem != bare_stem {
                self.literal(&stem);
            }
        }
    }
}

fn capped(word: &str) -> &str {
    let mut end = word.len().min(MAX_TERM_BYTES);
    while !word.is_char_boundary(end) {
        end -= 1;
    }
    &word[..end]
}
