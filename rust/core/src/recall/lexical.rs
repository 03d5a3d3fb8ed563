//! BM25 of a query against each passage, each window of five passages, and each thread.
//!
//! Only passages are indexed. A term's counts in windows and threads are summed from its
//! postings, so a new turn changes no posting but its own.

use super::index::RecallIndex;
use super::threads::NONE;
use crate::bm25::{Corpus, Posting};
use crate::validity::Gate;

/// BM25 over one kind of document, summed term by term.
pub struct Scores {
    corpus: Corpus,
    /// By document.
    pub values: Vec<f64>,
    /// The documents whose value is above zero.
    pub matched: Vec<u32>,
    counts: Vec<u32>,
    holders: Vec<u32>,
}

impl Scores {
    fn new(corpus: Corpus, documents: usize) -> Self {
        let (values, counts) = (vec![0.0; documents], vec![0; documents]);
        Self { corpus, values, matched: Vec::new(), counts, holders: Vec::new() }
    }

    /// Notes that the document holds the current term `count` more times.
    #[inline]
    fn count(&mut self, document: u32, count: u16) {
        let total = &mut self.counts[document as usize];
        if *total == 0 {
            self.holders.push(document);
        }
        *total += u32::from(count);
    }

    fn finish_term(&mut self, length: impl Fn(usize) -> u32) {
        let score = self.corpus.term_scorer(self.holders.len());
        for document in self.holders.drain(..) {
            let at = document as usize;
            if self.values[at] == 0.0 {
                self.matched.push(document);
            }
            self.values[at] += score(std::mem::take(&mut self.counts[at]), length(at));
        }
    }
}

pub struct Lexical {
    pub passages: Scores,
    pub windows: Scores,
    pub threads: Scores,
}

impl Lexical {
    /// Entries that are not valid lend no match, not even to their neighbours.
    pub fn new(index: &RecallIndex, terms: &[String], gate: &Gate<'_>) -> Self {
        let mut passages = Scores::new(index.passage_corpus, index.passages.len());
        let mut windows = Scores::new(index.window_corpus, index.passages.len());
        let mut threads = Scores::new(index.threads.corpus, index.threads.all.len());
        for term in terms {
            for &Posting { document, count } in index.postings.holders(term) {
                let passage = &index.passages[document as usize];
                if !gate.passes(passage.slot as usize) {
                    continue;
                }
                passages.count(document, count);
                threads.count(passage.thread, count);
                for centre in index.window(document).into_iter().filter(|&id| id != NONE) {
                    windows.count(centre, count);
                }
            }
            passages.finish_term(|id| index.passages[id].length);
            windows.finish_term(|id| index.passages[id].window_length);
            threads.finish_term(|id| index.threads.all[id].length);
        }
        Self { passages, windows, threads }
    }
}
