//! Ranks records by a weighted combination of scores, with a vectorised filter before the
//! exact arithmetic.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use multiversion::multiversion;
use serde::Deserialize;

use crate::decay::{self, Curve};

const BLOCK: usize = 128;

/// How the weighted scores of the sources that hold a record combine.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[allow(missing_docs)]
pub enum Aggregate {
    #[default]
    Sum,
    Min,
    Max,
}

impl Aggregate {
    /// NaN stands for a source that does not hold the record. No aggregate falls when a part
    /// rises, so ceilings combine into a ceiling.
    #[inline(always)]
    fn combine(self, so_far: f64, next: f64) -> f64 {
        match self {
            Self::Sum => or(so_far + or(next, 0.0), next),
            Self::Min => so_far.min(next),
            Self::Max => so_far.max(next),
        }
    }

    #[inline(always)]
    fn combine_all(self, so_far: &mut [f64; BLOCK], next: &[f64; BLOCK]) {
        for at in 0..BLOCK {
            so_far[at] = self.combine(so_far[at], next[at]);
        }
    }
}

#[inline(always)]
fn or(value: f64, absent: f64) -> f64 {
    if value.is_nan() { absent } else { value }
}

/// One cycle of a decay field.
pub struct Wave<'a> {
    /// Each record's amplitude.
    pub amplitudes: &'a [f64],
    /// The amplitude of records that have none of their own.
    pub declared: f64,
    /// What an amplitude of 1 adds now.
    pub height: f64,
}

/// A decay field, as columns.
pub struct Decay<'a> {
    /// Timestamps, base scores and confidences.
    pub columns: [&'a [f64]; 3],
    /// Ceilings on the decayed scores, if they are at hand.
    pub forecast: Option<&'a [f32]>,
    /// How the scores fade.
    pub curve: Curve,
    /// The time of the query.
    pub now: f64,
    /// Its cycles.
    pub waves: Vec<Wave<'a>>,
    /// The pressure for each day, and when each record's was last resolved.
    pub pressure: Option<(f64, &'a [f64])>,
}

impl Decay<'_> {
    fn rhythm(&self, slot: usize) -> f64 {
        let cycles = self.waves.iter().map(|w| or(w.amplitudes[slot], w.declared) * w.height);
        let pending =
            |(rate, since): (f64, &[f64])| rate * decay::days_pending(self.now, since[slot]);
        cycles.fold(0.0, |sum, part| sum + part) + self.pressure.map_or(0.0, pending)
    }

    /// `rhythm` for a block of slots. Going a column at a time lets the loops vectorise.
    #[inline(always)]
    fn rhythms(&self, slots: Range<usize>) -> [f64; BLOCK] {
        let mut sums = [0.0; BLOCK];
        for wave in &self.waves {
            for (sum, &amplitude) in sums.iter_mut().zip(&wave.amplitudes[slots.clone()]) {
                *sum += or(amplitude, wave.declared) * wave.height;
            }
        }
        if let Some((rate, resolved)) = self.pressure {
            for (sum, &since) in sums.iter_mut().zip(&resolved[slots]) {
                *sum += rate * decay::days_pending(self.now, since);
            }
        }
        sums
    }

    fn has_rhythm(&self) -> bool {
        !self.waves.is_empty() || self.pressure.is_some()
    }
}

/// Where a score comes from.
pub enum Source<'a> {
    /// A decayed score.
    Decay(Decay<'a>),
    /// A value by slot, and the value of records without one; NaN if they are not held.
    Values(&'a [f64], f64),
}

impl Source<'_> {
    fn exact(&self, slot: usize) -> f64 {
        match self {
            Self::Values(values, absent) => or(values[slot], *absent),
            Self::Decay(field) => {
                let [timestamp, base, confidence] = field.columns.map(|column| column[slot]);
                base * field.curve.factor(field.now, timestamp, confidence) + field.rhythm(slot)
            }
        }
    }

    #[inline(always)]
    fn ceilings(&self, weight: f64, slots: Range<usize>, out: &mut [f64]) {
        match self {
            Self::Values(values, absent) => {
                for (out, &value) in out.iter_mut().zip(&values[slots]) {
                    *out = weight * or(value, *absent);
                }
            }
            Self::Decay(field) => {
                if let Some(forecast) = field.forecast.filter(|_| weight > 0.0) {
                    for (out, &ceiling) in out.iter_mut().zip(&forecast[slots.clone()]) {
                        *out = weight * f64::from(ceiling);
                    }
                } else {
                    let columns = field.columns.map(|column| &column[slots.clone()]);
                    decay::ceilings(field.curve, (field.now, field.now), weight, columns, out);
                }
                if field.has_rhythm() {
                    for (out, rhythm) in out.iter_mut().zip(&field.rhythms(slots)) {
                        // The exact score rounds in another order.
                        let added = weight * rhythm;
                        *out += added + added.abs() * 1e-12;
                    }
                }
            }
        }
    }
}

/// Weighted sources, and how they combine.
pub struct Composite<'a> {
    /// Each source with its weight.
    pub sources: Vec<(f64, Source<'a>)>,
    /// How they combine.
    pub aggregate: Aggregate,
}

impl Composite<'_> {
    /// A record's score; NaN if no source holds it.
    pub fn exact(&self, slot: usize) -> f64 {
        self.sources.iter().fold(f64::NAN, |so_far, (weight, source)| {
            self.aggregate.combine(so_far, weight * source.exact(slot))
        })
    }

    /// The weight and the forecast of a plain ranking by decay, whose ceilings need no arithmetic.
    fn only_forecast(&self) -> Option<(f64, &[f32])> {
        match &self.sources[..] {
            [(weight, Source::Decay(field))] if *weight > 0.0 && !field.has_rhythm() => {
                Some((*weight, field.forecast?))
            }
            _ => None,
        }
    }

    /// Calls `consider` once for each of `count` slots whose score may reach the floor. It returns
    /// the new floor.
    pub fn scan(&self, count: usize, mut floor: f64, mut consider: impl FnMut(usize) -> f64) {
        let mut ceilings = [0.0; BLOCK];
        let block = |start: usize| start..count.min(start + BLOCK);
        let forecast = self.only_forecast();
        let peak = |start| match forecast {
            Some((weight, all)) => Peak(weight * f64::from(highest(&all[block(start)])), start),
            None => Peak(fill_block(self, block(start), &mut ceilings), start),
        };
        let mut peaks: BinaryHeap<_> = (0..count).step_by(BLOCK).map(peak).collect();

        // The best slot of each of the best blocks comes first, which leaves little else above
        // the floor.
        let mut opened = Vec::new();
        while let Some(Peak(peak, start)) = peaks.pop().filter(|best| best.0 >= floor) {
            fill_block(self, block(start), &mut ceilings);
            let best = block(start).find(|slot| ceilings[slot - start] == peak);
            floor = best.map_or(floor, &mut consider);
            opened.push((peak, start, best));
        }
        for (peak, start, best) in opened {
            if peak < floor {
                break;
            }
            fill_block(self, block(start), &mut ceilings);
            for slot in block(start).rev() {
                if ceilings[slot - start] >= floor && Some(slot) != best {
                    floor = consider(slot);
                }
            }
        }
    }
}

/// The highest ceiling in a block, and the block's first slot.
#[derive(PartialEq)]
struct Peak(f64, usize);

impl Ord for Peak {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for Peak {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for Peak {}

/// Fills in the ceilings of a block of slots, and returns the highest.
#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn fill_block(composite: &Composite<'_>, slots: Range<usize>, out: &mut [f64; BLOCK]) -> f64 {
    let used = if composite.sources.is_empty() { 0 } else { slots.len() };
    out[used..].fill(f64::NAN);
    for (at, (weight, source)) in composite.sources.iter().enumerate() {
        if at == 0 {
            source.ceilings(*weight, slots.clone(), &mut out[..used]);
            continue;
        }
        let mut part = [f64::NAN; BLOCK];
        source.ceilings(*weight, slots.clone(), &mut part[..used]);
        // With the choice outside the loop, each loop vectorises.
        match composite.aggregate {
            Aggregate::Sum => Aggregate::Sum.combine_all(out, &part),
            Aggregate::Min => Aggregate::Min.combine_all(out, &part),
            Aggregate::Max => Aggregate::Max.combine_all(out, &part),
        }
    }
    highest_of(out, f64::NEG_INFINITY)
}

#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn highest(forecast: &[f32]) -> f32 {
    highest_of(forecast, f32::NEG_INFINITY)
}

/// Separate lanes let the compiler vectorise a maximum.
#[inline(always)]
fn highest_of<T: Copy + PartialOrd>(values: &[T], least: T) -> T {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [least; 16];
    for chunk in chunks {
        for lane in 0..16 {
            lanes[lane] = higher(lanes[lane], chunk[lane]);
        }
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] = higher(lanes[lane], lanes[lane + width]);
        }
    }
    rest.iter().copied().fold(lanes[0], higher)
}

/// Passes over a NaN in `next`, in one instruction.
#[inline(always)]
fn higher<T: PartialOrd>(best: T, next: T) -> T {
    if next > best { next } else { best }
}
