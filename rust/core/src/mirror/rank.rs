//! Ranks the records in a scope by decay, or by a composite of scores.

use foldhash::HashMap;
use serde::Deserialize;

use super::columns::{ColumnId, Columns, Reading};
use super::probe::Probe;
use super::{Mirror, Scope, View};
use crate::composite::{Aggregate, Composite, Decay, Source, Wave};
use crate::decay::{self, Curve};
use crate::topk::{Scored, TopK};

#[derive(Debug, Deserialize)]
struct Cycle {
    cell: String,
    amplitude: f64,
    period: f64,
    phase: f64,
}

#[derive(Debug, Deserialize)]
struct Pressure {
    cell: String,
    rate: f64,
}

/// A decay field, in the shape that the Lua scripts take too.
#[derive(Debug, Deserialize)]
pub(super) struct DecayField {
    pub(super) columns: Vec<String>,
    pub(super) curve: Curve,
    #[serde(default)]
    cycles: Vec<Cycle>,
    pressure: Option<Pressure>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Index {
    Decay(DecayField),
    /// A cell, and the value of records without it. With none, they are not in the index.
    Cell(String, Option<f64>),
    /// Scores by key.
    Boost(HashMap<String, f64>),
    /// Cosines with an embedded query.
    Similar(Probe),
}

/// A ranking by weighted indexes.
#[derive(Debug, Deserialize)]
pub struct Rank {
    scope: Scope,
    indexes: Vec<(f64, Index)>,
    #[serde(default)]
    aggregate: Aggregate,
    min_score: Option<f64>,
    /// If given, only these records are scored.
    keys: Option<Vec<String>>,
    limit: usize,
}

/// An index whose data is in place.
enum Loaded<'q> {
    Decay(&'q DecayField, [ColumnId; 3], Vec<ColumnId>, Option<ColumnId>),
    Cell(ColumnId, f64),
    Boost(Vec<f64>),
}

impl Loaded<'_> {
    fn source<'a>(&'a self, columns: &'a Columns, now: f64) -> Source<'a> {
        match self {
            Self::Cell(id, absent) => Source::Values(columns.values(*id), *absent),
            Self::Boost(scores) => Source::Values(scores, f64::NAN),
            Self::Decay(field, ids, amplitudes, resolved) => {
                let wave = |(cycle, id): (&Cycle, &ColumnId)| Wave {
                    amplitudes: columns.values(*id),
                    declared: cycle.amplitude,
                    height: decay::wave(now, cycle.period, cycle.phase),
                };
                let pressure = field.pressure.as_ref().zip(*resolved);
                Source::Decay(Decay {
                    columns: ids.map(|id| columns.values(id)),
                    forecast: columns.forecast(*ids, field.curve, now),
                    curve: field.curve,
                    now,
                    waves: field.cycles.iter().zip(amplitudes).map(wave).collect(),
                    pressure: pressure.map(|(pressure, id)| (pressure.rate, columns.values(id))),
                })
            }
        }
    }
}

impl Mirror {
    fn load<'q>(&mut self, index: &'q Index) -> Loaded<'q> {
        let (columns, records) = (&mut self.columns, &self.records);
        match index {
            Index::Decay(field) => {
                let ids = columns.require_decay(records, &field.columns);
                let mut float = |name: &str| columns.require(records, name, Reading::Float);
                let amplitudes = field.cycles.iter().map(|cycle| float(&cycle.cell)).collect();
                let resolved = field.pressure.as_ref().map(|pressure| float(&pressure.cell));
                Loaded::Decay(field, ids, amplitudes, resolved)
            }
            Index::Cell(name, absent) => Loaded::Cell(
                columns.require(records, name, Reading::Magnitude),
                absent.unwrap_or(f64::NAN),
            ),
            Index::Similar(probe) => {
                Loaded::Boost(probe.similarities(&self.spaces, records.slot_count()))
            }
            Index::Boost(by_key) => {
                let mut scores = vec![f64::NAN; records.slot_count()];
                for (key, &score) in by_key {
                    if let Some(slot) = records.slot_of(key) {
                        scores[slot] = score;
                    }
                }
                Loaded::Boost(scores)
            }
        }
    }

    /// The best records that some index holds.
    pub fn rank(&mut self, query: &Rank, now: f64) -> Vec<Scored<'_>> {
        self.follow_swaps();
        let loaded: Vec<_> =
            query.indexes.iter().map(|(w, index)| (*w, self.load(index))).collect();
        for (_, index) in &loaded {
            if let (Loaded::Decay(field, ids, ..), None) = (index, &query.keys) {
                self.columns.require_forecast(*ids, field.curve, now);
            }
        }
        // The ceilings leave about as many records to score as the limit.
        let members = query.keys.as_ref().map_or(query.limit.min(self.records.len()), Vec::len);
        let ids = query.scope.require((&mut self.columns, &self.records), members, now);
        let view = View::new(&query.scope, &ids, (&self.columns, &self.records));
        let sources = loaded.iter().map(|(w, index)| (*w, index.source(&self.columns, now)));
        let composite = Composite { sources: sources.collect(), aggregate: query.aggregate };

        let mut best = TopK::new(query.limit, query.min_score.unwrap_or(f64::NEG_INFINITY));
        let floor = best.floor();
        let consider = |slot: usize| {
            view.offer(&mut best, slot, || composite.exact(slot));
            best.floor()
        };
        match &query.keys {
            None => composite.scan(self.records.slot_count(), floor, consider),
            Some(keys) => {
                keys.iter()
                    .filter_map(|key| self.records.slot_of(key))
                    .map(consider)
                    .for_each(drop);
            }
        }
        best.into_ranked()
    }
}
