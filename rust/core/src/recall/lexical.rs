//! BM25 of a query against each passage, each window of five passages, and each thread.
//!
//! Only passages are indexed. A term's counts in windows and threads are summed from its
//! postings, so a new turn changes no posting but its own.

use super::index::RecallIndex;
use super::query::{Query, TRACKED_TERMS, Term, TermBits};
use super::threads::NONE;
use crate::bm25::Posting;
use crate::validity::Gate;

/// A valid passage that may be a hit.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub passage: u32,
    pub slot: u32,
    pub text: f32,
    pub window: f32,
    /// The rarity of the terms that it holds only in a longer or shorter form.
    pub related: f32,
    pub terms: TermBits,
    /// Working space for one term at a time.
    tally: u32,
}

const BLANK: Candidate = Candidate {
    passage: NONE,
    slot: NONE,
    text: 0.0,
    window: 0.0,
    related: 0.0,
    terms: 0,
    tally: 0,
};

pub struct Lexical<'a> {
    index: &'a RecallIndex,
    gate: &'a Gate<'a>,
    /// The first is blank, and stands for every passage that is no candidate.
    candidates: Vec<Candidate>,
    /// By passage, its place among the candidates.
    places: Vec<u32>,
    /// The BM25 of each thread.
    pub threads: Vec<f32>,
    thread_tallies: Vec<u32>,
}

impl<'a> Lexical<'a> {
    /// Entries that are not valid lend no match, not even to their neighbours.
    pub fn new(index: &'a RecallIndex, query: &Query<'_>, gate: &'a Gate<'a>) -> Self {
        let postings: usize = query.terms.iter().map(|term| term.holders.len()).sum();
        let mut candidates = Vec::with_capacity(index.passages.len().min(3 * postings) + 1);
        candidates.push(BLANK);
        let mut lexical = Self {
            index,
            gate,
            candidates,
            places: vec![0; index.passages.len()],
            threads: vec![0.0; index.threads.all.len()],
            thread_tallies: vec![0; index.threads.all.len()],
        };
        for (at, term) in query.terms.iter().enumerate() {
            let in_threads =
                lexical.score_passages(term, if at < TRACKED_TERMS { 1 << at } else { 0 });
            lexical.score_windows(&in_threads);
            lexical.score_threads(&in_threads);
        }
        lexical
    }

    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates[1..]
    }

    /// What a passage matched. It is blank for `NONE` and for a passage that is no candidate.
    #[inline]
    pub fn of(&self, passage: u32) -> &Candidate {
        &self.candidates[self.places.get(passage as usize).map_or(0, |&place| place as usize)]
    }

    /// Makes a passage a candidate, if it is valid. Returns its place, or else 0.
    #[inline(always)]
    pub fn enter(&mut self, passage: u32) -> usize {
        let place = &mut self.places[passage as usize];
        if *place == 0 {
            let slot = self.index.passages[passage as usize].slot;
            if self.gate.passes(slot as usize) {
                *place = self.candidates.len() as u32;
                self.candidates.push(Candidate { passage, slot, ..BLANK });
            }
        }
        *place as usize
    }

    /// Returns the postings that lend a match to their surroundings. A speaker's name does not:
    /// it is all over their conversations.
    fn score_passages(&mut self, term: &Term<'_>, bit: TermBits) -> Vec<Posting> {
        let score = self.index.passage_corpus.term_scorer(term.holders.len());
        let mut in_threads = Vec::new();
        for &posting in term.holders.iter() {
            if let place @ 1.. = self.enter(posting.document) {
                let passage = &self.index.passages[posting.document as usize];
                let candidate = &mut self.candidates[place];
                candidate.text += score(posting.count.into(), passage.length.into()) as f32;
                candidate.terms |= bit;
                if passage.thread != NONE && !term.is_name {
                    in_threads.push(posting);
                }
            }
        }
        in_threads
    }

    fn score_windows(&mut self, postings: &[Posting]) {
        let (index, mut holders) = (self.index, Vec::with_capacity(5 * postings.len()));
        for &Posting { document, count } in postings {
            for &centre in &index.window(document) {
                if centre != NONE
                    && let place @ 1.. = self.enter(centre)
                {
                    let tally = &mut self.candidates[place].tally;
                    if *tally == 0 {
                        holders.push(place as u32);
                    }
                    *tally += u32::from(count);
                }
            }
        }
        let score = index.window_corpus.term_scorer(holders.len());
        for place in holders {
            let candidate = &mut self.candidates[place as usize];
            let length = index.passages[candidate.passage as usize].window_length;
            candidate.window += score(std::mem::take(&mut candidate.tally), length.into()) as f32;
        }
    }

    fn score_threads(&mut self, postings: &[Posting]) {
        let mut holders = Vec::new();
        for &Posting { document, count } in postings {
            let thread = self.index.passages[document as usize].thread as usize;
            if self.thread_tallies[thread] == 0 {
                holders.push(thread);
            }
            self.thread_tallies[thread] += u32::from(count);
        }
        let score = self.index.threads.corpus.term_scorer(holders.len());
        for thread in holders {
            let count = std::mem::take(&mut self.thread_tallies[thread]);
            self.threads[thread] += score(count, self.index.threads.all[thread].length) as f32;
        }
    }

    /// Credits candidates for related forms. These add no candidate, as "port" begins "portrait".
    pub fn score_relatives(&mut self, query: &Query<'_>) {
        let index = self.index;
        for (at, term) in query.terms.iter().enumerate().take(TRACKED_TERMS) {
            let relatives = index.vocabulary.relatives(&term.word.forms[0]).into_iter();
            let lists =
                relatives.filter(|_| !term.is_name).map(|form| index.postings.holders(form));
            let lists: Vec<_> = lists.collect();
            let holders = term.holders.len() + lists.iter().map(|list| list.len()).sum::<usize>();
            let (bit, rarity) = (1 << at, index.passage_corpus.rarity(holders) as f32);
            for posting in lists.into_iter().flatten() {
                let place = self.places[posting.document as usize] as usize;
                let candidate = &mut self.candidates[place];
                if place != 0 && (candidate.terms | candidate.tally) & bit == 0 {
                    candidate.tally |= bit;
                    candidate.related += rarity;
                }
            }
        }
    }
}
