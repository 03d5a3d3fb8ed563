//! The best passages, one for each distinct text. That also leaves one for each entry.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::index::Entry;

/// Better ones sort last. Ties go to what was said later, then to what arrived later.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Place {
    score: f64,
    said: (f64, f64),
    passage: u32,
    text_hash: u64,
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.score.total_cmp(&other.score))
            .then(self.said.0.total_cmp(&other.said.0))
            .then(self.said.1.total_cmp(&other.said.1))
            .then(other.passage.cmp(&self.passage))
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for Place {}

pub struct Page {
    places: BTreeSet<Place>,
    by_text: HashMap<u64, Place>,
    limit: usize,
    floor: f64,
}

impl Page {
    pub fn new(limit: usize) -> Self {
        Self { places: BTreeSet::new(), by_text: HashMap::default(), limit, floor: f64::MIN }
    }

    /// No score below this can enter.
    #[inline]
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// Takes the passage if it is among the best and `admit`, which may be slow, agrees.
    pub fn offer(&mut self, score: f64, entry: &Entry, passage: u32, admit: impl FnOnce() -> bool) {
        if score < self.floor || self.limit == 0 {
            return;
        }
        let place = Place { score, said: entry.said, passage, text_hash: entry.text_hash };
        let last = self.places.first().filter(|_| self.places.len() == self.limit);
        let rival = self.by_text.get(&place.text_hash).or(last).copied();
        if rival.is_some_and(|rival| rival > place) || !admit() {
            return;
        }
        if let Some(rival) = rival {
            self.places.remove(&rival);
            self.by_text.remove(&rival.text_hash);
        }
        self.places.insert(place);
        self.by_text.insert(place.text_hash, place);
        if self.places.len() == self.limit {
            self.floor = self.places.first().map_or(self.floor, |last| last.score);
        }
    }

    /// Scores and passages, best first.
    pub fn into_ranked(self) -> impl Iterator<Item = (f64, u32)> {
        self.places.into_iter().rev().map(|place| (place.score, place.passage))
    }
}
