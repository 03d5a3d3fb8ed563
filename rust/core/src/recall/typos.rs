//! Reads a query's misspelt words as the words that were meant.

use std::borrow::Cow;

use super::index::RecallIndex;
use crate::meaning::{is_known, one_slip_from, rank};

/// Shorter words are one slip away from too many others, and a capital mostly marks a name.
const FEWEST_LETTERS: usize = 4;
const FEWEST_IF_CAPITALISED: usize = 7;
const MOST_LETTERS: usize = 24;
const MOST_TRIED: usize = 4;

impl RecallIndex {
    pub(super) fn without_typos<'t>(&self, query: &'t str) -> Cow<'t, str> {
        let (mut mended, mut copied) = (String::new(), 0);
        let words =
            query.split_whitespace().map(|piece| piece.trim_matches(|c| "\"'(),.;:!?".contains(c)));
        for word in words.filter(|word| self.may_be_misspelt(word)).take(MOST_TRIED) {
            if let Some(meant) = self.meant_by(&word.to_ascii_lowercase()) {
                let start = word.as_ptr().addr() - query.as_ptr().addr();
                mended.extend([&query[copied..start], &meant]);
                copied = start + word.len();
            }
        }
        if copied == 0 { query.into() } else { (mended + &query[copied..]).into() }
    }

    fn holds(&self, word: &str) -> bool {
        self.postings.language.tokenize(word).iter().any(|term| self.holds_term(term))
    }

    fn holds_term(&self, term: &str) -> bool {
        !self.postings.holders(term).has_at_most(0)
    }

    fn may_be_misspelt(&self, word: &str) -> bool {
        let fewest = match word.as_bytes() {
            [b'a'..=b'z', ..] => FEWEST_LETTERS,
            _ => FEWEST_IF_CAPITALISED,
        };
        (fewest..=MOST_LETTERS).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !is_known(&word.to_ascii_lowercase())
            && !self.holds(word)
    }

    /// A word of the bank comes first, then the most frequent one.
    fn meant_by(&self, typed: &str) -> Option<String> {
        let mut best = None;
        one_slip_from(typed, |spelling| {
            let place = match rank(spelling) {
                Some(rank) => (!self.holds(spelling), rank),
                None if self.holds_term(spelling) => (false, usize::MAX),
                None => return,
            };
            if best.as_ref().is_none_or(|(known, _)| place < *known) {
                best = Some((place, spelling.to_owned()));
            }
        });
        // A name or a term of art is in no table, and the bank has only its stem.
        if best.as_ref().is_none_or(|((is_foreign, _), _)| *is_foreign)
            && let [stem] = &self.postings.language.tokenize(typed)[..]
            && stem.len() > FEWEST_LETTERS
            && let Some(ending) = typed.strip_prefix(stem.as_str())
        {
            one_slip_from(stem, |spelling| {
                if self.holds_term(spelling) && self.holds(&format!("{spelling}{ending}")) {
                    best = Some(((false, 0), format!("{spelling}{ending}")));
                }
            });
        }
        best.map(|(_, spelling)| spelling)
    }
}
