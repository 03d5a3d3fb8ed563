//! The words around a cue, with where its clauses start and which words are somebody else's.

use super::grammar::*;
use crate::secrets::Span;
use crate::secrets::reading::*;

/// How far a passage reaches on each side of its cue, in bytes and in words.
const REACH: usize = 200;
const WORDS_BEFORE: usize = 32;
const MAX_WORDS: usize = 62;

pub struct Passage {
    /// Words and breaks. An empty span stands for what lies beyond the passage.
    words: Vec<Span>,
    breaks: Places,
    /// The words in quotation marks or in a comment of source code.
    quoted: Places,
}

impl Passage {
    pub fn around(text: &[u8], cue: usize) -> Self {
        let reach = cue.saturating_sub(REACH)..text.len().min(cue + REACH);
        let all = split(text, reach.clone());
        let first = all.partition_point(|word| word.span.end <= cue).saturating_sub(WORDS_BEFORE);
        let kept = &all[first..all.len().min(first + MAX_WORDS)];
        let mut passage = Self { words: Vec::with_capacity(MAX_WORDS), breaks: 0, quoted: 0 };
        for (place, word) in kept.iter().enumerate() {
            let is_cut = (place == 0 && first + reach.start > 0)
                || (place + 1 == kept.len()
                    && (first + kept.len() < all.len() || reach.end < text.len()));
            passage.words.push(if is_cut {
                word.span.end..word.span.end
            } else {
                word.span.clone()
            });
            passage.breaks |= u64::from(word.is_break && !is_cut) << place;
            passage.quoted |= u64::from(word.is_quoted) << place;
        }
        passage
    }

    /// Each request in the passage, from the start of its last clause.
    pub fn requests(&self, text: &[u8], grammar: &Grammar) -> impl Iterator<Item = Span> {
        let mut classes = self.classify(text, grammar);
        let everywhere = (2 << self.words.len()) - 1;
        let after = |rule, classes: &[Places]| grammar.ends(rule, classes, everywhere);
        classes[BREAK] = self.breaks;
        classes[ANY_WORD] = !self.breaks & everywhere >> 1;
        classes[CLAUSE_END] = self.breaks | 1 << self.words.len();
        classes[CLAUSE_START] = self.breaks << 1 | 1;
        classes[CLAUSE_START] |= after("LeadIn", &classes);
        let plurals = self.words.iter().enumerate().filter(|(_, word)| is_plural(text, word));
        let after_plural = plurals.fold(0, |places, (place, _)| places | 2 << place);
        classes[NO_SUBJECT] = classes[CLAUSE_START] | !(after("Subject", &classes) | after_plural);
        let starts = everywhere & !self.quoted & !after("Reported", &classes);
        let mut ends = grammar.ends("Request", &classes, starts);
        let doubtful = grammar.ends("Doubtful", &classes, starts);
        if doubtful != 0 && after("Task", &classes) == 0 {
            ends |= doubtful;
        }
        each(ends).map(|end| {
            let before = self.breaks & ((1 << (end - 1)) - 1);
            let start = (Places::BITS - before.leading_zeros()) as usize;
            self.words[start].start..self.words[end - 1].end
        })
    }

    fn classify(&self, text: &[u8], grammar: &Grammar) -> Vec<Places> {
        grammar.classify(self.spelled(text).split(|&byte| byte == b' ').take(self.words.len()))
    }

    /// Each word and a space. People leave apostrophes out, so these have none.
    pub fn spelled(&self, text: &[u8]) -> Vec<u8> {
        let mut spelled = Vec::with_capacity(2 * REACH + MAX_WORDS);
        for word in &self.words {
            spelled.extend(text[word.clone()].iter().filter(|&&byte| byte != b'\''));
            spelled.push(b' ');
        }
        spelled
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_break(&self, place: usize) -> bool {
        self.breaks >> place & 1 == 1
    }

    /// The place of `span`, if it is a whole word of the writer's own.
    pub fn own_word(&self, span: &Span) -> Option<usize> {
        self.words.iter().position(|word| word == span).filter(|at| self.quoted >> at & 1 == 0)
    }

    /// The places of the clause around `place`, with at most `reach` words on each side.
    pub fn clause(&self, place: usize, reach: usize) -> Span {
        let goes_on = |other: &usize| !self.is_break(*other);
        let before = (0..place).rev().take(reach).take_while(goes_on).count();
        let after = (place + 1..self.len()).take(reach).take_while(goes_on).count();
        place - before..place + after + 1
    }

    pub fn span(&self, places: Span) -> Span {
        self.words[places.start].start..self.words[places.end - 1].end
    }
}

struct Word {
    span: Span,
    is_break: bool,
    is_quoted: bool,
}

fn split(text: &[u8], reach: Span) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::with_capacity(REACH / 2);
    let (mut at, mut closing) = (reach.start, None);
    while at < reach.end {
        let byte = text[at];
        if byte == b' ' || byte == b'*' || byte == b'_' {
            at += 1;
            continue;
        }
        let is_break = !is_alphanumeric(byte);
        let end = if is_break { at + 1 } else { word_end(&text[..reach.end], at) };
        if is_break {
            closing = quotation_after(text, at, closing);
        }
        let adds_nothing = |last: &Word| {
            last.is_break || (is_space(byte) && is_one_of(&text[last.span.clone()], "the to not"))
        };
        if !is_break || !words.last().is_some_and(adds_nothing) {
            words.push(Word { span: at..end, is_break, is_quoted: closing.is_some() });
        }
        at = end;
    }
    words
}

/// Contractions, compounds, paths and the names of code are each one word.
fn word_end(text: &[u8], start: usize) -> usize {
    let mut end = run_end(text, start, is_alphanumeric);
    while matches!(text[end..], [b'\'' | b'-' | b'_' | b'.' | b'/', next, ..] if is_alphanumeric(next))
    {
        end = run_end(text, end + 1, is_alphanumeric);
    }
    end
}

/// The byte that will close the quotation or comment that is open after the mark at `at`.
fn quotation_after(text: &[u8], at: usize, closing: Option<u8>) -> Option<u8> {
    let opens = !is_alphanumeric(byte_before(text, at));
    match (closing, &text[at..]) {
        (Some(mark), [byte, ..]) if *byte == mark || *byte == b'\n' => None,
        (None, [mark @ (b'"' | b'\'' | b'`'), next, ..]) if opens && is_alphanumeric(*next) => {
            Some(*mark)
        }
        (None, [b'#', b' ', ..] | [b'/', b'/' | b'*', b' ', ..]) if opens => Some(b'\n'),
        _ => closing,
    }
}

fn is_plural(text: &[u8], word: &Span) -> bool {
    matches!(text[word.clone()], [_, _, .., last, b's'] if !b"isu'".contains(&last))
}
