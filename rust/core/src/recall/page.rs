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
pub fn best_first(a: &Place, b: &Place, index: &RecallIndex) -> Ordering {
    b.score.total_cmp(&a.score).then_with(|| {
        let [a_said, b_said] = [a, b].map(|place| index.entries[place.slot as usize].said);
        let [a_chunk, b_chunk] = [a, b].map(|place| index.passages[place.passage as usize].chunk);
        let by_time = b_said.0.total_cmp(&a_said.0).then(b_said.1.total_cmp(&a_said.1));
        by_time.then(a_chunk.cmp(&b_chunk))
    })
}

/// Gathers places, and now and then cuts them down to the best.
pub struct Page<'a, F> {
    index: &'a RecallIndex,
    /// Each with whether `admit` has seen it.
    places: Vec<(Place, bool)>,
    /// Says whether a slot is in scope. It may be slow, so it sees only those that would stay.
    admit: F,
    limit: usize,
    floor: f64,
}

impl<'a, F: Fn(usize) -> bool> Page<'a, F> {
    pub fn new(index: &'a RecallIndex, limit: usize, admit: F) -> Self {
        Self { index, places: Vec::new(), admit, limit, floor: f64::MIN }
    }

    /// No score below this can enter.
    #[inline]
    pub fn floor(&self) -> f64 {
        self.floor
    }

    pub fn offer(&mut self, place: Place) {
        if place.score >= self.floor {
            self.places.push((place, false));
            if self.places.len() / 2 > self.limit {
                self.cut();
            }
        }
    }

    fn cut(&mut self) {
        self.places.sort_by(|(a, _), (b, _)| best_first(a, b, self.index));
        let room = self.limit.min(self.places.len());
        let mut texts = HashSet::with_capacity_and_hasher(room, Default::default());
        self.places.retain_mut(|(place, is_admitted)| {
            *is_admitted =
                texts.len() < room && (*is_admitted || (self.admit)(place.slot as usize));
            *is_admitted && texts.insert(self.index.entries[place.slot as usize].text_hash)
        });
        if self.places.len() == self.limit {
            self.floor = self.places.last().map_or(f64::MAX, |(last, _)| last.score);
        }
    }

    /// Best first.
    pub fn into_ranked(mut self) -> Vec<Place> {
        self.cut();
        self.places.into_iter().map(|(place, _)| place).collect()
    }
}
