//! Cuts a text into the table's words, and matches words with their nearest words.

use super::table::{self, SENSE};
use super::vector::dot;
use crate::text::fold_word;

/// Beyond this, letters belong to scripts that the table lacks.
const LAST_LATIN: char = '\u{24f}';

/// Whether what follows an apostrophe is the end of a contraction, as in "don't" and "we've".
pub fn is_ending(rest: &str) -> bool {
    (1..=2).contains(&rest.chars().take(3).take_while(|c| c.is_alphabetic()).count())
}

pub fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || matches!(c, 'À'..=LAST_LATIN) && c.is_alphabetic()
}

/// Gives each word in lower-case ASCII. Any number is "0", and "?" is a word.
#[inline]
pub fn for_each_word(text: &str, mut visit: impl FnMut(&[u8])) {
    let (mut word, mut in_number) = (Vec::with_capacity(32), false);
    for (at, c) in text.char_indices() {
        let was_in_number = std::mem::replace(&mut in_number, c.is_ascii_digit());
        match c {
            'a'..='z' | 'A'..='Z' => word.push(c as u8 | 0x20),
            _ if is_letter(c) => {
                word.extend(fold_word(&text[at..at + c.len_utf8()]).bytes());
            }
            '\u{300}'..='\u{36f}' => {}
            '\'' | '’' if !word.is_empty() && is_ending(&text[at + c.len_utf8()..]) => {}
            _ => {
                if !word.is_empty() {
                    visit(&word);
                    word.clear();
                }
                if c == '?' {
                    visit(b"?");
                } else if in_number && !was_in_number {
                    visit(b"0");
                }
            }
        }
    }
    if !word.is_empty() {
        visit(&word);
    }
}

/// The share of a text's letters that stand in words of the table.
pub fn known_share(text: &str) -> f32 {
    let mut known = 0;
    for_each_word(text, |word| known += table::find(table::hash(word)).map_or(0, |_| word.len()));
    (known as f32 / text.chars().filter(|c| c.is_alphabetic()).count().max(1) as f32).min(1.0)
}

/// The senses of the words that carry a query.
pub struct WordSenses {
    /// Each with the inverse of its length, and its share of the query.
    words: Vec<([i16; SENSE], f32, f32)>,
}

const MOST_QUERY_WORDS: usize = 8;
/// The most frequent words are like too many others.
const FUNCTION_WORDS: usize = 400;
/// Below this cosine two words have nothing to do with each other.
const UNRELATED: f32 = 0.3;

fn content_rows(text: &str, mut visit: impl FnMut(usize)) {
    for_each_word(text, |word| {
        table::for_each_piece(word, table::hash(word), |number| {
            (number >= FUNCTION_WORDS).then(|| visit(number));
        });
    });
}

#[inline(always)]
fn inverse_length(sense: &[u8]) -> f32 {
    let mut squares = 0i32;
    for value in &sense[..SENSE] {
        squares = squares.wrapping_add(i32::from(value.cast_signed()).wrapping_pow(2));
    }
    (squares as f32).max(1.0).sqrt().recip()
}

impl WordSenses {
    /// Takes the rarest words.
    pub fn of(query: &str) -> Self {
        let mut numbers = Vec::new();
        content_rows(query, |number| numbers.push(number));
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        numbers.dedup();
        numbers.truncate(MOST_QUERY_WORDS);
        let rarity = |number: usize| (number as f32 / 100.0).ln();
        let total: f32 = numbers.iter().map(|&number| rarity(number)).sum();
        let sense = |&number: &usize| {
            let sense = &table::row(number)[..SENSE];
            let wide = std::array::from_fn(|at| sense[at].cast_signed().into());
            (wide, inverse_length(sense), rarity(number) / total)
        };
        Self { words: numbers.iter().map(sense).collect() }
    }

    /// From 0 to 1: how near each of them comes to some word of the text.
    pub fn nearest_in(&self, text: &str) -> f32 {
        let mut numbers = Vec::with_capacity(64);
        content_rows(text, |number| numbers.push(number));
        let nearest = self.words.iter().zip(nearest_cosines(self, &numbers));
        nearest.map(|((.., share), cosine)| share * (cosine - UNRELATED) / (1.0 - UNRELATED)).sum()
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn nearest_cosines(query: &WordSenses, numbers: &[usize]) -> [f32; MOST_QUERY_WORDS] {
    let mut nearest = [UNRELATED; MOST_QUERY_WORDS];
    // In a loop of their own, the reads from memory overlap.
    let mut inverses = vec![0.0; numbers.len()];
    for (inverse, &number) in inverses.iter_mut().zip(numbers) {
        *inverse = inverse_length(&table::row(number)[..SENSE]);
    }
    for (&number, inverse) in numbers.iter().zip(inverses) {
        let row = &table::row(number)[..SENSE];
        for ((word, its_inverse, _), best) in query.words.iter().zip(&mut nearest) {
            *best = best.max(dot::<SENSE>(row, word) as f32 * inverse * its_inverse);
        }
    }
    nearest
}
