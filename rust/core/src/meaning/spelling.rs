//! Which spellings are words, and which are one slip of the fingers away from another.

use super::table;

/// A lower-case word's place among the table's words, the most frequent first.
pub fn rank(word: &str) -> Option<usize> {
    table::find(table::hash(word.as_bytes()))
}

pub fn is_known(word: &str) -> bool {
    rank(word).is_some()
}

/// Gives each spelling that differs from a lower-case ASCII word by two letters swapped, or by one
/// letter added, dropped or changed. People seldom miss the first letter, so that is not changed.
pub fn one_slip_from(word: &str, mut visit: impl FnMut(&str)) {
    let mut spelling = String::new();
    let mut offer = |parts: &[&str]| {
        spelling.clear();
        parts.iter().for_each(|part| spelling.push_str(part));
        (spelling != word).then(|| visit(&spelling));
    };
    for at in 1..=word.len() {
        let (before, rest) = word.split_at(at);
        let (letter, after) = rest.split_at(rest.len().min(1));
        offer(&[before, after]);
        offer(&[&word[..at - 1], letter, &word[at - 1..at], after]);
        for other in 'a'..='z' {
            let mut bytes = [0; 4];
            let other = other.encode_utf8(&mut bytes);
            offer(&[before, other, rest]);
            offer(&[before, other, after]);
        }
    }
}
