//! Runs the recall pipeline on a mirror.

use serde::Deserialize;

use super::columns::Reading;
use super::probe::Probe;
use super::rank::DecayField;
use super::{Mirror, Scope, View};
use crate::recall::{Hit, Meaning, Prior, RecallIndex, Request, Telling, TextCells, Weights};
use crate::text::Language;

/// With more records than this, a second thread pays for its start.
const MANY: usize = 200;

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
    #[serde(default)]
    telling: Telling,
    /// Whether records with the same text are each a hit.
    #[serde(default)]
    with_repeats: bool,
    /// The TZif file of the zone that days are counted in, or no bytes for UTC.
    #[serde(default, with = "serde_bytes")]
    zone: Vec<u8>,
    /// The embedded query, and whether the vectors are of the text in `cells`.
    meaning: Option<(Probe, bool)>,
}

/// A question whose words are about to be embedded.
#[derive(Debug, Deserialize)]
pub struct Topic {
    cells: TextCells,
    language: Language,
    text: String,
}

impl Mirror {
    fn require_recall_index(&mut self, cells: &TextCells, language: Language) -> &RecallIndex {
        let build = || {
            let row = |slot| Some(self.records.get(slot)?.row());
            std::thread::scope(|scope| {
                // A bank's hits will be asked what amends them, so that is read meanwhile.
                if cells.by_meaning && self.standing.is_unread() && self.records.len() > MANY {
                    scope.spawn(|| _ = self.standing.read(&self.records));
                }
                RecallIndex::build(language, cells, self.records.slot_count(), row)
            })
        };
        self.recall_indexes.entry((cells.clone(), language)).or_insert_with(build)
    }

    /// What a question asks, without the names of the bank's speakers unless it has nothing else.
    pub fn topic(&mut self, query: &Topic) -> String {
        let index = self.require_recall_index(&query.cells, query.language);
        index.without_speakers(&index.searched(&query.text, &query.cells))
    }

    /// Whether the weights for people who talk to each other apply.
    pub fn is_between_people(&mut self, query: &Topic) -> bool {
        self.require_recall_index(&query.cells, query.language).is_between_people()
    }

    /// The best entries that match, each with its reasons.
    pub fn recall(&mut self, query: &Recall, now: f64) -> Vec<Hit<'_>> {
        self.follow_swaps();
        self.require_recall_index(&query.cells, query.language);
        let (columns, records) = (&mut self.columns, &self.records);
        let name = (query.cells.clone(), query.language);
        let Some(index) = self.recall_indexes.get(&name) else { return Vec::new() };
        let meaning = query.meaning.as_ref().and_then(|(probe, same_text)| {
            let cosines = probe.scan(&self.spaces)?;
            Some(Meaning { cosines, floor: probe.floor, same_text: *same_text })
        });

        let decay = columns.require_decay(records, &query.decay.columns);
        let (cell, initial) = query.confidence.as_ref().map_or(("", 0.0), |(c, i)| (c, *i));
        let confidences = columns.require(records, cell, Reading::Float);
        let ids = query.scope.require((columns, records), records.len(), now);
        let view = View::new(&query.scope, &ids, (columns, records));
        let prior = Prior {
            decay: decay.map(|id| columns.values(id)),
            curve: query.decay.curve,
            confidences: columns.values(confidences),
            initial_confidence: initial,
            highest_base: columns.ceiling(decay[1]),
            highest_confidence: columns.ceiling(confidences),
            now,
        };
        let Recall { ref text, ref cells, ref weights, limit, telling, ref zone, .. } = *query;
        index.recall(&Request {
            text,
            cells,
            meaning,
            view: &view,
            prior,
            weights,
            limit,
            telling,
            with_repeats: query.with_repeats,
            zone,
        })
    }
}
