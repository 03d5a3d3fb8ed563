//! The passages of a bank: each entry cut into chunks, with their terms.

use std::hash::BuildHasher;
use std::iter::successors;
use std::ops::Range;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::cues::{Cues, Marks};
use super::dates::Mentions;
use super::forms::Vocabulary;
use super::manner::{Manner, Sentences};
use super::passage::{Detail, Link, Passage, Setting};
use super::speakers::{self, Speakers};
use super::threads::{NONE, Threads};
use super::turn::{Said, TextCells, Turn};
use super::wording::Token;
use crate::bm25::Corpus;
use crate::heap;
use crate::meaning::{Reading, Sense, Subject, Sum};
use crate::postings::Postings;
use crate::row::Row;
use crate::text::{Language, OVERLAP, WINDOW, chunk_spans};

fn narrow(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

/// Whether it is a fact of one chunk that nobody said.
fn is_bare(turn: Turn<'_>) -> bool {
    turn.thread.is_none()
        && turn.speaker.is_empty()
        && chunk_spans(turn.text, WINDOW, OVERLAP).len() == 1
}

/// The index behind recall.
#[derive(Serialize, Deserialize)]
pub struct RecallIndex {
    pub(super) postings: Postings,
    pub(super) vocabulary: Vocabulary,
    pub(super) passages: Vec<Passage>,
    pub(super) details: Vec<Detail>,
    /// When each was said; NaN while it is vacant.
    pub(super) times: Vec<f64>,
    pub(super) mentions: Vec<Mentions>,
    /// These three are empty unless texts match by meaning.
    pub(super) senses: Vec<Sense>,
    pub(super) subjects: Vec<Subject>,
    manners: Vec<Manner>,
    by_meaning: bool,
    /// How many entries are turns of people with names, and how many are an assistant's.
    turns: [usize; 2],
    entries: usize,
    /// These two go only as far as the last passage that needs them, so facts take no room.
    settings: Vec<Setting>,
    pub(super) links: Vec<Link>,
    /// By slot; `NONE` while it has no entry.
    first_passages: Vec<u32>,
    pub(super) threads: Threads,
    pub(super) speakers: Speakers,
    pub(super) passage_corpus: Corpus,
    pub(super) window_corpus: Corpus,
    /// Covers every time at which something was said.
    pub(super) era: Range<f64>,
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
        let turn = |slot: usize| cells.read(row(slot)?);
        let place = |slot: usize| turn(slot).map(|turn| (is_bare(turn), turn.said, slot as u32));
        let mut order = Vec::with_capacity(slots);
        order.extend((0..slots).filter_map(place));
        // In this order each passage goes at the end of its thread, and bare facts go last.
        order.sort_unstable_by(|(a_is_bare, a, _), (b_is_bare, b, _)| {
            a_is_bare.cmp(b_is_bare).then(a.0.total_cmp(&b.0)).then(a.1.total_cmp(&b.1))
        });
        let mut index = Self {
            postings: Postings::new(language),
            passages: Vec::with_capacity(order.len()),
            details: Vec::with_capacity(order.len()),
            links: Vec::new(),
            times: Vec::with_capacity(order.len()),
            mentions: Vec::with_capacity(order.len()),
            senses: Vec::with_capacity(order.len() * usize::from(cells.by_meaning)),
            subjects: Vec::with_capacity(order.len() * usize::from(cells.by_meaning)),
            manners: Vec::new(),
            by_meaning: cells.by_meaning,
            turns: [0; 2],
            entries: 0,
            settings: Vec::new(),
            first_passages: vec![NONE; slots],
            threads: Threads::default(),
            speakers: Speakers::default(),
            passage_corpus: Corpus::default(),
            window_corpus: Corpus::default(),
            era: f64::INFINITY..f64::NEG_INFINITY,
            vocabulary: Vocabulary::default(),
            tokens: Vec::new(),
            stale_tokens: 0,
            vacant: Vec::new(),
        };
        for (.., slot) in order {
            index.replace(slot as usize, None, turn(slot as usize));
        }
        index.shrink_to_fit();
        index
    }

    pub fn shrink_to_fit(&mut self) {
        self.postings.shrink_to_fit();
        self.passages.shrink_to_fit();
        self.details.shrink_to_fit();
        self.times.shrink_to_fit();
        self.senses.shrink_to_fit();
        self.subjects.shrink_to_fit();
        self.manners.shrink_to_fit();
        self.settings.shrink_to_fit();
        self.links.shrink_to_fit();
        self.tokens.shrink_to_fit();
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
        self.era = self.era.start.min(turn.said.0)..self.era.end.max(turn.said.0);

        self.count(turn, 1);

        let spans = chunk_spans(turn.text, WINDOW, OVERLAP);
        let has_thread = turn.thread.is_some() || spans.len() > 1;
        let thread = if has_thread { self.threads.open(turn.thread) } else { NONE };
        let setting = Setting { speaker, thread };
        for (chunk, span) in (0..).zip(spans) {
            let (id, first_token) = (self.vacant.pop(), self.tokens.len());
            let id = id.unwrap_or(self.passages.len() as u32);
            let name = speakers::searchable(turn.speaker);
            let name_length = self.postings.add(id, name, |term, is_new| {
                is_new.then(|| self.vocabulary.add(term));
            });
            let Cues { mut marks, mentions } = self.add_text(id, &turn.text[span.clone()], turn);
            marks.add(Marks::STANDS_ALONE, turn.thread.is_none());
            marks.add(Marks::CONTINUES, chunk > 0);
            let tokens = self.tokens.len() - first_token;
            let (length, lacking) =
                (narrow(tokens + name_length as usize), Passage::lacking(tokens, marks));
            *heap::reach(&mut self.passages, id as usize, Passage::VACANT) =
                Passage { slot: slot as u32, length, marks, lacking };
            *heap::reach(&mut self.times, id as usize, f64::NAN) = turn.said.0;
            *heap::reach(&mut self.mentions, id as usize, mentions) = mentions;
            if self.setting(id) != setting {
                *heap::reach(&mut self.settings, id as usize, Setting::BARE) = setting;
            }
            *heap::reach(&mut self.details, id as usize, Detail::default()) = Detail {
                serial: turn.said.1,
                text_hash,
                chunk,
                start: span.start as u32,
                first_token: first_token as u32,
                bytes: narrow(span.len()),
                tokens: narrow(tokens),
            };
            if chunk == 0 {
                *heap::reach(&mut self.first_passages, slot, NONE) = id;
            }
            self.passage_corpus.resize(0, length.into());
            self.link(id);
        }
        self.threads.close_if_empty(thread, turn.thread);
    }

    fn add_text(&mut self, id: u32, text: &str, turn: Turn<'_>) -> Cues {
        heap::make_room(&mut self.tokens, text.len());
        let (mut sum, mut sentences) = (Sum::default(), Sentences::default());
        let cues = Cues::read(text, |sentence| {
            let words = &text[sentence.span.clone()];
            self.postings.add(id, words, |term, is_new| {
                self.tokens.push(Token::new(term, &sentence));
                is_new.then(|| self.vocabulary.add(term));
            });
            if self.by_meaning {
                let reading = Reading::of(words);
                sum.add(&reading.sum);
                sentences.add(&reading);
            }
        });
        if self.by_meaning {
            let (sense, subject) = sum.parts();
            *heap::reach(&mut self.senses, id as usize, Sense::ZERO) = sense;
            *heap::reach(&mut self.subjects, id as usize, Subject::ZERO) = subject;
            *heap::reach(&mut self.manners, id as usize, Manner::default()) =
                sentences.manner(turn);
        }
        cues
    }

    fn count(&mut self, turn: Turn<'_>, change: isize) {
        let is_assistant = turn.role == "assistant";
        let is_named = turn.thread.is_some() && !speakers::searchable(turn.speaker).is_empty();
        if is_assistant || is_named {
            let turns = &mut self.turns[usize::from(is_assistant)];
            *turns = turns.wrapping_add_signed(change);
        }
        self.entries = self.entries.wrapping_add_signed(change);
    }

    /// Whether the bank is mostly people with names who talk to each other, not to an assistant.
    pub fn is_between_people(&self) -> bool {
        let [named, assistant] = self.turns;
        2 * named > self.entries && 5 * assistant < named && self.speakers.are_several()
    }

    /// Takes `NONE` too.
    #[inline(always)]
    pub(super) fn manner(&self, id: u32) -> Manner {
        self.manners.get(id as usize).copied().unwrap_or_default()
    }

    fn remove(&mut self, slot: usize, turn: Turn<'_>) {
        let thread = self.setting(self.first_passages[slot]).thread;
        self.speakers.remove(turn.speaker, self.postings.language);
        self.count(turn, -1);
        for id in self.passages_of(slot).collect::<Vec<_>>() {
            let (passage, detail) = (self.passages[id as usize], self.details[id as usize]);
            for text in [speakers::searchable(turn.speaker), &turn.text[detail.span()]] {
                self.postings.remove(id, text, |term| self.vocabulary.remove(term));
            }
            self.unlink(id);
            self.threads.close_if_empty(thread, turn.thread);
            self.passage_corpus.resize(passage.length.into(), 0);
            self.stale_tokens += usize::from(detail.tokens);
            self.passages[id as usize] = Passage::VACANT;
            self.details[id as usize] = Detail::default();
            self.times[id as usize] = f64::NAN;
            self.vacant.push(id);
        }
        self.first_passages[slot] = NONE;
        if self.stale_tokens > self.tokens.len() / 4 + self.passages.len() {
            self.drop_stale_tokens();
        }
    }

    fn drop_stale_tokens(&mut self) {
        let mut kept = Vec::with_capacity(self.tokens.len() - self.stale_tokens);
        for detail in &mut self.details {
            let range = detail.token_range();
            detail.first_token = kept.len() as u32;
            kept.extend_from_slice(&self.tokens[range]);
        }
        (self.tokens, self.stale_tokens) = (kept, 0);
    }

    pub(super) fn tokens_of(&self, id: u32) -> &[Token] {
        &self.tokens[self.details[id as usize].token_range()]
    }

    #[inline(always)]
    pub(super) fn setting(&self, id: u32) -> Setting {
        self.settings.get(id as usize).copied().unwrap_or(Setting::BARE)
    }

    pub(super) fn said(&self, id: u32) -> Said {
        (self.times[id as usize], self.details[id as usize].serial)
    }

    /// A passage's number among its entry's chunks.
    #[inline]
    pub(super) fn chunk_of(&self, id: u32) -> u32 {
        let continues = self.passages[id as usize].marks.has(Marks::CONTINUES);
        if continues { self.details[id as usize].chunk } else { 0 }
    }

    /// The chunks of an entry. Nothing comes between them in their thread.
    pub(super) fn passages_of(&self, slot: usize) -> impl Iterator<Item = u32> {
        let is_its = move |id: &u32| {
            self.passages.get(*id as usize).is_some_and(|passage| passage.slot == slot as u32)
        };
        successors(Some(self.first_passages[slot]), |&id| Some(self.link_of(id).next))
            .take_while(is_its)
    }

    pub fn bytes(&self) -> usize {
        self.postings.bytes()
            + self.vocabulary.bytes()
            + heap::of_vec(&self.passages)
            + heap::of_vec(&self.details)
            + heap::of_vec(&self.links)
            + heap::of_vec(&self.times)
            + heap::of_vec(&self.mentions)
            + heap::of_vec(&self.senses)
            + heap::of_vec(&self.subjects)
            + heap::of_vec(&self.manners)
            + heap::of_vec(&self.settings)
            + heap::of_vec(&self.first_passages)
            + heap::of_vec(&self.tokens)
            + heap::of_vec(&self.vacant)
            + self.threads.bytes()
            + self.speakers.bytes()
    }
}
