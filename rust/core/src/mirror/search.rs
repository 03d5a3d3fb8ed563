//! Ranks the records in a scope by BM25.

use serde::Deserialize;

use super::{Mirror, Scope, View};
use crate::bm25::KeywordIndex;
use crate::text::Language;
use crate::topk::{Scored, TopK};

/// A keyword query.
#[derive(Debug, Deserialize)]
pub struct Search {
    /// Which records.
    pub scope: Scope,
    /// The cell that holds their text.
    pub source: String,
    /// The language of stems and stop words.
    pub language: Language,
    /// The words to look for.
    pub text: String,
    /// The most records.
    pub limit: usize,
}

impl Mirror {
    /// The best records that hold a term of the query.
    pub fn search(&mut self, query: &Search, now: f64) -> Vec<Scored<'_>> {
        self.follow_swaps();
        let build = || {
            let mut index = KeywordIndex::new(query.language);
            for (slot, record) in self.records.iter() {
                index.replace(slot, "", record.row().text(&query.source).unwrap_or(""));
            }
            index
        };
        let name = (query.source.clone(), query.language);
        let index = self.keyword_indexes.entry(name).or_insert_with(build);

        let ids = query.scope.require((&mut self.columns, &self.records), query.limit, now);
        let view = View::new(&query.scope, &ids, (&self.columns, &self.records));
        let mut best = TopK::new(query.limit, f64::MIN_POSITIVE);
        index.search(&query.text, |slot, score| {
            view.offer(&mut best, slot, || score);
            best.floor()
        });
        best.into_ranked()
    }
}
