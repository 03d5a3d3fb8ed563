//! Ranks records by how alike their words are to some texts.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::{Mirror, Search};
use crate::postings::Postings;
use crate::text::sentence_spans;
use crate::topk::Scored;

/// A longer text is a document, which is like anything in one of its sentences.
const MOST_BYTES: usize = 1 << 16;

/// A query for like texts.
#[derive(Debug, Deserialize)]
pub struct Similar {
    /// Finds the candidates.
    search: Search,
    /// A candidate scores by the one of these that is most like it, or like one of its sentences.
    texts: Vec<String>,
    /// Terms that say nothing of a topic.
    ignored: HashSet<String>,
}

/// Distinct terms in order, each with the square of its weight.
type Weighted = Vec<(String, f64)>;

fn weighted(postings: &Postings, text: &str, query: &Similar, records: usize) -> Weighted {
    let terms =
        postings.language.terms(text).into_iter().filter(|term| !query.ignored.contains(term));
    let weigh = |term: String| {
        // Adding one leaves some weight to a term that both records of a new bank hold.
        let weight = (records as f64 / postings.holders(&term).len().max(1) as f64).ln_1p();
        (term, weight * weight)
    };
    terms.map(weigh).collect()
}

fn length(terms: &Weighted) -> f64 {
    terms.iter().map(|(_, square)| square).sum::<f64>().sqrt()
}

/// The texts of a query, by their terms.
#[derive(Default)]
struct Texts {
    holders: HashMap<String, Vec<usize>>,
    lengths: Vec<f64>,
}

impl Texts {
    fn add(&mut self, terms: Weighted) {
        self.lengths.push(length(&terms));
        for (term, _) in terms {
            self.holders.entry(term).or_default().push(self.lengths.len() - 1);
        }
    }

    fn best_cosine(&self, theirs: &Weighted) -> f64 {
        let (mut shared, their_length) = (vec![0.0; self.lengths.len()], length(theirs));
        for (term, square) in theirs {
            self.holders.get(term).into_iter().flatten().for_each(|&text| shared[text] += square);
        }
        let cosine = |(sum, ours): (f64, &f64)| sum / (ours * their_length).max(f64::MIN_POSITIVE);
        shared.into_iter().zip(&self.lengths).map(cosine).fold(0.0, f64::max)
    }
}

impl Mirror {
    /// The candidates, in the order of the search, scored by the cosine of sets of terms that are
    /// weighted by ln(1 + records / holders).
    pub fn similar(&mut self, query: &Similar, now: f64) -> Vec<Scored<'_>> {
        let found = self.search(&query.search, now);
        let found: Vec<_> = found.iter().map(|hit| (hit.key.to_owned(), hit.time)).collect();
        let name = (query.search.source.clone(), query.search.language);
        let Some(index) = self.keyword_indexes.get(&name) else { return Vec::new() };
        let records = &self.records;
        let weigh = |text: &str| weighted(&index.postings, text, query, records.len());
        let mut ours = Texts::default();
        query.texts.iter().for_each(|text| ours.add(weigh(text)));
        let score = |(key, time): (String, f64)| {
            let record = records.get(records.slot_of(&key)?)?;
            let text = record.row().text(&name.0).filter(|text| text.len() <= MOST_BYTES)?;
            let parts = sentence_spans(text).into_iter().map(|span| &text[span]).chain([text]);
            let score = parts.map(|part| ours.best_cosine(&weigh(part))).fold(0.0, f64::max);
            Some(Scored { score, time, key: record.key(), row: record.row() })
        };
        found.into_iter().filter_map(score).collect()
    }
}
