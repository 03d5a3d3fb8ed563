//! The best k of a stream of records. Ties go to the newer record, then the smaller key.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::row::Row;

/// A record with its score. Better ones sort first.
#[derive(Debug, Clone, Copy)]
pub struct Scored<'a> {
    /// Never NaN.
    pub score: f64,
    /// The decay timestamp, else the creation time.
    pub time: f64,
    /// The record's key.
    pub key: &'a str,
    /// The record's cells.
    pub row: Row<'a>,
}

impl Ord for Scored<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let descending = |a: f64, b: f64| b.partial_cmp(&a).unwrap_or(Ordering::Equal);
        descending(self.score, other.score)
            .then(descending(self.time, other.time))
            .then_with(|| self.key.cmp(other.key))
    }
}

impl PartialOrd for Scored<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scored<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Scored<'_> {}

/// Keeps the best `limit` records that score at least a minimum.
pub struct TopK<'a> {
    worst_first: BinaryHeap<Scored<'a>>,
    limit: usize,
    floor: f64,
}

impl<'a> TopK<'a> {
    /// An empty selection.
    pub fn new(limit: usize, min_score: f64) -> Self {
        Self { worst_first: BinaryHeap::new(), limit, floor: min_score }
    }

    /// No score below this can enter.
    #[inline]
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// Takes the record if it is among the best and `admit`, which may be slow, agrees.
    pub fn offer(&mut self, record: Scored<'a>, admit: impl FnOnce() -> bool) {
        let has_room = self.worst_first.len() < self.limit;
        let is_better = has_room || self.worst_first.peek().is_some_and(|worst| record < *worst);
        if !(record.score >= self.floor && is_better && admit()) {
            return;
        }
        if !has_room {
            self.worst_first.pop();
        }
        self.worst_first.push(record);
        if self.worst_first.len() == self.limit {
            self.floor = self.worst_first.peek().map_or(self.floor, |worst| worst.score);
        }
    }

    /// Best first.
    pub fn into_ranked(self) -> Vec<Scored<'a>> {
        self.worst_first.into_sorted_vec()
    }
}
