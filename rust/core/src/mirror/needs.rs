//! What a query needs derived before it runs. Only deriving changes the mirror, so queries whose
//! needs are met can run side by side.

use super::columns::{ColumnId, Reading};
use super::{Mirror, Scope, View};
use crate::recall::{RecallIndex, TextCells};
use crate::row::Row;
use crate::text::Language;

/// With more records than this, a second thread pays for its start.
const MANY: usize = 200;
const UNMET: &str = "`derive` must come before a query";

/// A query that only reads. It panics unless the mirror `has` its needs.
pub trait Query {
    /// What it reads.
    fn needs(&self) -> Needs<'_>;
}

/// What a query reads beside the rows.
#[derive(Default)]
pub struct Needs<'q> {
    pub(super) scope: Option<&'q Scope>,
    /// How many records it looks at, if not all.
    pub(super) members: Option<usize>,
    pub(super) columns: Vec<(&'q str, Reading)>,
    pub(super) index: Option<(&'q TextCells, Language)>,
    pub(super) statements: bool,
}

impl Mirror {
    /// Whether a query with these needs can run at that time.
    pub fn has(&self, needs: &Needs<'_>, now: f64) -> bool {
        let (both, members) = ((&self.columns, &self.records), self.members(needs));
        self.standing.is_settled(needs.statements)
            && needs.index.is_none_or(|name| self.find_index(name).is_some())
            && needs.columns.iter().all(|&(name, it)| self.columns.find(name, it).is_some())
            && needs.scope.is_none_or(|scope| scope.find(both, members, now).is_some())
    }

    /// Meets the needs.
    pub fn derive(&mut self, needs: &Needs<'_>, now: f64) {
        self.follow_swaps();
        if let Some(name) = needs.index.filter(|&name| self.find_index(name).is_none()) {
            self.build_index(name);
        }
        if needs.statements {
            self.standing.read(&self.records);
        }
        for &(name, reading) in &needs.columns {
            self.columns.require(&self.records, name, reading);
        }
        if let Some(scope) = needs.scope {
            let members = self.members(needs);
            scope.require((&mut self.columns, &self.records), members, now);
        }
    }

    /// The mirror, ready for the query.
    pub fn ready_for(&mut self, query: &impl Query, now: f64) -> &Self {
        self.derive(&query.needs(), now);
        self
    }

    /// Ends what explicit swaps replace. Every query that looks at validity begins with this.
    pub(super) fn follow_swaps(&mut self) {
        for (key, row) in self.standing.swapped(&self.records) {
            let row = Row::parse(&row).expect("it was made from a sound row");
            let (slot, _) = self.records.insert(&key, row);
            self.columns.update(slot, Some(row));
        }
    }

    fn build_index(&mut self, (cells, language): (&TextCells, Language)) {
        let row = |slot| Some(self.records.get(slot)?.row());
        let index = std::thread::scope(|scope| {
            // A bank's hits will be asked what amends them, so that is read meanwhile.
            if cells.by_meaning && self.standing.is_unread() && self.records.len() > MANY {
                scope.spawn(|| self.standing.read(&self.records));
            }
            RecallIndex::build(language, cells, self.records.slot_count(), row)
        });
        self.recall_indexes.push(((cells.clone(), language), index));
    }

    fn members(&self, needs: &Needs<'_>) -> usize {
        needs.members.unwrap_or(self.records.len())
    }

    fn find_index(&self, (cells, language): (&TextCells, Language)) -> Option<&RecallIndex> {
        let mut indexes = self.recall_indexes.iter();
        indexes.find(|((its, of), _)| (its, *of) == (cells, language)).map(|(_, index)| index)
    }

    pub(super) fn index(&self, cells: &TextCells, language: Language) -> &RecallIndex {
        self.find_index((cells, language)).expect(UNMET)
    }

    pub(super) fn column(&self, (name, reading): (&str, Reading)) -> ColumnId {
        self.columns.find(name, reading).expect(UNMET)
    }

    pub(super) fn view<'q>(&self, needs: &Needs<'q>, now: f64) -> View<'_, 'q> {
        let (scope, both) = (needs.scope.expect("it has a scope"), (&self.columns, &self.records));
        View::new(scope, &scope.find(both, self.members(needs), now).expect(UNMET), both)
    }
}
