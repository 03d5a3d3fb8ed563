//! The best passages, one for each distinct text. That also leaves one for each entry.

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
        let [a_said, b_said] = [a, b].map(|place| index.entries[place.slot as usize].said);
        let [a_chunk, b_chunk] = [a, b].map(|place| index.chunk_of(place.passage));
        let by_time = b_said.0.total_cmp(&a_said.0).then(b_said.1.total_cmp(&a_said.1));
        by_time.then(a_chunk.cmp(&b_chunk))
    })
}

/// Gathers places, and now and then cuts them down to the best.
pub struct Page<'a> {
    index: &'a RecallIndex,
    places: Vec<Place>,
    limit: usize,
    next_cut: usize,
    floor: f64,
}

impl<'a> Page<'a> {
    pub fn new(index: &'a RecallIndex, limit: usize) -> Self {
        Self { index, places: Vec::new(), limit, next_cut: limit, floor: f64::MIN }
    }

    /// No score below this can enter.
    #[inline]
    pub fn floor(&self) -> f64 {
        self.floor
    }

    pub fn offer(&mut self, place: Place) {
        if place.score >= self.floor {
            self.places.push(place);
            if self.places.len() >= self.next_cut {
                self.cut();
            }
        }
    }

    fn cut(&mut self) {
        self.places.sort_by(|a, b| best_first(a, b, self.index));
        let mut texts = HashSet::with_capacity_and_hasher(self.places.len(), Default::default());
        self.places.retain(|place| texts.insert(self.index.entries[place.slot as usize].text_hash));
        self.places.truncate(self.limit);
        if self.places.len() == self.limit {
            self.floor = self.places.last().map_or(f64::MAX, |last| last.score);
        }
        self.next_cut = self.places.len() + self.limit / 4;
    }

    /// Best first.
    pub fn into_ranked(mut self) -> Vec<Place> {
        self.cut();
        self.places
    }
}
