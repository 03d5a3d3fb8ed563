//! Runs the network over tokens: a state for each, and what a stretch of them comes to.

use std::borrow::Cow;

use multiversion::multiversion;
use once_cell::race::OnceBox;

use super::subject::Subject;
use super::tokens::Token;
use super::weights::{
    self, AHEAD, BACK, BANDS, ENDINGS, GATES, GIST, HEADS, HIDDEN, KINDS, MEANING, NEEDS, OPENINGS,
    SHAPES, STATE, TO_GIST, TO_HEADS, WIDTH, WORDS,
};
use crate::meaning::{DIMENSIONS, Sum, hash, rank};

pub type State = [f32; STATE];

/// What a stretch of tokens comes to: by the network, and by the word table alone.
#[derive(Clone)]
pub struct Gist {
    pub learned: [f32; GIST],
    pub meant: [f32; DIMENSIONS],
}

/// The hyperbolic tangent as a continued fraction, which every processor rounds alike.
#[inline(always)]
pub fn squash(x: f32) -> f32 {
    let x = x.clamp(-4.97, 4.97);
    let s = x * x;
    x * (135_135.0 + s * (17_325.0 + s * (378.0 + s)))
        / (135_135.0 + s * (62_370.0 + s * (3150.0 + s * 28.0)))
}

#[inline(always)]
pub fn gate(x: f32) -> f32 {
    0.5 + 0.5 * squash(x / 2.0)
}

pub fn directions(token: &Token) -> [f32; DIMENSIONS] {
    if token.is_mark() { [0.0; DIMENSIONS] } else { Sum::of(token.spelling()).units() }
}

/// What a word gives the network wherever it stands.
#[derive(Clone)]
struct Input {
    values: [f32; WIDTH],
    gates: [f32; 6 * HIDDEN],
}

impl Input {
    fn new(token: &Token, row: usize) -> Self {
        let word = token.spelling().as_bytes();
        let edges = [&word[word.len().saturating_sub(3)..], &word[..word.len().min(4)]];
        let [ending, opening] = edges.map(|edge| (hash(edge) >> 32) as usize);
        let learned = weights::embedded(row, ending % ENDINGS, opening % OPENINGS);
        let meant = MEANING.of(&[&directions(token)]);
        let values = std::array::from_fn(|at| learned[at] + meant[at]);
        Self { values, gates: GATES.of(&[&values]) }
    }

    fn of(token: &Token) -> Cow<'static, Self> {
        // Threads race to fill one. A lock could be caught held by a fork.
        static LEARNED: [OnceBox<Input>; WORDS] = [const { OnceBox::new() }; WORDS];
        let word = token.spelling();
        if let Some(row) = weights::learned_row(hash(word.as_bytes())) {
            return Cow::Borrowed(LEARNED[row].get_or_init(|| Box::new(Self::new(token, row))));
        }
        let band = |rank: usize| BANDS.iter().filter(|&&edge| rank >= edge).count();
        Cow::Owned(Self::new(token, WORDS + rank(word).map_or(BANDS.len() + 1, band)))
    }
}

pub fn states(tokens: &[Token]) -> Vec<State> {
    let inputs: Vec<_> = tokens.iter().map(Input::of).collect();
    both_passes(tokens, &inputs)
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn both_passes(tokens: &[Token], inputs: &[Cow<'_, Input>]) -> Vec<State> {
    let mut states = vec![[0.0; STATE]; tokens.len()];
    for (side, layer) in [AHEAD, BACK].into_iter().enumerate() {
        let mut state = [0.0; HIDDEN];
        for step in 0..tokens.len() {
            let token = if side == 0 { step } else { tokens.len() - 1 - step };
            let shape = SHAPES.row(tokens[token].shape.into());
            let of_word = &inputs[token].gates[3 * HIDDEN * side..][..3 * HIDDEN];
            let of_shape = &shape[3 * HIDDEN * side..][..3 * HIDDEN];
            let held = layer.inlined(&[&state]);
            for (at, state) in state.iter_mut().enumerate() {
                let [r, z, n] = [at, HIDDEN + at, 2 * HIDDEN + at];
                let recalled = gate(of_word[r] + of_shape[r] + held[r]);
                let kept = gate(of_word[z] + of_shape[z] + held[z]);
                let new = squash(of_word[n] + of_shape[n] + recalled * held[n]);
                *state = kept * *state + (1.0 - kept) * new;
            }
            states[token][HIDDEN * side..][..HIDDEN].copy_from_slice(&state);
        }
    }
    for (state, input) in states.iter_mut().zip(inputs) {
        state[2 * HIDDEN..].copy_from_slice(&input.values);
    }
    states
}

/// The largest and the mean of each component.
pub struct Pooled([State; 2]);

#[multiversion(targets("x86_64+avx2"))]
pub fn pooled(states: &[State]) -> Pooled {
    let (mut most, mut mean) = ([f32::MIN; STATE], [0.0; STATE]);
    let share = (states.len() as f32).recip();
    for state in states {
        for at in 0..STATE {
            most[at] = if state[at] > most[at] { state[at] } else { most[at] };
            mean[at] += state[at] * share;
        }
    }
    Pooled([most, mean])
}

impl Pooled {
    pub fn gist(&self, tokens: &[Token], whole: &Self) -> Gist {
        let mut sum = Sum::default();
        for word in
            tokens.iter().filter(|token| !token.is_mark()).map(|token| token.spelling().as_bytes())
        {
            sum.add_word(word, hash(word));
        }
        let meant = sum.units().map(|x| 3.0 * x);
        let learned = TO_GIST.of(&[&self.0[0], &self.0[1], &whole.0[0][..2 * HIDDEN], &meant]);
        Gist { learned: learned.map(|x| x.max(0.0)), meant }
    }
}

/// The log odds that a gist gives.
pub struct Heads([f32; HEADS]);

impl Heads {
    pub fn of(gist: &Gist) -> Self {
        Self(TO_HEADS.of(&[&gist.learned, &gist.meant]))
    }

    /// The chance of each kind.
    pub fn kinds(&self) -> [f32; KINDS] {
        chances(std::array::from_fn(|at| self.0[at]))
    }

    pub fn subjects(&self) -> [f32; Subject::COUNT] {
        std::array::from_fn(|at| self.0[KINDS + at])
    }

    pub fn needs(&self) -> [f32; NEEDS] {
        std::array::from_fn(|at| self.0[KINDS + Subject::COUNT + at])
    }

    /// Whether it starts a statement of its own, after a sentence that states something.
    pub fn opens(&self) -> bool {
        self.0[HEADS - 1] > 0.0
    }
}

pub fn chances<const N: usize>(odds: [f32; N]) -> [f32; N] {
    let most = odds.into_iter().fold(f32::MIN, f32::max);
    let powers = odds.map(|one| (one - most).exp());
    let total: f32 = powers.iter().sum();
    powers.map(|power| power / total)
}
