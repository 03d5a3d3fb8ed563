//! Which records a query may return.

use serde::Deserialize;

use super::columns::{ColumnId, Columns, Reading};
use super::records::Records;
use crate::filter::Filter;
use crate::topk::{Scored, TopK};
use crate::validity::{self, Gate};

/// The conditions that every query obeys before its limit.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The query's own conditions.
    pub filter: Option<Filter>,
    /// The validity fields to gate by.
    pub gates: Vec<String>,
    /// When records must be valid; by default, now.
    pub as_of: Option<f64>,
    /// A scan pre-trims if closed records are at most this many times its members.
    pub pretrim_ratio: f64,
    /// The timestamp cell that breaks ties. Where it is absent, the creation time does.
    pub clock: String,
}

/// The columns that a scope reads. Building them needs the mirror mutable, using them does not.
pub(super) struct ScopeColumns {
    clock: ColumnId,
    intervals: Vec<(ColumnId, ColumnId)>,
}

impl Scope {
    pub(super) fn require(&self, columns: &mut Columns, records: &Records) -> ScopeColumns {
        let clock = columns.require(records, &self.clock, Reading::Time);
        let mut float = |name: &str| columns.require(records, name, Reading::Float);
        let interval = |field: &String| (float(field), float(&validity::end_cell(field)));
        ScopeColumns { clock, intervals: self.gates.iter().map(interval).collect() }
    }
}

/// A scope, applied to one mirror at one time.
pub(crate) struct View<'a, 'q> {
    pub(super) records: &'a Records,
    pub(crate) gate: Gate<'a>,
    scope: &'q Scope,
    times: &'a [f64],
    closed: usize,
    now: f64,
}

impl<'a, 'q> View<'a, 'q> {
    pub(super) fn new(
        scope: &'q Scope,
        ids: &ScopeColumns,
        (columns, records): (&'a Columns, &'a Records),
        now: f64,
    ) -> Self {
        let interval =
            |&(from, to): &(ColumnId, ColumnId)| (columns.values(from), columns.values(to));
        let intervals = ids.intervals.iter().map(interval).collect();
        Self {
            records,
            gate: Gate::per_member(intervals, scope.as_of.unwrap_or(now)),
            scope,
            times: columns.values(ids.clock),
            closed: ids.intervals.iter().map(|&(_, to)| columns.held(to)).sum(),
            now,
        }
    }

    /// Picks the gate's strategy for a scan of `members` records.
    pub(super) fn plan_scan(&mut self, members: usize) {
        if Gate::should_pretrim(self.closed, members, self.scope.pretrim_ratio) {
            self.gate.pretrim();
        }
    }

    /// Whether the slot holds a record that meets the filter. The gate is a separate test.
    pub(crate) fn matches(&self, slot: usize) -> bool {
        self.records.get(slot).is_some_and(|record| {
            let meets = |filter: &Filter| filter.matches(record.key(), record.row(), self.now);
            self.scope.filter.as_ref().is_none_or(meets)
        })
    }

    pub(crate) fn scored(&self, slot: usize, score: f64) -> Option<Scored<'a>> {
        let record = self.records.get(slot)?;
        Some(Scored { score, time: self.times[slot], key: record.key(), row: record.row() })
    }

    /// Offers a record that is in scope. Filters are tested last, as they read the whole row.
    pub(super) fn offer(&self, best: &mut TopK<'a>, slot: usize, score: impl FnOnce() -> f64) {
        if self.gate.passes(slot)
            && let Some(record) = self.scored(slot, score())
        {
            best.offer(record, || self.matches(slot));
        }
    }
}
