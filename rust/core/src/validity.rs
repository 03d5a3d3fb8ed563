//! The validity gate, with its two strategies. Both give the same answer.

use std::ops::Range;

use crate::heap;

/// The cell that holds the end of a validity field's interval.
pub fn end_cell(field: &str) -> String {
    format!("{field}#until")
}

/// Whether `as_of` is in the interval. NaN stands for an open side.
#[inline(always)]
pub fn holds(start: f64, end: f64, as_of: f64) -> bool {
    !((start > as_of) | (end <= as_of))
}

/// The starts and the ends of each validity field, by slot.
pub type Intervals<'a> = Vec<[&'a [f64]; 2]>;

/// Whether a scan of `members` records should pre-trim. A ratio of 0 or less says never.
pub fn should_pretrim(closed: usize, members: usize, max_ratio: f64) -> bool {
    max_ratio > 0.0 && closed as f64 <= max_ratio * members as f64
}

/// Says which records are valid at one time.
#[derive(Clone, Copy)]
pub enum Gate<'a> {
    /// Looks up each record as it is asked about.
    PerMember(&'a [[&'a [f64]; 2]], f64),
    /// Has a bit for each slot that is excluded.
    Pretrimmed(&'a [u64]),
}

impl Gate<'_> {
    /// Whether the record in `slot` is valid.
    #[inline(always)]
    pub fn passes(self, slot: usize) -> bool {
        match self {
            Self::Pretrimmed(excluded) => excluded[slot / 64] >> (slot % 64) & 1 == 0,
            Self::PerMember(intervals, as_of) => all_hold(intervals, slot, as_of),
        }
    }
}

fn all_hold(intervals: &[[&[f64]; 2]], slot: usize, as_of: f64) -> bool {
    intervals.iter().all(|[starts, ends]| holds(starts[slot], ends[slot], as_of))
}

/// The records that are excluded. It is kept between queries, and follows time and changes.
#[derive(Default)]
pub struct Mask {
    excluded: Vec<u64>,
    /// In this time no interval starts or ends, but for those of the changed slots.
    steady: Range<f64>,
    changed: Vec<u32>,
}

impl Mask {
    pub fn note_change(&mut self, slot: usize) {
        if self.changed.len() < self.excluded.len() {
            self.changed.push(slot as u32);
        } else {
            self.steady = 0.0..0.0;
        }
    }

    /// Brings it to `as_of`, for a table of this many slots.
    pub fn advance(&mut self, intervals: &Intervals<'_>, slots: usize, as_of: f64) {
        let sooner = |next: f64, &time: &f64| if time > as_of && time < next { time } else { next };
        let (sides, mut next) = (intervals.as_flattened(), self.steady.end);
        self.excluded.resize(slots.div_ceil(64), 0);
        if self.steady.contains(&as_of) {
            for slot in self.changed.iter().map(|&slot| slot as usize) {
                let (word, bit) = (&mut self.excluded[slot / 64], 1 << (slot % 64));
                *word = if all_hold(intervals, slot, as_of) { *word & !bit } else { *word | bit };
                next = sides.iter().map(|side| &side[slot]).fold(next, sooner);
            }
        } else {
            self.excluded.fill(0);
            for [starts, ends] in intervals {
                mark_excluded(starts, ends, as_of, &mut self.excluded);
            }
            next = sides.iter().copied().flatten().fold(f64::INFINITY, sooner);
        }
        self.changed.clear();
        self.steady = as_of..next;
    }

    /// Whether `advance` would leave every bit as it is.
    pub fn is_at(&self, slots: usize, as_of: f64) -> bool {
        let is_steady = self.steady.contains(&as_of) || self.steady.start.total_cmp(&as_of).is_eq();
        is_steady && self.changed.is_empty() && self.excluded.len() == slots.div_ceil(64)
    }

    pub fn gate(&self) -> Gate<'_> {
        Gate::Pretrimmed(&self.excluded)
    }

    pub fn bytes(&self) -> usize {
        heap::of_vec(&self.excluded) + heap::of_vec(&self.changed)
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn mark_excluded(starts: &[f64], ends: &[f64], as_of: f64, excluded: &mut [u64]) {
    for ((word, starts), ends) in excluded.iter_mut().zip(starts.chunks(64)).zip(ends.chunks(64)) {
        let mut bits = 0;
        for (bit, (&start, &end)) in starts.iter().zip(ends).enumerate() {
            bits |= u64::from(!holds(start, end, as_of)) << bit;
        }
        *word |= bits;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_its_start_but_not_its_end() {
        let valid = [99.0, 100.0, 199.0, 200.0].map(|as_of| holds(100.0, 200.0, as_of));
        assert_eq!(valid, [false, true, true, false]);
        assert!(holds(f64::NAN, f64::NAN, 0.0));
    }

    #[test]
    fn both_strategies_agree_as_records_change_and_time_moves() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut sides, mut mask) = ([const { Vec::new() }; 4], Mask::default());
        let mut as_of = 0.0;
        for _ in 0..3000 {
            for _ in 0..[0, 1, 2, 9][random.usize(..4)] {
                let slot = random.usize(..=sides[0].len().min(200));
                for side in &mut sides {
                    let time = as_of + f64::from(random.i8(-9..4));
                    *heap::reach(side, slot, 0.0) = if random.bool() { f64::NAN } else { time };
                }
                mask.note_change(slot);
            }
            as_of += f64::from(random.i8(-1..4)) / 4.0;
            let [a, b, c, d] = sides.each_ref().map(Vec::as_slice);
            let intervals = vec![[a, b], [c, d]];
            if !mask.is_at(a.len(), as_of) {
                mask.advance(&intervals, a.len(), as_of);
            }
            let looked_up = Gate::PerMember(&intervals, as_of);
            assert!((0..a.len()).all(|slot| mask.gate().passes(slot) == looked_up.passes(slot)));
        }
    }
}
