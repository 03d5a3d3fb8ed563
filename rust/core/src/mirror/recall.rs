//! Runs the recall pipeline on a mirror.

use serde::Deserialize;

use super::rank::DecayField;
use super::{Mirror, Scope, View};
use crate::recall::{Hit, Prior, RecallIndex, TextCells, Weights};
use crate::text::Language;

/// A question to a bank.
#[derive(Debug, Deserialize)]
pub struct Recall {
    scope: Scope,
    cells: TextCells,
    language: Language,
    text: String,
    /// Gives the prior its age, importance and confidence.
    decay: DecayField,
    /// The confidence cell of the prior, which counts even where it does not bend decay.
    confidence: Option<(String, f64)>,
    weights: Weights,
    limit: usize,
}

impl Mirror {
    /// The best entries that match, each with its reasons.
    pub fn recall(&mut self, query: &Recall, now: f64) -> Vec<Hit<'_>> {
        let (columns, records) = (&mut self.columns, &self.records);
        let build = || {
            let turns =
                records.iter().filter_map(|(slot, r)| Some((slot, query.cells.read(r.row())?)));
            RecallIndex::build(query.language, turns.collect())
        };
        let name = (query.cells.clone(), query.language);
        let index = self.recall_indexes.entry(name).or_insert_with(build);

        let decay = columns.require_decay(records, &query.decay.columns);
        let (cell, initial) = query.confidence.as_ref().map_or(("", 0.0), |(c, i)| (c, *i));
        let confidences = columns.require(records, cell, super::columns::Reading::Float);
        let ids = query.scope.require(columns, records);
        let mut view = View::new(&query.scope, &ids, (columns, records), now);
        view.plan_scan(records.len());
        let prior = Prior {
            decay: decay.map(|id| columns.values(id)),
            curve: query.decay.curve,
            confidences: columns.values(confidences),
            initial_confidence: initial,
            now,
        };
        index.recall(&query.text, &view, &prior, &query.weights, query.limit)
    }
}
