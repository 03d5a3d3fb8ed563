//! Cuts a message into sentences, and those into words, numbers and marks.

use std::ops::Range;

use compact_str::CompactString;

use crate::meaning::{for_each_word, hash, is_ending, is_letter};
use crate::text::{is_fence, sentence_spans};

const NUMBER: u8 = 4;
const MARK: u8 = 5;
/// These are added to the shape of a token with no space before it, and of an assistant's.
const GLUED: u8 = 6;
const ASSISTANTS: u8 = 12;

pub struct Token {
    /// Folded. A number keeps its digits.
    pub word: CompactString,
    pub shape: u8,
}

impl Token {
    pub fn is_word(&self) -> bool {
        self.shape % GLUED < NUMBER
    }

    pub fn is_mark(&self) -> bool {
        self.shape % GLUED == MARK
    }

    /// What the model has learned of it: any number is alike.
    pub fn spelling(&self) -> &str {
        if self.shape % GLUED == NUMBER { "0" } else { &self.word }
    }

    /// Tokens match if this does. A mark has none.
    pub fn identity(&self) -> Option<u64> {
        let word = self.word.as_bytes();
        let stem = word.strip_suffix(b"s").filter(|_| word.len() > 3).unwrap_or(word);
        match self.shape % GLUED {
            MARK => None,
            NUMBER => Some(hash(word)),
            _ => Some(hash(&stem[..stem.len().min(5)])),
        }
    }
}

pub struct Sentence {
    pub bytes: Range<usize>,
    pub tokens: Range<usize>,
    /// A block of code or a quoted line, which is never the speaker's own word.
    pub is_quotation: bool,
}

#[derive(Default)]
pub struct Script {
    pub tokens: Vec<Token>,
    pub sentences: Vec<Sentence>,
}

fn shape_of(word: &str) -> u8 {
    let capitals = word.chars().filter(|c| c.is_uppercase()).count();
    match capitals > usize::from(word.starts_with(char::is_uppercase)) {
        true => 2 + u8::from(word.contains(char::is_lowercase)),
        false => capitals as u8,
    }
}

fn word_length(text: &str) -> usize {
    let goes_on = |&(at, c): &(usize, char)| match c {
        '\'' | '’' => is_ending(&text[at + c.len_utf8()..]),
        _ => is_letter(c) || matches!(c, '\u{300}'..='\u{36f}'),
    };
    text.char_indices().find(|one| !goes_on(one)).map_or(text.len(), |(at, _)| at)
}

impl Script {
    pub fn of(text: &str, is_assistant: bool) -> Self {
        let mut script = Self::default();
        script.add(text, 0..text.len(), is_assistant);
        script
    }

    /// Adds a part of a text. Any line break ends a sentence, except within a block of code.
    pub fn add(&mut self, text: &str, part: Range<usize>, is_assistant: bool) {
        let (role, mut end) = (ASSISTANTS * u8::from(is_assistant), part.start);
        for span in sentence_spans(&text[part.clone()]) {
            let mut start = part.start + span.start;
            let whole = &text[start..part.start + span.end];
            let is_code = is_fence(whole.lines().next().unwrap_or(""));
            for line in whole.splitn(if is_code { 1 } else { usize::MAX }, '\n') {
                let first = start + line.len() - line.trim_start().len();
                if !line.trim().is_empty() {
                    let opens_line = end == part.start || text[end..first].contains('\n');
                    end = first + line.trim().len();
                    self.add_sentence(line.trim(), first, opens_line, role);
                }
                start += line.len() + 1;
            }
        }
    }

    /// Stands for material that is not read.
    pub fn add_gap(&mut self, at: usize) {
        self.add_sentence("```", at, true, 0);
    }

    fn add_sentence(&mut self, sentence: &str, start: usize, opens_line: bool, role: u8) {
        let first = self.tokens.len();
        let mark = |word: &str| Token { word: word.into(), shape: MARK + role };
        self.tokens.push(mark(if opens_line { "\n" } else { " " }));
        let is_quotation = ["```", "~~~", ">"].iter().any(|sign| sentence.starts_with(sign));
        if is_quotation {
            self.tokens.push(mark("```"));
        } else {
            self.add_tokens(sentence, role);
        }
        let (bytes, tokens) = (start..start + sentence.len(), first..self.tokens.len());
        self.sentences.push(Sentence { bytes, tokens, is_quotation });
    }

    fn add_tokens(&mut self, mut rest: &str, role: u8) {
        let mut is_glued = false;
        while let Some(c) = rest.chars().next() {
            let (length, found) = if is_letter(c) {
                let (raw, mut word) = (&rest[..word_length(rest)], CompactString::default());
                if raw.bytes().all(|byte| byte.is_ascii_lowercase()) {
                    word.push_str(raw);
                } else {
                    for_each_word(raw, |part| word.push_str(&String::from_utf8_lossy(part)));
                }
                (raw.len(), Some((word, shape_of(raw))))
            } else if c.is_ascii_digit() {
                let length = rest.bytes().take_while(u8::is_ascii_digit).count();
                (length, Some((rest[..length].into(), NUMBER)))
            } else if c.is_ascii_punctuation() {
                (rest.len() - rest.trim_start_matches(c).len(), Some((rest[..1].into(), MARK)))
            } else {
                (c.len_utf8(), None)
            };
            let added = role + GLUED * u8::from(is_glued);
            self.tokens.extend(found.map(|(word, shape)| Token { word, shape: shape + added }));
            (rest, is_glued) = (&rest[length..], !c.is_whitespace());
        }
    }
}
