//! A text's sense and subject: the sum of its words' rows, and cosines between such sums.
//!
//! Products are of integers, so every processor gives the same cosines.

use multiversion::multiversion;

use super::table::{self, DIMENSIONS, Row, SENSE};
use super::words::for_each_word;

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
    pub(super) fn add_word(&mut self, word: &[u8], hash: u64) {
        table::for_each_piece(word, hash, |number| add_row(&mut self.0, table::row(number)));
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum = sum.wrapping_add(more));
    }

    /// Each part at length 1, or all zeros.
    #[inline(always)]
    pub(super) fn units(&self) -> [f32; DIMENSIONS] {
        let mut units = self.0.map(|sum| sum as f32);
        for part in PARTS {
            let squares: f32 = lanes(&units[part.clone()], |sum, x| sum + x * x).iter().sum();
            let scale = squares.max(1.0).sqrt().recip();
            units[part].iter_mut().for_each(|x| *x *= scale);
        }
        units
    }
}

/// The direction of a sum, at a byte for each component.
#[derive(Clone)]
pub struct Vector {
    components: [u8; DIMENSIONS],
    /// What each part's product with a probe is multiplied by.
    scales: [f32; 2],
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn quantized(sum: &Sum) -> Vector {
    /// Adding this leaves a small number's nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let (units, mut vector) = (sum.units(), Vector::ZERO);
    for (part, scale) in PARTS.into_iter().zip(&mut vector.scales) {
        let larger = |most: f32, x: f32| if x.abs() > most { x.abs() } else { most };
        let largest = lanes(&units[part.clone()], larger).into_iter().fold(1e-6, larger);
        for (component, unit) in vector.components[part.clone()].iter_mut().zip(&units[part]) {
            *component = (unit * (127.0 / largest) + ROUNDER).to_bits() as u8;
        }
        *scale = largest / (127.0 * ONE);
    }
    vector
}

impl Vector {
    pub const ZERO: Self = Self { components: [0; DIMENSIONS], scales: [0.0; 2] };

    pub fn of(sum: &Sum) -> Self {
        quantized(sum)
    }
}

/// The cosines of two texts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Likeness {
    pub sense: f32,
    pub subject: f32,
}

/// The direction of a query.
pub struct Probe([i16; DIMENSIONS]);

#[inline(always)]
pub(super) fn dot(signed: &[u8], wide: &[i16]) -> i32 {
    let product = |(a, &b): (&u8, &i16)| i32::from(a.cast_signed()) * i32::from(b);
    signed.iter().zip(wide).map(product).fold(0, i32::wrapping_add)
}

impl Probe {
    /// None if the table knows none of the words.
    pub fn of(sum: &Sum) -> Option<Self> {
        let components = sum.units().map(|unit| (unit * ONE).round() as i16);
        components.iter().any(|&component| component != 0).then_some(Self(components))
    }

    #[inline(always)]
    pub fn likeness(&self, Vector { components, scales }: &Vector) -> Likeness {
        Likeness {
            sense: dot(&components[..SENSE], &self.0[..SENSE]) as f32 * scales[0],
            subject: dot(&components[SENSE..], &self.0[SENSE..]) as f32 * scales[1],
        }
    }

    /// The cosines of sense, and those of subject.
    pub fn scan(&self, vectors: &[Vector]) -> [Vec<f32>; 2] {
        scan(self, vectors)
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn scan(probe: &Probe, vectors: &[Vector]) -> [Vec<f32>; 2] {
    /// A scan waits on memory, and reading from several places in turn keeps more loads in flight.
    const STREAMS: usize = 8;
    let (mut senses, mut subjects) = (vec![0.0; vectors.len()], vec![0.0; vectors.len()]);
    let stride = vectors.len().div_ceil(STREAMS);
    for start in 0..stride {
        for at in (start..vectors.len()).step_by(stride) {
            Likeness { sense: senses[at], subject: subjects[at] } = probe.likeness(&vectors[at]);
        }
    }
    [senses, subjects]
}
