//! The passages of a bank: each entry cut into chunks, with their terms.

use std::hash::BuildHasher;
use std::iter::successors;
use std::ops::Range;

use foldhash::quality::FixedState;
use serde::Deserialize;

use super::cues::{Cues, Marks};
use super::forms::Vocabulary;
use super::speakers::{self, Speakers};
use super::threads::{NONE, Threads};
use super::wording::Token;
use crate::bm25::{Corpus, Postings};
use crate::row::{CREATED, Row, SERIAL};
use crate::text::{Language, OVERLAP, WINDOW, chunk_spans};

/// The cells of a row that recall reads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct TextCells {
    text: String,
    speaker: String,
    /// The first of these that a row has names its thread.
    threads: Vec<String>,
    /// When it was said; by default, when it was stored.
    at: String,
}

/// What those cells hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn<'a> {
    text: &'a str,
    speaker: &'a str,
    thread: Option<&'a str>,
    said: (f64, f64),
}

impl TextCells {
    pub(super) fn text<'a>(&self, row: Row<'a>) -> Option<&'a str> {
        row.text(&self.text)
    }

    pub(crate) fn read<'a>(&self, row: Row<'a>) -> Option<Turn<'a>> {
        let at = row.float(&self.at).or_else(|| row.float(CREATED))?;
        Some(Turn {
            text: self.text(row).filter(|text| !text.trim().is_empty())?,
            speaker: row.text(&self.speaker).unwrap_or(""),
            thread: self.threads.iter().find_map(|name| row.text(name)),
            said: (at, row.float(SERIAL)?),
        })
    }
}

/// What all the passages of one entry share.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    /// The time, then the order of arrival.
    pub said: (f64, f64),
    pub text_hash: u64,
    /// `NONE` while the slot has no entry.
    pub first_passage: u32,
}

const VACANT: Entry = Entry { said: (0.0, 0.0), text_hash: 0, first_passage: NONE };

#[derive(Debug, Clone, Copy)]
pub(super) struct Passage {
    /// The entry's slot; `NONE` while the passage is vacant.
    pub slot: u32,
    /// Its number among the entry's chunks.
    pub chunk: u32,
    start: u32,
    pub speaker: u32,
    /// `NONE` for a fact of one chunk, which has no surroundings.
    pub thread: u32,
    pub previous: u32,
    pub next: u32,
    first_token: u32,
    /// A chunk has at most 2,000 characters, so its sizes fit 16 bits.
    bytes: u16,
    pub tokens: u16,
    /// Its terms, with those of its speaker's name.
    pub length: u16,
    /// Terms in the passage and its two neighbours on each side.
    pub window_length: u16,
    pub cues: Cues,
}

/// A turn of this many terms is not brief.
const FULL_TURN_TERMS: u16 = 16;

impl Passage {
    /// Whether the entry is a fact outside any conversation.
    #[inline(always)]
    pub fn stands_alone(&self) -> bool {
        self.cues.marks.has(Marks::STANDS_ALONE)
    }

    /// 1 for a turn without terms. A fact is never too brief.
    #[inline(always)]
    pub fn brevity(&self) -> f32 {
        let lacking = FULL_TURN_TERMS.saturating_sub(self.tokens) * u16::from(!self.stands_alone());
        f32::from(lacking * lacking) / f32::from(FULL_TURN_TERMS * FULL_TURN_TERMS)
    }

    /// Its bytes in the entry's text.
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.bytes)
    }

    fn token_range(&self) -> Range<usize> {
        self.first_token as usize..self.first_token as usize + usize::from(self.tokens)
    }
}

fn narrow(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

/// The index behind recall.
pub struct RecallIndex {
    pub(super) postings: Postings,
    pub(super) vocabulary: Vocabulary,
    pub(super) passages: Vec<Passage>,
    /// By slot.
    pub(super) entries: Vec<Entry>,
    pub(super) threads: Threads,
    pub(super) speakers: Speakers,
    pub(super) passage_corpus: Corpus,
    pub(super) window_corpus: Corpus,
    /// Covers every time at which something was said.
    pub(super) times: Range<f64>,
    /// The terms of all passages, end to end, and how many of them no passage uses any more.
    tokens: Vec<Token>,
    stale_tokens: usize,
    vacant: Vec<u32>,
}

impl RecallIndex {
    pub(crate) fn build(language: Language, mut turns: Vec<(usize, Turn<'_>)>) -> Self {
        let mut index = Self {
            postings: Postings::new(language),
            passages: Vec::with_capacity(turns.len()),
            entries: Vec::with_capacity(turns.len()),
            threads: Threads::default(),
            speakers: Speakers::default(),
            passage_corpus: Corpus::default(),
            window_corpus: Corpus::default(),
            times: f64::INFINITY..f64::NEG_INFINITY,
            vocabulary: Vocabulary::default(),
            tokens: Vec::new(),
            stale_tokens: 0,
            vacant: Vec::new(),
        };
        // In this order, each passage goes at the end of its thread.
        turns.sort_unstable_by(|(_, a), (_, b)| {
            a.said.0.total_cmp(&b.said.0).then(a.said.1.total_cmp(&b.said.1))
        });
        turns.into_iter().for_each(|(slot, turn)| index.add(slot, turn));
        index.passages.shrink_to_fit();
        index.tokens.shrink_to_fit();
        index
    }

    pub(crate) fn replace(&mut self, slot: usize, old: Option<Turn<'_>>, new: Option<Turn<'_>>) {
        if old != new {
            old.into_iter().for_each(|turn| self.remove(slot, turn));
            new.into_iter().for_each(|turn| self.add(slot, turn));
        }
    }

    fn add(&mut self, slot: usize, turn: Turn<'_>) {
        let speaker = self.speakers.add(turn.speaker, || self.postings.terms(turn.speaker));
        let text_hash = FixedState::default().hash_one(turn.text.trim());
        make_room(&mut self.entries, 1);
        self.entries.resize(self.entries.len().max(slot + 1), VACANT);
        self.entries[slot] = Entry { said: turn.said, text_hash, first_passage: NONE };
        self.times = self.times.start.min(turn.said.0)..self.times.end.max(turn.said.0);

        let spans = chunk_spans(turn.text, WINDOW, OVERLAP);
        let has_thread = turn.thread.is_some() || spans.len() > 1;
        let thread = if has_thread { self.threads.open(turn.thread) } else { NONE };
        for (chunk, span) in (0..).zip(spans) {
            let (id, first_token) = (self.vacant.pop(), self.tokens.len());
            let id = id.unwrap_or(self.passages.len() as u32);
            let name_length =
                self.postings.add_each(id, speakers::searchable(turn.speaker), |term, is_new| {
                    is_new.then(|| self.vocabulary.add(term));
                });
            let mut cues = self.add_text(id, &turn.text[span.clone()]);
            cues.marks.add(Marks::STANDS_ALONE, turn.thread.is_none());
            let tokens = self.tokens.len() - first_token;
            let passage = Passage {
                slot: slot as u32,
                chunk,
                start: span.start as u32,
                speaker,
                thread,
                previous: NONE,
                next: NONE,
                first_token: first_token as u32,
                bytes: narrow(span.len()),
                tokens: narrow(tokens),
                length: narrow(tokens + name_length as usize),
                window_length: 0,
                cues,
            };
            make_room(&mut self.passages, 1);
            match self.passages.get_mut(id as usize) {
                Some(vacant) => *vacant = passage,
                None => self.passages.push(passage),
            }
            if chunk == 0 {
                self.entries[slot].first_passage = id;
            }
            self.passage_corpus.resize(0, passage.length.into());
            self.link(id);
        }
        self.threads.close_if_empty(thread, turn.thread);
    }

    fn add_text(&mut self, id: u32, text: &str) -> Cues {
        make_room(&mut self.tokens, text.len());
        Cues::read(text, |sentence| {
            self.postings.add_each(id, &text[sentence.span.clone()], |term, is_new| {
                self.tokens.push(Token::new(term, &sentence));
                is_new.then(|| self.vocabulary.add(term));
            });
        })
    }

    fn remove(&mut self, slot: usize, turn: Turn<'_>) {
        self.speakers.remove(self.passages[self.entries[slot].first_passage as usize].speaker);
        for id in self.passages_of(slot).collect::<Vec<_>>() {
            let passage = self.passages[id as usize];
            for text in [speakers::searchable(turn.speaker), &turn.text[passage.span()]] {
                self.postings.remove(id, text, |term| self.vocabulary.remove(term));
            }
            self.unlink(id);
            self.threads.close_if_empty(passage.thread, turn.thread);
            self.passage_corpus.resize(passage.length.into(), 0);
            self.stale_tokens += usize::from(passage.tokens);
            self.passages[id as usize].slot = NONE;
            self.vacant.push(id);
        }
        self.entries[slot] = VACANT;
        if self.stale_tokens > self.tokens.len() / 4 + self.passages.len() {
            self.drop_stale_tokens();
        }
    }

    fn drop_stale_tokens(&mut self) {
        let mut kept = Vec::with_capacity(self.tokens.len() - self.stale_tokens);
        for passage in self.passages.iter_mut().filter(|passage| passage.slot != NONE) {
            let range = passage.token_range();
            passage.first_token = kept.len() as u32;
            kept.extend_from_slice(&self.tokens[range]);
        }
        (self.tokens, self.stale_tokens) = (kept, 0);
    }

    pub(super) fn tokens_of(&self, passage: &Passage) -> &[Token] {
        &self.tokens[passage.token_range()]
    }

    /// The chunks of an entry. Nothing comes between them in their thread.
    pub(super) fn passages_of(&self, slot: usize) -> impl Iterator<Item = u32> {
        let passage = |id: u32| self.passages.get(id as usize);
        successors(Some(self.entries[slot].first_passage), move |&id| Some(passage(id)?.next))
            .take_while(move |&id| passage(id).is_some_and(|passage| passage.slot == slot as u32))
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.postings.bytes()
            + self.vocabulary.bytes()
            + self.passages.capacity() * size_of::<Passage>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.tokens.capacity() * size_of::<Token>()
            + self.threads.bytes()
            + self.speakers.bytes()
    }
}

/// Grows by an eighth, where doubling would leave much of a large index empty.
fn make_room<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve_exact(more + items.len() / 8);
    }
}
