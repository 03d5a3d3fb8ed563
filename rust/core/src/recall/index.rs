//! The passages of a bank: each entry cut into chunks, with their terms.

use std::hash::BuildHasher;
use std::iter::successors;
use std::ops::Range;

use foldhash::quality::FixedState;

use super::cues::{Cues, Marks};
use super::forms::Vocabulary;
use super::passage::{Extent, Link, Passage};
use super::speakers::{self, Speakers};
use super::threads::{NONE, Threads};
use super::turn::{Said, TextCells, Turn};
use super::wording::Token;
use crate::bm25::Corpus;
use crate::heap;
use crate::postings::Postings;
use crate::row::Row;
use crate::text::{Language, OVERLAP, WINDOW, chunk_spans};

/// What all the passages of one entry share.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub said: Said,
    pub text_hash: u64,
    /// `NONE` while the slot has no entry.
    pub first_passage: u32,
}

const VACANT: Entry = Entry { said: (0.0, 0.0), text_hash: 0, first_passage: NONE };

fn narrow(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

/// The index behind recall.
pub struct RecallIndex {
    pub(super) postings: Postings,
    pub(super) vocabulary: Vocabulary,
    pub(super) passages: Vec<Passage>,
    pub(super) extents: Vec<Extent>,
    /// By passage, as far as the last that has a thread.
    pub(super) links: Vec<Link>,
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
    /// Indexes the rows in the first `slots` slots.
    pub fn build<'a>(
        language: Language,
        cells: &TextCells,
        slots: usize,
        row: impl Fn(usize) -> Option<Row<'a>>,
    ) -> Self {
        let mut entries = vec![VACANT; slots];
        let mut order = Vec::with_capacity(slots);
        for (slot, entry) in entries.iter_mut().enumerate() {
            if let Some(said) = row(slot).and_then(|row| cells.said(row)) {
                entry.said = said;
                order.push(slot as u32);
            }
        }
        // In this order, each passage goes at the end of its thread.
        order.sort_unstable_by(|&a, &b| {
            let [a, b] = [a, b].map(|slot| entries[slot as usize].said);
            a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))
        });
        let mut index = Self {
            postings: Postings::new(language),
            passages: Vec::with_capacity(order.len()),
            extents: Vec::with_capacity(order.len()),
            links: Vec::new(),
            entries,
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
        for slot in order.into_iter().map(|slot| slot as usize) {
            index.replace(slot, None, row(slot).and_then(|row| cells.read(row)));
        }
        index.passages.shrink_to_fit();
        index.extents.shrink_to_fit();
        index.links.shrink_to_fit();
        index.tokens.shrink_to_fit();
        index
    }

    pub fn replace(&mut self, slot: usize, old: Option<Turn<'_>>, new: Option<Turn<'_>>) {
        if old != new {
            old.into_iter().for_each(|turn| self.remove(slot, turn));
            new.into_iter().for_each(|turn| self.add(slot, turn));
        }
    }

    fn add(&mut self, slot: usize, turn: Turn<'_>) {
        let speaker = self.speakers.add(turn.speaker, self.postings.language);
        let text_hash = FixedState::default().hash_one(turn.text.trim());
        *heap::reach(&mut self.entries, slot, VACANT) =
            Entry { said: turn.said, text_hash, first_passage: NONE };
        self.times = self.times.start.min(turn.said.0)..self.times.end.max(turn.said.0);

        let spans = chunk_spans(turn.text, WINDOW, OVERLAP);
        let has_thread = turn.thread.is_some() || spans.len() > 1;
        let thread = if has_thread { self.threads.open(turn.thread) } else { NONE };
        for (chunk, span) in (0..).zip(spans) {
            let (id, first_token) = (self.vacant.pop(), self.tokens.len());
            let id = id.unwrap_or(self.passages.len() as u32);
            let name = speakers::searchable(turn.speaker);
            let name_length = self.postings.add(id, name, |term, is_new| {
                is_new.then(|| self.vocabulary.add(term));
            });
            let Cues { mut marks, mentions } = self.add_text(id, &turn.text[span.clone()]);
            marks.add(Marks::STANDS_ALONE, turn.thread.is_none());
            marks.add(Marks::CONTINUES, chunk > 0);
            let tokens = self.tokens.len() - first_token;
            let (length, lacking) =
                (narrow(tokens + name_length as usize), Passage::lacking(tokens, marks));
            *heap::reach(&mut self.passages, id as usize, Passage::VACANT) =
                Passage { slot: slot as u32, speaker, thread, length, marks, lacking };
            *heap::reach(&mut self.extents, id as usize, Extent::default()) = Extent {
                chunk,
                start: span.start as u32,
                first_token: first_token as u32,
                bytes: narrow(span.len()),
                tokens: narrow(tokens),
                mentions,
            };
            if chunk == 0 {
                self.entries[slot].first_passage = id;
            }
            self.passage_corpus.resize(0, length.into());
            self.link(id);
        }
        self.threads.close_if_empty(thread, turn.thread);
    }

    fn add_text(&mut self, id: u32, text: &str) -> Cues {
        heap::make_room(&mut self.tokens, text.len());
        Cues::read(text, |sentence| {
            self.postings.add(id, &text[sentence.span.clone()], |term, is_new| {
                self.tokens.push(Token::new(term, &sentence));
                is_new.then(|| self.vocabulary.add(term));
            });
        })
    }

    fn remove(&mut self, slot: usize, turn: Turn<'_>) {
        self.speakers.remove(self.passages[self.entries[slot].first_passage as usize].speaker);
        for id in self.passages_of(slot).collect::<Vec<_>>() {
            let (passage, extent) = (self.passages[id as usize], self.extents[id as usize]);
            for text in [speakers::searchable(turn.speaker), &turn.text[extent.span()]] {
                self.postings.remove(id, text, |term| self.vocabulary.remove(term));
            }
            self.unlink(id);
            self.threads.close_if_empty(passage.thread, turn.thread);
            self.passage_corpus.resize(passage.length.into(), 0);
            self.stale_tokens += usize::from(extent.tokens);
            self.passages[id as usize] = Passage::VACANT;
            self.extents[id as usize] = Extent::default();
            self.vacant.push(id);
        }
        self.entries[slot] = VACANT;
        if self.stale_tokens > self.tokens.len() / 4 + self.passages.len() {
            self.drop_stale_tokens();
        }
    }

    fn drop_stale_tokens(&mut self) {
        let mut kept = Vec::with_capacity(self.tokens.len() - self.stale_tokens);
        for extent in &mut self.extents {
            let range = extent.token_range();
            extent.first_token = kept.len() as u32;
            kept.extend_from_slice(&self.tokens[range]);
        }
        (self.tokens, self.stale_tokens) = (kept, 0);
    }

    pub(super) fn tokens_of(&self, id: u32) -> &[Token] {
        &self.tokens[self.extents[id as usize].token_range()]
    }

    /// A passage's number among its entry's chunks.
    #[inline]
    pub(super) fn chunk_of(&self, id: u32) -> u32 {
        let continues = self.passages[id as usize].marks.has(Marks::CONTINUES);
        if continues { self.extents[id as usize].chunk } else { 0 }
    }

    /// The chunks of an entry. Nothing comes between them in their thread.
    pub(super) fn passages_of(&self, slot: usize) -> impl Iterator<Item = u32> {
        let is_its = move |id: &u32| {
            self.passages.get(*id as usize).is_some_and(|passage| passage.slot == slot as u32)
        };
        successors(Some(self.entries[slot].first_passage), |&id| Some(self.link_of(id).next))
            .take_while(is_its)
    }

    pub fn bytes(&self) -> usize {
        self.postings.bytes()
            + self.vocabulary.bytes()
            + heap::of_vec(&self.passages)
            + heap::of_vec(&self.extents)
            + heap::of_vec(&self.links)
            + heap::of_vec(&self.entries)
            + heap::of_vec(&self.tokens)
            + heap::of_vec(&self.vacant)
            + self.threads.bytes()
            + self.speakers.bytes()
    }
}
