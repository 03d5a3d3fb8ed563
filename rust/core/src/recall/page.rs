//! The best passages, one for each entry, and unless repeats are wanted, for each distinct text.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::index::RecallIndex;

/// A passage in the running.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub score: f64,
    pub passage: u32,
    pub slot: u32,
}

/// Better ones first. Ties go to what was said later, then to what arrived later, then to the
/// earlier chunk.
#[inline]
pub fn best_first(a: &Place, b: &Place, index: &RecallIndex) -> Ordering {
    b.score.total_cmp(&a.score).then_with(|| {
        let [a_said, b_said] = [a, b].map(|place| index.said(place.passage));
        let [a_chunk, b_chunk] = [a, b].map(|place| index.chunk_of(place.passage));
        let by_time = b_said.0.total_cmp(&a_said.0).then(b_said.1.total_cmp(&a_said.1));
        by_time.then(a_chunk.cmp(&b_chunk))
    })
}

/// The best of the places that it has been given.
pub struct Page<'a> {
    index: &'a RecallIndex,
    limit: usize,
    with_repeats: bool,
    /// Best first.
    pub places: Vec<Place>,
}

impl<'a> Page<'a> {
    pub fn new(index: &'a RecallIndex, limit: usize, with_repeats: bool) -> Self {
        Self { index, limit, with_repeats, places: Vec::new() }
    }

    /// No score below this can enter.
    pub fn floor(&self) -> f64 {
        let last = self.places.last().filter(|_| self.places.len() == self.limit);
        last.map_or(f64::MIN, |last| last.score)
    }

    pub fn add(&mut self, places: Vec<Place>) {
        let floor = self.floor();
        self.places.extend(places.into_iter().filter(|place| place.score >= floor));
        self.places.sort_by(|a, b| best_first(a, b, self.index));
        let text_of = |place: &Place| match self.with_repeats {
            true => u64::from(place.slot),
            false => self.index.details[place.passage as usize].text_hash,
        };
        let mut texts = Vec::from_iter(self.places.iter().map(text_of)).into_iter();
        let mut seen = HashSet::with_capacity_and_hasher(self.places.len(), Default::default());
        self.places.retain(|_| seen.insert(texts.next()));
        self.places.truncate(self.limit);
    }
}
