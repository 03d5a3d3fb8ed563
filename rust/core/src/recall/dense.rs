//! How near each passage is to the query in meaning.

use super::index::RecallIndex;
use super::passage::Passage;
use super::threads::NONE;
use crate::mirror::{Cosines, View};

/// The query's cosines, and the least that makes a match.
pub struct Meaning<'a> {
    pub cosines: Cosines<'a>,
    pub floor: f32,
    /// Whether the vectors are of the text that is indexed. If not, their chunks are not its own.
    pub same_text: bool,
}

/// Cosines on a scale where the bank's mean is 0 and the best in scope is 1.
pub struct Dense {
    /// The cosine of each passage; NaN if it has no vector or is not valid.
    cosines: Vec<f32>,
    /// The best of each thread.
    threads: Vec<f32>,
    floor: f32,
    mean: f32,
    scale: f32,
}

impl Dense {
    #[inline(never)]
    pub fn new(index: &RecallIndex, meaning: &Meaning<'_>, view: &View<'_, '_>) -> Self {
        // In a loop of their own, the reads from memory overlap.
        let first = |passage: &Passage| meaning.cosines.first(passage.slot as usize);
        let mut cosines: Vec<_> = index.passages.iter().map(first).collect();
        let mut threads = vec![f32::NAN; index.threads.all.len()];
        // One vector of zeros more keeps the mean below the best, however few the passages.
        let (mut sum, mut count, mut best) = (0.0, 1u32, meaning.floor);
        let gate = view.gate();
        for ((id, passage), found) in (0..).zip(&index.passages).zip(&mut cosines) {
            let slot = passage.slot as usize;
            let cosine = match index.chunk_of(id) {
                _ if passage.slot == NONE || !gate.passes(slot) => f32::NAN,
                _ if !meaning.same_text => meaning.cosines.best(slot).unwrap_or(f32::NAN),
                0 => *found,
                chunk => meaning.cosines.of(slot, chunk).unwrap_or(f32::NAN),
            };
            *found = cosine;
            if cosine.is_nan() {
                continue;
            }
            if let Some(thread) = threads.get_mut(index.setting(id).thread as usize) {
                *thread = if *thread > cosine { *thread } else { cosine };
            }
            (sum, count) = (sum + f64::from(cosine), count + 1);
            if cosine > best && view.admits(slot) {
                best = cosine;
            }
        }
        let mean = (sum / f64::from(count)) as f32;
        let scale = if best > mean { 1.0 / (best - mean) } else { 0.0 };
        Self { cosines, threads, floor: meaning.floor, mean, scale }
    }

    /// The passages that are near enough to be hits by meaning alone.
    pub fn matches(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.cosines).filter(|&(_, &cosine)| cosine >= self.floor).map(|(id, _)| id)
    }

    /// How far the cosine is above the floor, as a share of how far it can be.
    pub fn margin(&self, id: u32) -> f32 {
        ((self.cosine(id) - self.floor) / (1.0 - self.floor).max(0.05)).max(-0.5)
    }

    /// NaN for `NONE`, too.
    #[inline]
    pub fn cosine(&self, id: u32) -> f32 {
        self.cosines.get(id as usize).copied().unwrap_or(f32::NAN)
    }

    #[inline]
    fn scaled(&self, cosine: f32) -> Option<f32> {
        (!cosine.is_nan()).then(|| ((cosine - self.mean) * self.scale).clamp(-1.0, 1.0))
    }

    #[inline]
    pub fn passage(&self, id: u32) -> Option<f32> {
        self.scaled(self.cosine(id))
    }

    #[inline(always)]
    pub fn best_of(&self, ids: [u32; 5]) -> Option<f32> {
        let mut best = f32::MIN;
        for &id in &ids {
            let cosine = self.cosine(id);
            best = if cosine > best { cosine } else { best };
        }
        self.scaled(best).filter(|_| best > f32::MIN)
    }

    #[inline]
    pub fn thread(&self, id: u32) -> Option<f32> {
        self.scaled(*self.threads.get(id as usize)?)
    }
}
