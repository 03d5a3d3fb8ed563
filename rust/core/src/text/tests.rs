//! Properties over seeded random text. The examples are in the Python tests.

use super::*;

/// Characters that some rule treats specially, and a few from every kind of script.
const TRICKY: &str = "aeinstzABIST019 \t\n\r.,:!?'’\"`~#+-_/\\@()é\u{301}ßİıǅσςЖ数のがー。」ｱﾞ한ᄀก\u{e49}\
    हिं\u{200d}\u{fe0f}\u{a0}\u{345}½ﷺ…😀";

struct Draw(u64);

impl Draw {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn text(&mut self, alphabet: &[char], longest: usize) -> String {
        (0..self.below(longest + 1)).map(|_| alphabet[self.below(alphabet.len())]).collect()
    }
}

fn terms(tokenizer: &mut Tokenizer, text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    tokenizer.for_each_term(text, |term| terms.push(term.to_owned()));
    terms
}

#[test]
fn terms_are_short_and_do_not_depend_on_earlier_texts() {
    let (mut draw, alphabet) = (Draw(1), Vec::from_iter(TRICKY.chars()));
    let mut used = Tokenizer::default();
    for _ in 0..30_000 {
        let text = draw.text(&alphabet, 30);
        let found = terms(&mut used, &text);
        assert_eq!(found, terms(&mut Tokenizer::default(), &text), "{text:?}");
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
    let mut draw = Draw(2);
    for name in Language::NAMES {
        let language = Language::from_name(name).unwrap();
        assert_eq!(language.name(), *name);
        let mut tokenizer = Tokenizer::new(language);
        for alphabet in alphabets.map(|letters| Vec::from_iter(letters.chars())) {
            for _ in 0..2000 {
                let word = draw.text(&alphabet, 10);
                assert!(terms(&mut tokenizer, &word).iter().all(|term| !term.is_empty()));
            }
        }
    }
}

#[test]
fn sentences_keep_everything_but_whitespace() {
    let (mut draw, alphabet) = (Draw(3), Vec::from_iter(TRICKY.chars()));
    for _ in 0..30_000 {
        let text = draw.text(&alphabet, 60).replace('`', "```");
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
    let mut draw = Draw(4);
    for _ in 0..1000 {
        let mut text = String::new();
        for _ in 0..draw.below(40) {
            let longest = [3, 10, 120, 2500][draw.below(4)];
            text += &["a", "数", " "][draw.below(3)].repeat(draw.below(longest));
            text += [" ", ""][draw.below(2)];
        }
        let window = 1 + draw.below(30);
        let mut last = 0..0;
        for span in chunk_spans(&text, window, draw.below(window)) {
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
