//! The recall pipeline: scope, match, prior, page. docs/recall.md explains each signal.

mod cues;
mod dates;
mod dense;
mod index;
mod lexical;
mod page;
mod prior;
mod signals;
mod speakers;
mod threads;

use std::ops::Range;

use serde::Deserialize;

pub(crate) use self::dense::Meaning;
pub use self::index::{RecallIndex, TextCells};
use self::page::Page;
pub(crate) use self::prior::Prior;
use self::prior::PriorWeights;
use self::signals::{SignalWeights, Signals};
pub use self::speakers::searchable;
use crate::mirror::View;
use crate::topk::Scored;

/// How much each signal and each part of the prior counts.
#[derive(Debug, Deserialize)]
pub struct Weights {
    signals: SignalWeights,
    prior: PriorWeights,
}

/// An entry that was recalled.
#[derive(Debug)]
pub struct Hit<'a> {
    /// The entry, and the score that ranked it.
    pub record: Scored<'a>,
    /// The bytes of its text that matched best.
    pub span: Range<usize>,
    /// The share of each signal that has one. They add up to the score.
    pub shares: Vec<(&'static str, f64)>,
    /// The words of the query that the span holds.
    pub terms: Vec<String>,
}

impl RecallIndex {
    pub(crate) fn recall<'a>(
        &mut self,
        query: &str,
        meaning: Option<&Meaning<'_>>,
        view: &View<'a, '_>,
        prior: &Prior<'_>,
        weights: &Weights,
        limit: usize,
    ) -> Vec<Hit<'a>> {
        let terms = self.postings.terms(query);
        let words = self.words_of_terms(query);
        let signals = Signals::new(self, query, &terms, meaning, view);
        let (prior, signal_weights) = (prior.weighted(&weights.prior), weights.signals.in_order());
        let shares = |id: u32| {
            let values = signals.values(id);
            std::array::from_fn::<_, { signals::COUNT }, _>(|i| values[i] * signal_weights[i])
        };

        let mut page = Page::new(limit);
        for &id in signals.candidates() {
            let slot = self.passages[id as usize].slot as usize;
            let matched: f64 = shares(id).iter().sum();
            if prior.ceiling(slot, matched) >= page.floor() {
                let score = matched + prior.shares(slot, matched).iter().sum::<f64>();
                page.offer(score, &self.entries[slot], id, || view.matches(slot));
            }
        }

        let explain = |(score, id): (f64, u32)| {
            let passage = &self.passages[id as usize];
            let (slot, matched) = (passage.slot as usize, shares(id));
            let adjusted = prior::NAMES.into_iter().zip(prior.shares(slot, matched.iter().sum()));
            let shares = signals::NAMES.into_iter().zip(matched).chain(adjusted);
            let held = words.iter().filter(|(term, _)| self.postings.holds(id, term));
            Some(Hit {
                record: view.scored(slot, score)?,
                span: passage.start as usize..passage.end as usize,
                shares: shares.filter(|(_, share)| *share != 0.0).collect(),
                terms: held.map(|(_, word)| word.clone()).collect(),
            })
        };
        page.into_ranked().filter_map(explain).collect()
    }

    /// The query less each word that is a speaker's name, unless no other term would be left.
    pub(crate) fn without_speakers(&mut self, query: &str) -> String {
        let (mut kept, mut has_term) = (Vec::new(), false);
        for word in query.split_whitespace() {
            let terms = self.postings.terms(word);
            if terms.is_empty() || !terms.iter().all(|term| self.speakers.is_name(term)) {
                kept.push(word);
                has_term |= !terms.is_empty();
            }
        }
        if has_term { kept.join(" ") } else { query.into() }
    }

    /// Each term of the query with what to call it: the word as typed, rather than its stem.
    fn words_of_terms(&mut self, query: &str) -> Vec<(String, String)> {
        let mut seen = foldhash::HashSet::default();
        let mut words = Vec::new();
        for word in query.split_whitespace() {
            let terms = self.postings.terms(word);
            let typed = word.trim_matches(|c: char| "\"'“”‘’()[]{}<>.,;:!?".contains(c));
            let is_whole = terms.len() == 1;
            for term in terms.into_iter().filter(|term| seen.insert(term.clone())) {
                let shown = if is_whole { typed.to_lowercase() } else { term.clone() };
                words.push((term, shown));
            }
        }
        words
    }
}
