//! Lists and counts the records in a scope.

use foldhash::HashMap;
use serde::Deserialize;

use super::columns::Reading;
use super::{Mirror, Needs, Query, Scope, View};
use crate::filter::{Filter, Operand};
use crate::row::{SERIAL, SortKey};
use crate::topk::Scored;

/// A plain query.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Select {
    /// Which records.
    pub scope: Scope,
    /// If given, only these are looked at, and they keep their order.
    pub keys: Option<Vec<String>>,
    /// The cell to sort by. The order of arrival breaks ties, and is the default.
    pub order_by: String,
    /// What that cell stands for in a row that lacks it.
    pub absent: Option<Operand>,
    /// Whether the largest comes first.
    pub descending: bool,
    /// The most records.
    pub limit: Option<usize>,
}

impl Query for Select {
    fn needs(&self) -> Needs<'_> {
        let members = self.keys.as_ref().map(Vec::len);
        let columns = self.by_thread().map(|_| THREAD).into_iter().collect();
        Needs { scope: Some(&self.scope), members, columns, ..Needs::default() }
    }
}

/// A bank has far fewer threads than entries, and is often asked for those of one.
const THREAD: (&str, Reading) = ("thread", Reading::Hash);

impl Select {
    /// The filter, if a scan can pass over whole threads without reading their rows.
    fn by_thread(&self) -> Option<&Filter> {
        let filter = self.scope.filter.as_ref().filter(|_| self.keys.is_none());
        filter.filter(|filter| filter.is_ruled_out(THREAD.0, &|_| true))
    }
}

impl Mirror {
    fn in_scope<'a, 'q>(&'a self, query: &'q Select, now: f64) -> (View<'a, 'q>, Vec<usize>) {
        let mut slots: Vec<usize> = match &query.keys {
            Some(keys) => keys.iter().filter_map(|key| self.records.slot_of(key)).collect(),
            None => (0..self.records.slot_count()).collect(),
        };
        let view = self.view(&query.needs(), now);
        if let Some(filter) = query.by_thread() {
            let (threads, mut verdicts) =
                (self.columns.values(self.column(THREAD)), HashMap::default());
            slots.retain(|&slot| {
                let Some(record) = self.records.get(slot) else { return false };
                let fails = |test: &Filter| !test.matches("", record.row(), now);
                let may_match = || !filter.is_ruled_out(THREAD.0, &fails);
                *verdicts.entry(threads[slot].to_bits()).or_insert_with(may_match)
            });
        }
        let gate = view.gate();
        slots.retain(|&slot| gate.passes(slot) && view.matches(slot));
        (view, slots)
    }

    /// How many records are in scope.
    pub fn count(&self, query: &Select, now: f64) -> usize {
        self.in_scope(query, now).1.len()
    }

    /// The records in scope, in order. Their scores are zero.
    pub fn select(&self, query: &Select, now: f64) -> Vec<Scored<'_>> {
        let (view, mut slots) = self.in_scope(query, now);
        if query.keys.is_none() {
            slots = sorted(&view, query, slots);
        }
        let limit = query.limit.unwrap_or(usize::MAX);
        slots.into_iter().take(limit).filter_map(|slot| view.scored(slot, 0.0)).collect()
    }
}

fn sorted(view: &View<'_, '_>, query: &Select, slots: Vec<usize>) -> Vec<usize> {
    let place = |slot: usize| {
        let row = view.records.get(slot).map(|record| record.row());
        let [cell, serial] = [&query.order_by, SERIAL].map(|name| row?.get(name));
        ([cell.or(query.absent.as_ref().map(Operand::cell)), serial].map(SortKey::of), slot)
    };
    let compare = |(a, _): &([SortKey; 2], usize), (b, _): &([SortKey; 2], usize)| {
        let by_cell = a[0].compare(&b[0]);
        if query.descending { by_cell.reverse() } else { by_cell }.then(a[1].compare(&b[1]))
    };
    let mut places: Vec<_> = slots.into_iter().map(place).collect();
    if let Some(limit) = query.limit.filter(|&limit| limit < places.len()) {
        places.select_nth_unstable_by(limit, compare);
        places.truncate(limit);
    }
    places.sort_unstable_by(compare);
    places.into_iter().map(|(_, slot)| slot).collect()
}
