//! How like the query each passage is, by the word table.
//!
//! Only subjects are scanned. A scan waits on memory, and senses are twice their size, so those
//! are read for the leaders alone.

use super::index::RecallIndex;
use super::threads::NONE;
use crate::meaning::Probe;
use crate::mirror::View;
use crate::validity::Gate;

/// The table brings at most so many candidates, none with a lower cosine of subject than this.
const MOST_GUESSES: usize = 512;
const FLOOR: f32 = 0.25;
/// One cosine in this many is sampled to tell where the best begin.
const SAMPLED: usize = 16;

pub struct Likeness<'a> {
    index: &'a RecallIndex,
    probe: &'a Probe,
    gate: Gate<'a>,
    /// The cosine of each passage, valid or not.
    pub subjects: Vec<f32>,
}

impl<'a> Likeness<'a> {
    pub fn new(index: &'a RecallIndex, probe: &'a Probe, gate: Gate<'a>) -> Self {
        Self { index, probe, gate, subjects: probe.subjects(&index.subjects) }
    }

    fn is_valid(&self, id: u32) -> bool {
        let slot = self.index.passages.get(id as usize).map_or(NONE, |passage| passage.slot);
        slot != NONE && self.gate.passes(slot as usize)
    }

    /// This and the next give 0 for a passage that is not valid, and for `NONE`.
    pub fn subject(&self, id: u32) -> f32 {
        if self.is_valid(id) { self.subjects[id as usize] } else { 0.0 }
    }

    pub fn sense(&self, id: u32) -> f32 {
        if self.is_valid(id) { self.probe.sense(&self.index.senses[id as usize]) } else { 0.0 }
    }

    /// The mean cosine of subject, by a sample. In a bank on one subject, a high one says little.
    pub fn usual(&self) -> f32 {
        let ids = (0..self.subjects.len() as u32).step_by(self.subjects.len() / MOST_GUESSES + 1);
        let valid = ids.filter(|&id| self.is_valid(id)).map(|id| self.subjects[id as usize]);
        let (sum, count) = valid.fold((0.0, 0.0), |(sum, count), one| (sum + one, count + 1.0));
        sum / f32::max(count, 1.0)
    }

    /// The passages in scope that are nearest in subject.
    pub fn nearest(&self, view: &View<'_, '_>) -> Vec<u32> {
        let mut sample: Vec<_> = self.subjects.iter().copied().step_by(SAMPLED).collect();
        let place = 3 * MOST_GUESSES / 2 / SAMPLED;
        let bar = match place < sample.len() {
            true => sample.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1.max(FLOOR),
            false => FLOOR,
        };
        let from = |least: f32| -> Vec<u32> {
            let near = (0..).zip(&self.subjects).filter(|&(_, &cosine)| cosine >= least);
            let slot = |id: u32| self.index.passages[id as usize].slot as usize;
            near.map(|(id, _)| id)
                .filter(|&id| self.is_valid(id) && view.admits(slot(id)))
                .collect()
        };
        let mut found = from(bar);
        if found.len() < MOST_GUESSES && bar > FLOOR {
            found = from(FLOOR);
        }
        if found.len() > MOST_GUESSES {
            let cosine = |id: u32| self.subjects[id as usize];
            // Ties go to what was said later, so that the order of arrival decides nothing.
            found.select_nth_unstable_by(MOST_GUESSES, |&a, &b| {
                let later = || self.index.said(b).0.total_cmp(&self.index.said(a).0);
                cosine(b).total_cmp(&cosine(a)).then_with(later)
            });
            found.truncate(MOST_GUESSES);
        }
        found
    }
}
