//! The passages of a bank: each entry cut into chunks, and linked in the order of its thread.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use serde::Deserialize;

use super::cues::Cues;
use super::speakers::{self, Speakers};
use super::threads::{NONE, Threads};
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
    pub(crate) fn read<'a>(&self, row: Row<'a>) -> Option<Turn<'a>> {
        let at = row.float(&self.at).or_else(|| row.float(CREATED))?;
        Some(Turn {
            text: row.text(&self.text).filter(|text| !text.trim().is_empty())?,
            speaker: speakers::searchable(row.text(&self.speaker).unwrap_or("")),
            thread: self.threads.iter().find_map(|name| row.text(name)),
            said: (at, row.float(SERIAL)?),
        })
    }
}

/// What all the passages of one entry share.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    /// The time, then the order of arrival.
    pub said: (f64, f64),
    pub text_hash: u64,
    pub speaker: u32,
    first_passage: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Passage {
    /// The entry's slot; `NONE` while the passage is vacant.
    pub slot: u32,
    /// Its number among the entry's chunks.
    pub chunk: u32,
    pub start: u32,
    pub end: u32,
    pub thread: u32,
    pub previous: u32,
    pub next: u32,
    pub length: u32,
    /// Terms in the passage and its two neighbours on each side.
    pub window_length: u32,
    pub cues: Cues,
    /// Whether the entry is a fact outside any conversation.
    pub stands_alone: bool,
}

/// The index behind recall.
pub struct RecallIndex {
    pub(super) postings: Postings,
    pub(super) passages: Vec<Passage>,
    /// By slot.
    pub(super) entries: Vec<Entry>,
    pub(super) threads: Threads,
    pub(super) speakers: Speakers,
    pub(super) passage_corpus: Corpus,
    pub(super) window_corpus: Corpus,
    /// Covers every time at which something was said.
    pub(super) times: Range<f64>,
    /// The count of passages, and the sum of their `log_words`. The sum is exact: it adds
    /// small 32-bit floats in 64 bits.
    wordiness: (usize, f64),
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
            wordiness: (0, 0.0),
            vacant: Vec::new(),
        };
        // In this order, each passage goes at the end of its thread.
        turns.sort_unstable_by(|(_, a), (_, b)| {
            a.said.0.total_cmp(&b.said.0).then(a.said.1.total_cmp(&b.said.1))
        });
        turns.into_iter().for_each(|(slot, turn)| index.add(slot, turn));
        index.passages.shrink_to_fit();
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
        self.entries.resize(self.entries.len().max(slot + 1), Entry::default());
        self.entries[slot] = Entry { said: turn.said, text_hash, speaker, first_passage: NONE };
        self.times = self.times.start.min(turn.said.0)..self.times.end.max(turn.said.0);

        let thread = self.threads.open(turn.thread);
        for (chunk, span) in (0..).zip(chunk_spans(turn.text, WINDOW, OVERLAP)) {
            let id = self.vacant.pop().unwrap_or(self.passages.len() as u32);
            let text = &turn.text[span.clone()];
            let passage = Passage {
                slot: slot as u32,
                chunk,
                start: span.start as u32,
                end: span.end as u32,
                thread,
                previous: NONE,
                next: NONE,
                length: self.postings.add(id, turn.speaker) + self.postings.add(id, text),
                window_length: 0,
                cues: Cues::of(text),
                stands_alone: turn.thread.is_none(),
            };
            match self.passages.get_mut(id as usize) {
                Some(vacant) => *vacant = passage,
                None => self.passages.push(passage),
            }
            if self.entries[slot].first_passage == NONE {
                self.entries[slot].first_passage = id;
            }
            self.link(id);
        }
        self.threads.close_if_empty(thread, turn.thread);
    }

    fn remove(&mut self, slot: usize, turn: Turn<'_>) {
        self.speakers.remove(self.entries[slot].speaker);
        let mut id = self.entries[slot].first_passage;
        while let Some(&passage) = self.passages.get(id as usize).filter(|p| p.slot == slot as u32)
        {
            self.postings.remove(id, turn.speaker);
            self.postings.remove(id, &turn.text[passage.start as usize..passage.end as usize]);
            self.unlink(id);
            self.threads.close_if_empty(passage.thread, turn.thread);
            id = passage.next;
        }
    }

    fn comes_before(&self, a: u32, b: u32) -> bool {
        let place = |id: u32| {
            let passage = &self.passages[id as usize];
            (self.entries[passage.slot as usize].said, passage.slot, passage.start)
        };
        place(a) < place(b)
    }

    fn join(&mut self, previous: u32, next: u32) {
        if let Some(passage) = self.passages.get_mut(previous as usize) {
            passage.next = next;
        }
        if let Some(passage) = self.passages.get_mut(next as usize) {
            passage.previous = previous;
        }
    }

    /// Puts a new passage in its place in its thread.
    fn link(&mut self, id: u32) {
        let Passage { thread, length, cues, .. } = self.passages[id as usize];
        let mut previous = self.threads.all[thread as usize].anchor;
        let mut next = self.passages.get(previous as usize).map_or(NONE, |anchor| anchor.next);
        while previous != NONE && self.comes_before(id, previous) {
            (previous, next) = (self.passages[previous as usize].previous, previous);
        }
        while next != NONE && self.comes_before(next, id) {
            (previous, next) = (next, self.passages[next as usize].next);
        }
        self.join(previous, id);
        self.join(id, next);
        self.threads.resize(thread, length, 0, id);
        self.passage_corpus.resize(0, length);
        self.wordiness = (self.wordiness.0 + 1, self.wordiness.1 + f64::from(cues.log_words));
        self.measure_windows(self.window(id));
    }

    fn unlink(&mut self, id: u32) {
        let (passage, mut window) = (self.passages[id as usize], self.window(id));
        self.join(passage.previous, passage.next);
        let anchor = if passage.next == NONE { passage.previous } else { passage.next };
        self.threads.resize(passage.thread, 0, passage.length, anchor);
        self.passage_corpus.resize(passage.length, 0);
        self.window_corpus.resize(passage.window_length, 0);
        let log_words = f64::from(passage.cues.log_words);
        self.wordiness = (self.wordiness.0 - 1, self.wordiness.1 - log_words);
        self.passages[id as usize].slot = NONE;
        self.vacant.push(id);
        window[2] = NONE;
        self.measure_windows(window);
    }

    /// A passage between its two neighbours on each side, with `NONE` past the thread's ends.
    #[inline]
    pub(super) fn window(&self, id: u32) -> [u32; 5] {
        let Passage { previous, next, .. } = self.passages[id as usize];
        let before = self.passages.get(previous as usize).map_or(NONE, |p| p.previous);
        let after = self.passages.get(next as usize).map_or(NONE, |p| p.next);
        [before, previous, id, next, after]
    }

    fn measure_windows(&mut self, centres: [u32; 5]) {
        for id in centres.into_iter().filter(|&id| id != NONE) {
            let members = self.window(id).map(|member| self.passages.get(member as usize));
            let length = members.into_iter().flatten().map(|member| member.length).sum();
            let old = std::mem::replace(&mut self.passages[id as usize].window_length, length);
            self.window_corpus.resize(old, length);
        }
    }

    /// The mean of ln(1 + words) over the passages.
    pub(super) fn typical_log_words(&self) -> f64 {
        self.wordiness.1 / self.wordiness.0.max(1) as f64
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.postings.bytes()
            + self.passages.capacity() * size_of::<Passage>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.threads.bytes()
            + self.speakers.bytes()
    }
}
