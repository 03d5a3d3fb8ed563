//! BM25 of a query against each passage, each window of five passages, and each thread.
//!
//! Only passages are indexed. A term's counts in windows and threads are summed from its
//! postings, so a new turn changes no posting but its own.

use fixedbitset::FixedBitSet;

use super::index::RecallIndex;
use super::query::{Query, TRACKED_TERMS, Term, TermBits, each_bit};
use super::threads::NONE;
use crate::postings::Posting;
use crate::validity::Gate;

pub struct Lexical<'a> {
    index: &'a RecallIndex,
    gate: &'a Gate<'a>,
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

/// Counts of one term, by window or by thread.
struct Tally {
    counts: Vec<u32>,
    /// Where the counts are not zero, as far as `found`.
    holders: Vec<u32>,
    found: usize,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { counts: vec![0; size], holders: Vec::new(), found: 0 }
    }

    /// Prepares for at most this many calls of `add`.
    fn begin(&mut self, most: usize) {
        self.holders.resize(most.min(self.counts.len() + 1), 0);
        self.found = 0;
    }

    /// It has no branch on the count, which could not be predicted.
    #[inline(always)]
    fn add(&mut self, at: u32, count: u32) {
        self.holders[self.found] = at;
        self.found += usize::from(self.counts[at as usize] == 0);
        self.counts[at as usize] += count;
    }

    /// The holders that are kept, with their counts. The tally is left empty.
    fn take(&mut self, keep: impl Fn(u32) -> bool) -> impl ExactSizeIterator<Item = (usize, u32)> {
        self.holders.truncate(self.found);
        self.holders.retain(|&at| {
            keep(at) || {
                self.counts[at as usize] = 0;
                false
            }
        });
        self.holders.iter().map(|&at| (at as usize, std::mem::take(&mut self.counts[at as usize])))
    }
}

impl<'a> Lexical<'a> {
    /// Entries that are not valid lend no match, not even to their neighbours.
    pub fn new(index: &'a RecallIndex, query: &Query<'_>, gate: &'a Gate<'a>) -> Self {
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
            let in_threads = lexical.score_passages(term);
            lexical.score_windows(&in_threads, &mut by_window);
            lexical.score_threads(&in_threads, &mut by_thread);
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

    #[inline(always)]
    fn is_valid(&self, id: u32) -> bool {
        self.gate.passes(self.index.passages[id as usize].slot as usize)
    }

    /// Makes a passage a candidate, if it is valid.
    pub fn enter(&mut self, id: u32) {
        if self.is_valid(id) {
            self.candidates.insert(id as usize);
        }
    }

    /// Returns the postings that lend a match to their surroundings. A speaker's name does not:
    /// it is all over their conversations.
    fn score_passages(&mut self, term: &Term<'_>) -> Vec<Posting> {
        let score = self.index.passage_corpus.term_scorer(term.holders.len());
        let lends = !term.is_name && !self.threads.is_empty();
        let mut in_threads = Vec::with_capacity(if lends { term.holders.len() } else { 0 });
        let mut held = FixedBitSet::with_capacity(self.texts.len());
        // In a loop of their own, the reads from memory overlap.
        let of = |posting: &Posting| self.index.passages[posting.document as usize];
        let passages: Vec<_> = term.holders.iter().map(of).collect();
        for (&posting, passage) in term.holders.iter().zip(passages) {
            if self.gate.passes(passage.slot as usize) {
                let id = posting.document;
                self.texts[id as usize] += score(posting.count, passage.length.into()) as f32;
                held.insert(id as usize);
                if lends && self.index.setting(id).thread != NONE {
                    in_threads.push(posting);
                }
            }
        }
        self.candidates.union_with(&held);
        if self.held.len() < TRACKED_TERMS {
            self.held.push(held);
        }
        in_threads
    }

    fn score_windows(&mut self, postings: &[Posting], tally: &mut Tally) {
        let index = self.index;
        tally.begin(5 * postings.len());
        let windows: Vec<_> =
            postings.iter().map(|posting| index.window(posting.document)).collect();
        for (posting, window) in postings.iter().zip(&windows) {
            for &centre in window {
                if centre != NONE {
                    tally.add(centre, posting.count);
                }
            }
        }
        let gate = self.gate;
        let holders = tally.take(|id| gate.passes(index.passages[id as usize].slot as usize));
        let score = index.window_corpus.term_scorer(holders.len());
        for (id, count) in holders {
            self.windows[id] += score(count, index.links[id].window_length.into()) as f32;
            self.candidates.insert(id);
        }
    }

    fn score_threads(&mut self, postings: &[Posting], tally: &mut Tally) {
        tally.begin(postings.len());
        for &Posting { document, count } in postings {
            tally.add(self.index.setting(document).thread, count);
        }
        let holders = tally.take(|_| true);
        let score = self.index.threads.corpus.term_scorer(holders.len());
        for (thread, count) in holders {
            self.threads[thread] += score(count, self.index.threads.all[thread].length) as f32;
        }
    }

    /// Credits candidates for related forms. These add no candidate, as "port" begins "portrait".
    pub fn score_relatives(&mut self, query: &Query<'_>) {
        let index = self.index;
        let tracked = query.terms.iter().enumerate().take(TRACKED_TERMS);
        for (at, term) in tracked.filter(|(_, term)| !term.is_name) {
            let (mut holders, mut set) = (term.holders.len(), FixedBitSet::new());
            for form in index.vocabulary.relatives(&term.word.forms[0]) {
                index.postings.holders(form).iter().for_each(|posting| {
                    holders += 1;
                    set.grow(self.texts.len());
                    set.insert(posting.document as usize);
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
