//! The BM25 formula, and keyword search by it.

use serde::{Deserialize, Serialize};

use crate::heap;
use crate::postings::{PAGE, Posting, Postings};
use crate::text::Language;

const K1: f64 = 1.2;
const B: f64 = 0.75;

/// The statistics of one set of documents. Those without terms are no part of it.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Corpus {
    documents: usize,
    terms: u64,
}

impl Corpus {
    /// Notes that a document's length changed. An absent document has length 0.
    pub fn resize(&mut self, old: u32, new: u32) {
        self.documents = self.documents + usize::from(new > 0) - usize::from(old > 0);
        self.terms = self.terms + u64::from(new) - u64::from(old);
    }

    /// The inverse document frequency of a term that `holders` documents hold.
    pub fn rarity(self, holders: usize) -> f64 {
        let (all, holders) = (self.documents as f64, holders.min(self.documents) as f64);
        ((all - holders + 0.5) / (holders + 0.5)).ln_1p()
    }

    /// No document gets this much for a term that `holders` documents hold.
    fn ceiling(self, holders: usize) -> f64 {
        (K1 + 1.0) * self.rarity(holders)
    }

    /// Returns f(count, length): the score of a term that `holders` documents hold, in a
    /// document of that length that holds it that often.
    pub fn term_scorer(self, holders: usize) -> impl Fn(u32, u32) -> f64 {
        let top = self.ceiling(holders);
        let per_term = K1 * B * self.documents as f64 / self.terms as f64;
        move |count, length| {
            let count = f64::from(count);
            top * count / (count + K1 * (1.0 - B) + per_term * f64::from(length))
        }
    }
}

/// BM25 over one text for each document.
pub struct KeywordIndex {
    pub postings: Postings,
    lengths: Vec<u32>,
    corpus: Corpus,
}

impl KeywordIndex {
    /// An empty index.
    pub fn new(language: Language) -> Self {
        let (postings, corpus) = (Postings::new(language), Corpus::default());
        Self { postings, lengths: Vec::new(), corpus }
    }

    /// Replaces a document's text. An absent document has an empty one.
    pub fn replace(&mut self, document: usize, old: &str, new: &str) {
        if old == new {
            return;
        }
        self.postings.remove(document as u32, old, |_| ());
        let length = self.postings.add(document as u32, new, |_, _| ());
        let known = heap::reach(&mut self.lengths, document, 0);
        self.corpus.resize(std::mem::replace(known, length), length);
    }

    /// Offers each document that holds a term of the query and may reach the floor, with its
    /// score. `offer` returns the new floor.
    pub fn search(&self, query: &str, mut offer: impl FnMut(usize, f64) -> f64) {
        let terms = self.postings.language.terms(query);
        let lists = terms.iter().map(|term| self.postings.holders(term));
        let mut lists: Vec<_> = lists.map(|l| (l.len(), l, l.runs().peekable())).collect();
        // Rare terms come first, since their documents raise the floor most.
        lists.sort_by_key(|&(holders, ..)| holders);
        // The sums of one page at a time stay in the processor's cache.
        let mut sums = vec![0.0; self.lengths.len().min(PAGE as usize)];
        let (mut floor, mut postings) = (f64::MIN_POSITIVE, Vec::with_capacity(sums.len()));
        let best: f64 = lists.iter().map(|&(holders, ..)| self.corpus.ceiling(holders)).sum();
        while let Some(page) = lists.iter_mut().filter_map(|list| Some(list.2.peek()?.page)).max() {
            let lengths = &self.lengths[usize::from(page) * PAGE as usize..];
            let place = |document: u32| (document % PAGE) as usize;
            // The most that this term and the later ones can give, with room for rounding.
            let mut remaining = best * (1.0 + 1e-9);
            for (holders, list, runs) in &mut lists {
                let adds_documents = remaining >= floor;
                remaining -= self.corpus.ceiling(*holders);
                let Some(run) = runs.next_if(|run| run.page == page) else { continue };
                let (known, score) = (postings.len(), self.corpus.term_scorer(*holders));
                list.append_run(run, &mut postings);
                for &Posting { document, count } in &postings[known..] {
                    let sum = &mut sums[place(document)];
                    if adds_documents || *sum > 0.0 {
                        *sum += score(count, lengths[place(document)]);
                    }
                }
                if !adds_documents {
                    postings.truncate(known);
                }
            }
            for Posting { document, .. } in postings.drain(..) {
                let score = std::mem::take(&mut sums[place(document)]);
                if score >= floor {
                    floor = floor.max(offer(document as usize, score));
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.postings.bytes() + heap::of_vec(&self.lengths)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floor_loses_no_document_that_reaches_it() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut text = |words: usize| -> String {
            (0..words).map(|_| format!("w{} ", (random.f64() * 6.0).exp() as u32)).collect()
        };
        let mut index = KeywordIndex::new(Language::ENGLISH);
        (0..20_000).for_each(|document| index.replace(document, "", &text(1 + document % 9)));
        for query in (0..40).map(|_| text(4)) {
            let found = |floor: f64| {
                let mut found = Vec::new();
                index.search(&query, |document, score| {
                    found.push((score, document));
                    floor
                });
                found.sort_by(|a, b| b.partial_cmp(a).unwrap());
                found
            };
            let all = found(0.0);
            assert_eq!(found(all[9].0)[..10], all[..10], "{query}");
        }
    }

    #[test]
    fn known_scores_hold_after_edits() {
        let mut index = KeywordIndex::new(Language::ENGLISH);
        index.replace(2, "", "python guide");
        index.replace(3, "", "redis redis");
        index.replace(1, "", "redis tutorial");
        index.replace(0, "", "redis cache redis");
        index.replace(1, "redis tutorial", "redis cluster setup guide");
        index.replace(3, "redis redis", "the");
        let mut scores = [0.0; 4];
        index.search("redis", |document, score| std::mem::replace(&mut scores[document], score));
        for (score, expected) in scores.iter().zip([0.646255, 0.413603, 0.0, 0.0]) {
            assert!((score - expected).abs() < 1e-6, "{score} is not {expected}");
        }
    }
}
