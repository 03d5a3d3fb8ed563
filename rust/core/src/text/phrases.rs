//! Finds set phrases as whole words, whatever their case and spacing.

use std::ops::Range;

use foldhash::HashMap;

/// A list of phrases. A `*` in one stands for the rest of a word.
pub struct Phrases {
    /// Each phrase with its number, by its first two characters.
    by_opening: HashMap<[char; 2], Vec<(usize, Vec<char>)>>,
}

/// One character for one, so that positions stay.
fn fold(c: char) -> char {
    match c {
        '’' => '\'',
        _ if c.is_whitespace() => ' ',
        _ if c.is_ascii() => c.to_ascii_lowercase(),
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

fn in_word(c: &char) -> bool {
    c.is_alphanumeric() || *c == '_'
}

/// Where the phrase ends, if the text has it at `at`.
fn end_of(phrase: &[char], text: &[char], mut at: usize) -> Option<usize> {
    for &c in phrase {
        if c == '*' {
            at += text[at..].iter().take_while(|c| c.is_alphabetic()).count();
        } else if text.get(at) != Some(&c) {
            return None;
        } else {
            at += if c == ' ' { text[at..].iter().take_while(|&&c| c == ' ').count() } else { 1 };
        }
    }
    (!(in_word(&text[at - 1]) && text.get(at).is_some_and(in_word))).then_some(at)
}

impl Phrases {
    /// A phrase of under two characters is never found.
    pub fn new(phrases: &[String]) -> Self {
        let mut by_opening = HashMap::<_, Vec<_>>::default();
        for (number, phrase) in phrases.iter().enumerate() {
            let folded: Vec<char> = phrase.chars().map(fold).collect();
            if let Some(&opening) = folded.first_chunk() {
                by_opening.entry(opening).or_default().push((number, folded));
            }
        }
        Self { by_opening }
    }

    /// The number of each phrase in the text, with its place in characters, in order.
    pub fn find(&self, text: &str) -> Vec<(usize, Range<usize>)> {
        let text: Vec<char> = text.chars().map(fold).collect();
        let (mut found, mut was_in_word) = (Vec::new(), false);
        for (at, pair) in text.windows(2).enumerate() {
            if !std::mem::replace(&mut was_in_word, in_word(&pair[0])) {
                for (number, phrase) in self.by_opening.get(pair).into_iter().flatten() {
                    found.extend(end_of(phrase, &text, at).map(|end| (*number, at..end)));
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_match() {
        let phrases = Phrases::new(&["amend*", "no longer", "no,", "désormais"].map(String::from));
        let found = phrases.find("NO \n longer, Amended; no,x DÉSORMAIS");
        assert_eq!(found, [(1, 0..11), (0, 13..20), (2, 22..25), (3, 27..36)]);
        assert_eq!(phrases.find("piano longer, no longerish, amended_by, no"), []);
    }
}
