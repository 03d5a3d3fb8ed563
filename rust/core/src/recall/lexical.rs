//! BM25 of a query against each passage, each window of five passages, and each thread.
//!
//! Only passages are indexed. A term's counts in windows and threads are summed from its
//! postings, so a new turn changes no posting but its own.

use fixedbitset::FixedBitSet;

use super::index::RecallIndex;
use super::query::{Query, TRACKED_TERMS, TermBits, each_bit};
use super::tally::Tally;
use super::threads::NONE;
use crate::postings::Posting;
use crate::validity::Gate;

pub struct Lexical<'a> {
    index: &'a RecallIndex,
    gate: Gate<'a>,
    /// The valid passages that may be hits.
    pub candidates: FixedBitSet,
    /// The BM25 of each passage, of its window as far as there are threads, and of each thread.
    pub texts: Vec<f32>,
    pub windows: Vec<f32>,
    pub threads: Vec<f32>,
    /// For each tracked term that the bank has, the candidates that hold it.
    held: Vec<FixedBitSet>,
    /// Terms' rarities, with the candidates that hold them only in a longer or shorter form.
    related: Vec<(f32, FixedBitSet)>,
    any_related: FixedBitSet,
}

/// Passages are fetched this many at a time, in a loop of their own where the reads overlap.
const BATCH: usize = 256;

impl<'a> Lexical<'a> {
    /// Entries that are not valid lend no match, not even to their neighbours.
    pub fn new(index: &'a RecallIndex, query: &Query<'_>, gate: Gate<'a>) -> Self {
        let mut lexical = Self {
            index,
            gate,
            candidates: FixedBitSet::with_capacity(index.passages.len()),
            texts: vec![0.0; index.passages.len()],
            windows: vec![0.0; index.links.len()],
            threads: vec![0.0; index.threads.all.len()],
            held: Vec::new(),
            related: Vec::new(),
            any_related: FixedBitSet::new(),
        };
        let mut by_window = Tally::new(lexical.windows.len());
        let mut by_thread = Tally::new(lexical.threads.len());
        for term in query.terms.iter().filter(|term| !term.holders.is_empty()) {
            let held = lexical.score_passages(&term.holders);
            // A speaker's name lends no match to its surroundings: it is all over their chats.
            if !term.is_name && !lexical.threads.is_empty() {
                let lends = |one: &&Posting| {
                    held.contains(one.document as usize)
                        && index.setting(one.document).thread != NONE
                };
                let linked =
                    term.holders.partition_point(|one| (one.document as usize) < index.links.len());
                let mut lenders = Vec::with_capacity(linked);
                lenders.extend(term.holders[..linked].iter().filter(lends));
                lexical.score_windows(&lenders, &mut by_window);
                lexical.score_threads(&lenders, &mut by_thread);
            }
            lexical.candidates.union_with(&held);
            if lexical.held.len() < TRACKED_TERMS {
                lexical.held.push(held);
            }
        }
        lexical
    }

    /// The tracked terms that a passage holds; none for `NONE` and for one that is not valid.
    #[inline]
    pub fn terms(&self, id: u32) -> TermBits {
        self.terms_among(id, ((1u64 << self.held.len()) - 1) as TermBits)
    }

    /// Which of these terms, all of which the bank has, a passage holds.
    #[inline]
    pub fn terms_among(&self, id: u32, terms: TermBits) -> TermBits {
        each_bit(terms).map(|at| TermBits::from(self.held[at].contains(id as usize)) << at).sum()
    }

    /// The rarity of the terms that a passage holds only in a longer or shorter form.
    #[inline(always)]
    pub fn related(&self, id: u32) -> Option<f32> {
        let holds = |set: &FixedBitSet| set.contains(id as usize);
        let rarities = self.related.iter().filter(|(_, set)| holds(set)).map(|(rarity, _)| rarity);
        holds(&self.any_related).then(|| rarities.sum())
    }

    /// Makes a passage a candidate, if it is valid.
    #[inline]
    pub fn enter(&mut self, id: u32) {
        if self.gate.passes(self.index.passages[id as usize].slot as usize) {
            self.candidates.insert(id as usize);
        }
    }

    /// Returns the valid passages that hold the term.
    // Here and below: inlined into one large function, these loops would run out of registers.
    #[inline(never)]
    fn score_passages(&mut self, postings: &[Posting]) -> FixedBitSet {
        let score = self.index.passage_corpus.term_scorer(postings.len());
        let (passages, gate) = (self.index.passages.as_slice(), self.gate);
        let texts = self.texts.as_mut_slice();
        let (mut held, mut found) = (FixedBitSet::with_capacity(texts.len()), Vec::new());
        for batch in postings.chunks(BATCH) {
            found.clear();
            found.extend(batch.iter().map(|posting| passages[posting.document as usize]));
            for (posting, passage) in batch.iter().zip(&found) {
                if gate.passes(passage.slot as usize) {
                    let id = posting.document as usize;
                    texts[id] += score(posting.count, passage.length.into()) as f32;
                    held.insert(id);
                }
            }
        }
        held
    }

    #[inline(never)]
    fn score_windows(&mut self, postings: &[Posting], tally: &mut Tally) {
        let (index, gate) = (self.index, self.gate);
        let windows: Vec<_> = postings.iter().map(|one| index.window(one.document)).collect();
        let counts = windows.iter().zip(postings).map(|(window, one)| (*window, one.count));
        let passages = index.passages.as_slice();
        let holders = tally.sum(counts, |id| gate.passes(passages[id].slot as usize));
        let score = index.window_corpus.term_scorer(holders.len());
        let (scores, links) = (self.windows.as_mut_slice(), index.links.as_slice());
        for (id, count) in holders {
            scores[id] += score(count, links[id].window_length.into()) as f32;
            self.candidates.insert(id);
        }
    }

    #[inline(never)]
    fn score_threads(&mut self, postings: &[Posting], tally: &mut Tally) {
        let index = self.index;
        let counts = postings.iter().map(|one| ([index.setting(one.document).thread], one.count));
        let holders = tally.sum(counts, |_| true);
        let score = index.threads.corpus.term_scorer(holders.len());
        for (thread, count) in holders {
            self.threads[thread] += score(count, index.threads.all[thread].length) as f32;
        }
    }

    /// Credits candidates for related forms. These add no candidate, as "port" begins "portrait".
    pub fn score_relatives(&mut self, query: &Query<'_>) {
        let index = self.index;
        let tracked = query.terms.iter().enumerate().take(TRACKED_TERMS);
        for (at, term) in tracked.filter(|(_, term)| !term.is_name) {
            let (mut holders, mut set) = (term.holders.len(), FixedBitSet::new());
            for form in index.vocabulary.relatives(&term.word.forms[0]) {
                index.postings.holders(form).documents().for_each(|id| {
                    holders += 1;
                    set.grow(self.texts.len());
                    set.insert(id as usize);
                });
            }
            if holders > term.holders.len() {
                self.held.get(at).into_iter().for_each(|held| set.difference_with(held));
                self.any_related.union_with(&set);
                self.related.push((index.passage_corpus.rarity(holders) as f32, set));
            }
        }
    }
}
