//! Which records a query may return.

use serde::Deserialize;

use super::columns::{ColumnId, Columns, Reading};
use super::records::Records;
use crate::filter::Filter;
use crate::topk::{Scored, TopK};
use crate::validity::{self, Gate, Intervals, Mask};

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
    intervals: Vec<[ColumnId; 2]>,
    /// If the gate pre-trims.
    mask: Option<usize>,
    now: f64,
}

impl Scope {
    /// Builds the columns, and picks the gate's strategy for a scan of `members` records.
    pub(super) fn require(
        &self,
        (columns, records): (&mut Columns, &Records),
        members: usize,
        now: f64,
    ) -> ScopeColumns {
        let clock = columns.require(records, &self.clock, Reading::Time);
        let mut float = |name: &str| columns.require(records, name, Reading::Float);
        let interval = |field: &String| [float(field), float(&validity::end_cell(field))];
        let intervals: Vec<_> = self.gates.iter().map(interval).collect();
        let mask = self.pretrims(columns, &intervals, members).then(|| {
            columns.require_mask(&intervals, records.slot_count(), self.as_of.unwrap_or(now))
        });
        ScopeColumns { clock, intervals, mask, now }
    }

    /// What `require` would give, if it would have nothing to build.
    pub(super) fn find(
        &self,
        (columns, records): (&Columns, &Records),
        members: usize,
        now: f64,
    ) -> Option<ScopeColumns> {
        let clock = columns.find(&self.clock, Reading::Time)?;
        let float = |name: &str| columns.find(name, Reading::Float);
        let interval = |field: &String| Some([float(field)?, float(&validity::end_cell(field))?]);
        let intervals: Vec<_> = self.gates.iter().map(interval).collect::<Option<_>>()?;
        let mut mask = None;
        if self.pretrims(columns, &intervals, members) {
            let as_of = self.as_of.unwrap_or(now);
            mask = Some(columns.find_mask(&intervals, records.slot_count(), as_of)?);
        }
        Some(ScopeColumns { clock, intervals, mask, now })
    }

    fn pretrims(&self, columns: &Columns, intervals: &[[ColumnId; 2]], members: usize) -> bool {
        let closed = intervals.iter().map(|&[_, ends]| columns.held(ends)).sum();
        validity::should_pretrim(closed, members, self.pretrim_ratio)
    }
}

/// A scope, applied to one mirror at one time.
pub(crate) struct View<'a, 'q> {
    pub(super) records: &'a Records,
    intervals: Intervals<'a>,
    mask: Option<&'a Mask>,
    scope: &'q Scope,
    times: &'a [f64],
    now: f64,
}

impl<'a, 'q> View<'a, 'q> {
    pub(super) fn new(
        scope: &'q Scope,
        ids: &ScopeColumns,
        (columns, records): (&'a Columns, &'a Records),
    ) -> Self {
        Self {
            records,
            intervals: columns.intervals(&ids.intervals),
            mask: ids.mask.map(|number| columns.mask(number)),
            scope,
            times: columns.values(ids.clock),
            now: ids.now,
        }
    }

    #[inline]
    pub(crate) fn gate(&self) -> Gate<'_> {
        let as_of = self.scope.as_of.unwrap_or(self.now);
        self.mask.map_or(Gate::PerMember(&self.intervals, as_of), Mask::gate)
    }

    pub(crate) fn as_of(&self) -> Option<f64> {
        self.scope.as_of
    }

    /// `matches` for a slot that is known to hold a record. Without a filter it reads nothing.
    #[inline]
    pub(crate) fn admits(&self, slot: usize) -> bool {
        self.scope.filter.is_none() || self.matches(slot)
    }

    /// Whether the slot holds a record that meets the filter. The gate is a separate test.
    pub(super) fn matches(&self, slot: usize) -> bool {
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
        if self.gate().passes(slot)
            && let Some(record) = self.scored(slot, score())
        {
            best.offer(record, || self.matches(slot));
        }
    }
}
