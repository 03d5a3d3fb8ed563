//! A text's sense and subject: the sum of its words' rows, and cosines between such sums.
//!
//! Products are of integers, so every processor gives the same cosines.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::table::{self, DIMENSIONS, Row, SENSE, SUBJECT};
use super::words::for_each_word;
use crate::vectors::STREAMS;

const PARTS: [std::ops::Range<usize>; 2] = [0..SENSE, SENSE..DIMENSIONS];
/// What a component of 1 is in a probe.
const ONE: f32 = 16_384.0;

/// The weighted rows of some words, added up.
#[derive(Clone)]
pub struct Sum([i32; DIMENSIONS]);

impl Default for Sum {
    fn default() -> Self {
        Self([0; DIMENSIONS])
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn add_row(sums: &mut [i32; DIMENSIONS], row: &Row) {
    for (part, weight) in PARTS.into_iter().zip(&row[DIMENSIONS..]) {
        for (sum, value) in sums[part.clone()].iter_mut().zip(&row[part]) {
            *sum = sum.wrapping_add((i16::from(value.cast_signed()) * i16::from(*weight)).into());
        }
    }
}

/// In lanes, which fixes the order of the additions and lets them run side by side.
#[inline(always)]
fn lanes(values: &[f32], fold: impl Fn(f32, f32) -> f32) -> [f32; 16] {
    let step =
        |kept: [f32; 16], next: &[f32; 16]| std::array::from_fn(|at| fold(kept[at], next[at]));
    values.as_chunks().0.iter().fold([0.0; 16], step)
}

impl Sum {
    pub fn of(text: &str) -> Self {
        let mut sum = Self::default();
        for_each_word(text, |word| sum.add_word(word, table::hash(word)));
        sum
    }

    #[inline]
    pub fn add_word(&mut self, word: &[u8], hash: u64) {
        table::for_each_piece(word, hash, |number| add_row(&mut self.0, table::row(number)));
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum = sum.wrapping_add(more));
    }

    pub fn parts(&self) -> (Sense, Subject) {
        quantized(self)
    }

    /// Each part at length 1, or all zeros.
    #[inline(always)]
    pub fn units(&self) -> [f32; DIMENSIONS] {
        let mut units = self.0.map(|sum| sum as f32);
        for part in PARTS {
            let squares: f32 = lanes(&units[part.clone()], |sum, x| sum + x * x).iter().sum();
            let scale = squares.max(1.0).sqrt().recip();
            units[part].iter_mut().for_each(|x| *x *= scale);
        }
        units
    }
}

/// One part of a sum's direction, at a byte for each component.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part<const N: usize> {
    #[serde(with = "serde_bytes")]
    components: [u8; N],
    /// What its product with a probe is multiplied by.
    scale: f32,
}

pub type Sense = Part<SENSE>;
pub type Subject = Part<SUBJECT>;

impl<const N: usize> Part<N> {
    pub const ZERO: Self = Self { components: [0; N], scale: 0.0 };

    #[inline(always)]
    fn of(unit: &[f32]) -> Self {
        /// Adding this leaves a small number's nearest integer in the low bits.
        const ROUNDER: f32 = 12_582_912.0;
        let larger = |most: f32, x: f32| if x.abs() > most { x.abs() } else { most };
        let largest = lanes(unit, larger).into_iter().fold(1e-6, larger);
        let mut part = Self { scale: largest / (127.0 * ONE), ..Self::ZERO };
        for (component, value) in part.components.iter_mut().zip(unit) {
            *component = (value * (127.0 / largest) + ROUNDER).to_bits() as u8;
        }
        part
    }

    #[inline(always)]
    fn cosine(&self, probe: &[i16]) -> f32 {
        dot::<N>(&self.components, probe) as f32 * self.scale
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn quantized(sum: &Sum) -> (Sense, Subject) {
    let units = sum.units();
    (Part::of(&units[..SENSE]), Part::of(&units[SENSE..]))
}

/// The direction of a query.
pub struct Probe([i16; DIMENSIONS]);

/// A plain loop, since an iterator's own would not be compiled for the caller's processor.
#[inline(always)]
pub(super) fn dot<const N: usize>(signed: &[u8], wide: &[i16]) -> i32 {
    let (signed, wide, mut sum) = (&signed[..N], &wide[..N], 0i32);
    for at in 0..N {
        sum = sum.wrapping_add(i32::from(signed[at].cast_signed()) * i32::from(wide[at]));
    }
    sum
}

impl Probe {
    /// None if the table knows none of the words.
    pub fn of(sum: &Sum) -> Option<Self> {
        let components = sum.units().map(|unit| (unit * ONE).round() as i16);
        components.iter().any(|&component| component != 0).then_some(Self(components))
    }

    pub fn sense(&self, sense: &Sense) -> f32 {
        sense.cosine(&self.0)
    }

    pub fn subject(&self, subject: &Subject) -> f32 {
        subject.cosine(&self.0[SENSE..])
    }

    pub fn subjects(&self, subjects: &[Subject]) -> Vec<f32> {
        scan(&self.0[SENSE..], subjects)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn scan(probe: &[i16], subjects: &[Subject]) -> Vec<f32> {
    let probe: [i16; SUBJECT] = std::array::from_fn(|at| probe[at]);
    let mut cosines = vec![0.0; subjects.len()];
    let stride = subjects.len().div_ceil(STREAMS);
    for start in 0..stride {
        for at in (start..subjects.len()).step_by(stride) {
            cosines[at] = subjects[at].cosine(&probe);
        }
    }
    cosines
}
