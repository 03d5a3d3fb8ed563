//! What a sentence does, by a logistic regression on its words, their pairs and its meaning.

use multiversion::multiversion;

use super::table::{self, DIMENSIONS};
use super::vector::Sum;
use super::words::for_each_word;

/// A byte for each head in each bucket. Then floats for each head: the scale of those bytes, the
/// bias, and a weight for each dimension.
static FILE: &[u8] = include_bytes!("wording.bin");
const HEADS: usize = 8;
const BUCKETS: usize = 1 << 16;

/// The log odds of each thing that a sentence may do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wording {
    /// It tells something of the speaker's life or work.
    pub tells: f32,
    /// It states a taste, a limit or a standing instruction.
    pub prefers: f32,
    /// It asks a question, or for something to be done.
    pub requests: f32,
    /// It says that the speaker does not know, or cannot help.
    pub declines: f32,
    /// It offers help, or is a pleasantry of an assistant.
    pub offers: f32,
    /// As a prompt, it is better answered by someone who knows the user.
    pub personal: f32,
    /// As a prompt, it asks for something that was said before.
    pub recalls: f32,
    /// As a prompt, it is a greeting or thanks.
    pub social: f32,
}

/// Whether a prompt asks for something that was said before, and gives no task.
pub fn asks_of_the_past(prompt: &str) -> bool {
    Reading::of(prompt).wording.recalls > 0.0
}

/// One pass over a sentence.
pub struct Reading {
    pub sum: Sum,
    pub wording: Wording,
    pub words: usize,
}

impl Reading {
    pub fn of(sentence: &str) -> Self {
        let (mut sum, mut counted, mut words, mut before) = (Sum::default(), [0; HEADS], 0, 1u64);
        for_each_word(sentence, |word| {
            let hash = table::hash(word);
            sum.add_word(word, hash);
            for gram in [hash, table::mixed(before.wrapping_mul(3).wrapping_add(hash))] {
                let weights: &[u8; HEADS] = &FILE.as_chunks().0[(gram >> 48) as usize];
                counted = std::array::from_fn(|at| counted[at] + i32::from(weights[at] as i8));
            }
            (words, before) = (words + 1, hash);
        });
        let [tells, prefers, requests, declines, offers, personal, recalls, social] =
            odds(&sum, counted, words);
        let wording =
            Wording { tells, prefers, requests, declines, offers, personal, recalls, social };
        Self { sum, wording, words }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn odds(sum: &Sum, counted: [i32; HEADS], words: usize) -> [f32; HEADS] {
    let rows = &FILE[HEADS * BUCKETS..].as_chunks::<4>().0.as_chunks::<HEADS>().0[..DIMENSIONS + 2];
    let [scales, biases] = [0, 1].map(|at| rows[at].map(f32::from_le_bytes));
    // Four sums side by side, so that no addition waits for the one before.
    let mut sums = [[0.0; HEADS]; 4];
    for (units, rows) in sum.units().as_chunks::<4>().0.iter().zip(rows[2..].as_chunks::<4>().0) {
        for lane in 0..4 {
            for head in 0..HEADS {
                sums[lane][head] += units[lane] * f32::from_le_bytes(rows[lane][head]);
            }
        }
    }
    let root = ((2 * words).max(1) as f32).sqrt();
    std::array::from_fn(|head| {
        let by_meaning: f32 = sums.iter().map(|lane| lane[head]).sum();
        counted[head] as f32 * scales[head] / root + biases[head] + by_meaning
    })
}
