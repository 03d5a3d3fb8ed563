//! Runs the recall pipeline on a mirror.

use serde::Deserialize;

use super::columns::{Reading, of_decay};
use super::probe::Probe;
use super::rank::DecayField;
use super::{Mirror, Needs, Query, Scope};
use crate::recall::{Hit, Meaning, Prior, Request, Telling, TextCells, Weights};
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

impl Recall {
    /// Its cell, and the value of an absent one.
    fn confidence(&self) -> ((&str, Reading), f64) {
        let (cell, initial) = self.confidence.as_ref().map_or(("", 0.0), |(c, i)| (c, *i));
        ((cell, Reading::Float), initial)
    }
}

impl Query for Recall {
    fn needs(&self) -> Needs<'_> {
        let [times, bases, bends] = of_decay(&self.decay.columns);
        Needs {
            scope: Some(&self.scope),
            columns: vec![times, bases, bends, self.confidence().0],
            index: Some((&self.cells, self.language)),
            ..Needs::default()
        }
    }
}

impl Query for Topic {
    fn needs(&self) -> Needs<'_> {
        Needs { index: Some((&self.cells, self.language)), ..Needs::default() }
    }
}

impl Mirror {
    /// What a question asks, without the names of the bank's speakers unless it has nothing else.
    pub fn topic(&self, query: &Topic) -> String {
        let index = self.index(&query.cells, query.language);
        index.without_speakers(&index.searched(&query.text, &query.cells))
    }

    /// Whether the weights for people who talk to each other apply.
    pub fn is_between_people(&self, query: &Topic) -> bool {
        self.index(&query.cells, query.language).is_between_people()
    }

    /// The best entries that match, each with its reasons.
    pub fn recall(&self, query: &Recall, now: f64) -> Vec<Hit<'_>> {
        let (index, columns) = (self.index(&query.cells, query.language), &self.columns);
        let meaning = query.meaning.as_ref().and_then(|(probe, same_text)| {
            let cosines = probe.scan(&self.spaces)?;
            Some(Meaning { cosines, floor: probe.floor, same_text: *same_text })
        });

        let decay = of_decay(&query.decay.columns).map(|name| self.column(name));
        let (cell, initial) = query.confidence();
        let (confidences, view) = (self.column(cell), self.view(&query.needs(), now));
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
