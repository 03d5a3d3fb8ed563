//! The layers of the network, which are read in place.

use multiversion::multiversion;

use super::subject::Subject;
use crate::meaning::DIMENSIONS;

pub const WIDTH: usize = 64;
pub const HIDDEN: usize = 48;
/// A token's state: both passes, then its input.
pub const STATE: usize = 2 * HIDDEN + WIDTH;
pub const GIST: usize = 96;
pub const TOPIC: usize = 64;
pub const MANNER: usize = 8;
pub const COMPARED: usize = 24;
const JUDGED: usize = 48;
pub const KINDS: usize = 13;
/// A request may call for any of the first so many subjects.
pub const NEEDS: usize = 7;
pub const HEADS: usize = KINDS + Subject::COUNT + NEEDS + 1;

pub const WORDS: usize = 6144;
/// A word that was not learned counts as its band of frequency, or after those as unknown.
pub const BANDS: [usize; 3] = [2000, 8000, 30_000];
pub const ENDINGS: usize = 512;
pub const OPENINGS: usize = 2048;
const WORD_ROWS: usize = WORDS + BANDS.len() + 2;

#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

/// The hashes of the learned words in order, the embeddings at a byte each, and then the layers.
static FILE: &Aligned<[u8]> = &Aligned(*include_bytes!("weights.bin"));

pub fn learned_row(hash: u64) -> Option<usize> {
    let hashes = &FILE.0.as_chunks().0[..WORDS];
    hashes.binary_search_by_key(&hash, |bytes| u64::from_le_bytes(*bytes)).ok()
}

pub fn embedded(word: usize, ending: usize, opening: usize) -> [f32; WIDTH] {
    let rows: &[[u8; WIDTH]] = FILE.0[8 * WORDS..].as_chunks().0;
    let rows = [word, WORD_ROWS + ending, WORD_ROWS + ENDINGS + opening].map(|at| &rows[at]);
    std::array::from_fn(|at| rows.iter().map(|row| f32::from(row[at].cast_signed()) / 128.0).sum())
}

/// A matrix with a row for each input. A last row beyond those is a bias.
#[derive(Clone, Copy)]
pub struct Layer<const OUT: usize> {
    start: usize,
    rows: usize,
}

const FIRST: Layer<0> =
    Layer { start: 8 * WORDS + (WORD_ROWS + ENDINGS + OPENINGS) * WIDTH, rows: 0 };
pub const MEANING: Layer<WIDTH> = FIRST.then(DIMENSIONS);
pub const GATES: Layer<{ 6 * HIDDEN }> = MEANING.then(WIDTH);
pub const SHAPES: Layer<{ 6 * HIDDEN }> = GATES.then(24);
pub const AHEAD: Layer<{ 3 * HIDDEN }> = SHAPES.then(HIDDEN);
pub const BACK: Layer<{ 3 * HIDDEN }> = AHEAD.then(HIDDEN);
pub const TO_GIST: Layer<GIST> = BACK.then(2 * STATE + 2 * HIDDEN + DIMENSIONS + 1);
pub const TO_HEADS: Layer<HEADS> = TO_GIST.then(GIST + DIMENSIONS + 1);
pub const STRESS: Layer<2> = TO_HEADS.then(STATE + 1);
pub const TO_TOPIC: Layer<TOPIC> = STRESS.then(WIDTH + GIST + DIMENSIONS);
pub const TO_MANNER: Layer<MANNER> = TO_TOPIC.then(GIST + 1);
pub const COMPARE: Layer<{ 4 * COMPARED }> = TO_MANNER.then(STATE + 1);
pub const JUDGE: Layer<JUDGED> = COMPARE.then(2 * MANNER + 4 * COMPARED + Subject::COUNT + 3);
pub const RELATIONS: Layer<3> = JUDGE.then(JUDGED + 1);
const _: () = assert!(RELATIONS.then::<0>(0).start == include_bytes!("weights.bin").len());

impl<const OUT: usize> Layer<OUT> {
    const fn then<const NEXT: usize>(self, rows: usize) -> Layer<NEXT> {
        Layer { start: self.start + 4 * OUT * self.rows, rows }
    }

    #[inline(always)]
    fn all(self) -> &'static [[[u8; 4]; OUT]] {
        &FILE.0[self.start..].as_chunks().0.as_chunks().0[..self.rows]
    }

    #[inline(always)]
    pub fn row(self, at: usize) -> [f32; OUT] {
        let (row, mut values) = (&self.all()[at], [0.0; OUT]);
        for at in 0..OUT {
            values[at] = f32::from_le_bytes(row[at]);
        }
        values
    }

    /// The sums run in one order, with no fused step, so every processor gives the same bits.
    #[inline(always)]
    pub fn inlined(self, inputs: &[&[f32]]) -> [f32; OUT] {
        let (mut rows, mut sums) = (self.all(), [0.0; OUT]);
        if inputs.iter().map(|part| part.len()).sum::<usize>() < self.rows {
            sums = self.row(self.rows - 1);
        }
        for part in inputs {
            for (&input, row) in part.iter().zip(rows) {
                for at in 0..OUT {
                    sums[at] += input * f32::from_le_bytes(row[at]);
                }
            }
            rows = &rows[part.len()..];
        }
        sums
    }

    /// Takes its inputs in parts.
    pub fn of(self, inputs: &[&[f32]]) -> [f32; OUT] {
        product(self, inputs)
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn product<const OUT: usize>(layer: Layer<OUT>, inputs: &[&[f32]]) -> [f32; OUT] {
    layer.inlined(inputs)
}
