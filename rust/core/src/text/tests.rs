//! Properties over seeded random text. The examples are in the Python tests.

use super::chunks::MAX_CHUNK_CHARS;
use super::words::{MAX_TERM_BYTES, Terms};
use super::*;

/// Characters that some rule treats specially, and a few from every kind of script.
const TRICKY: &str = "aeinstzABIST019 \t\n\r.,:!?'’\"`~#+-_/\\@()é\u{301}ßİıǅσςЖ数のがー。」ｱﾞ한ᄀก\u{e49}\
    हिं\u{200d}\u{fe0f}\u{a0}\u{345}½ﷺ…😀";

fn draw_text(random: &mut fastrand::Rng, alphabet: &[char], longest: usize) -> String {
    (0..random.usize(..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

fn without_the_cache(language: Language, text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let emit = &mut |term: &str| terms.push(term.to_owned());
    text.split_ascii_whitespace()
        .for_each(|piece| tokenizer::scan(piece, &mut Terms { language, emit }));
    terms
}

#[test]
fn terms_are_short_and_do_not_depend_on_earlier_texts() {
    let (mut draw, alphabet) = (fastrand::Rng::with_seed(1), Vec::from_iter(TRICKY.chars()));
    let languages = ["english", "none"].map(|name| Language::from_name(name).unwrap());
    for _ in 0..30_000 {
        let text = draw_text(&mut draw, &alphabet, 30);
        let language = languages[draw.usize(..2)];
        let found = language.tokenize(&text);
        assert_eq!(found, without_the_cache(language, &text), "{text:?}");
        for term in found {
            assert!((1..=MAX_TERM_BYTES).contains(&term.len()), "{text:?}");
            assert!(!term.contains(char::is_whitespace), "{text:?}");
        }
    }
}

#[test]
fn every_stemmer_takes_any_word() {
    let alphabets = [
        TRICKY,
        "aeiouynstlrdgmkéäöüçãõñășțıőå",
        "αεηιουωστνκμλρδγζθάέίς",
        "аеиоуыяюйьнстлвмшщ",
        "اأآلوينتهكمفبةىسَّ",
        "அஇஉஎகஙசடணதநபமயரலவளறனாிீுூெேைொோ்",
    ];
    let mut draw = fastrand::Rng::with_seed(2);
    for name in Language::NAMES {
        let language = Language::from_name(name).unwrap();
        for alphabet in alphabets.map(|letters| Vec::from_iter(letters.chars())) {
            for _ in 0..2000 {
                let word = draw_text(&mut draw, &alphabet, 10);
                assert!(language.tokenize(&word).iter().all(|term| !term.is_empty()));
            }
        }
    }
}

#[test]
fn sentences_keep_everything_but_whitespace() {
    let (mut draw, alphabet) = (fastrand::Rng::with_seed(3), Vec::from_iter(TRICKY.chars()));
    for _ in 0..30_000 {
        let text = draw_text(&mut draw, &alphabet, 60).replace('`', "```");
        let mut end = 0;
        for span in sentence_spans(&text) {
            assert_eq!(text[end..span.start].trim(), "", "{text:?}");
            assert!(!span.is_empty() && text[span.clone()].trim().len() == span.len(), "{text:?}");
            end = span.end;
        }
        assert_eq!(text[end..].trim(), "", "{text:?}");
    }
}

#[test]
fn chunks_are_bounded_and_lose_nothing_at_a_cut() {
    let mut draw = fastrand::Rng::with_seed(4);
    for _ in 0..1000 {
        let mut text = String::new();
        for _ in 0..draw.usize(..40) {
            let longest = [3, 10, 120, 2500][draw.usize(..4)];
            text += &["a", "数", " "][draw.usize(..3)].repeat(draw.usize(..longest));
            text += [" ", ""][draw.usize(..2)];
        }
        let window = 1 + draw.usize(..30);
        let mut last = 0..0;
        for span in chunk_spans(&text, window, draw.usize(..window)) {
            let chunk = &text[span.clone()];
            assert!(chunk.chars().count() <= MAX_CHUNK_CHARS && chunk.trim() == chunk);
            assert!((1..=window).contains(&chunk.split_whitespace().count()));
            assert!(last.is_empty() || span.start > last.start && span.end > last.end);
            if span.start > last.end {
                assert_eq!(text[last.end..span.start].trim(), "");
            } else if !last.is_empty() && !text[last.end..].starts_with(' ') {
                let shared = text[span.start..last.end].chars().count();
                assert!(shared >= MAX_TERM_BYTES || text[..span.start].ends_with(' '));
            }
            last = span;
        }
        assert_eq!(text[last.end..].trim(), "");
    }
}
