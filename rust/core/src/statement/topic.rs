//! A statement's topic: a direction that it shares with what may replace it.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::network::{Gist, State, gate};
use super::tokens::Token;
use super::weights::{HIDDEN, STRESS, TO_TOPIC, TOPIC, WIDTH};
use crate::meaning::hash;
use crate::text::Language;

/// What a component of 1 would be. None of a direction's comes near that.
const ONE: f32 = 255.0;

/// At a byte for each component, so that every processor gives the same cosines.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Topic(#[serde(with = "serde_big_array::BigArray")] [i8; TOPIC]);

/// Each word has a direction of its own, so that a name which no table has still marks a topic.
fn add_signs(sums: &mut [f32; TOPIC], bits: u64, weight: f32) {
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum += if bits >> at & 1 == 1 { weight } else { -weight } / 8.0;
    }
}

fn unit(sums: [f32; TOPIC]) -> [f32; TOPIC] {
    let length = sums.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-6);
    sums.map(|x| x / length)
}

pub(super) fn direction(tokens: &[Token], states: &[State], gist: &Gist) -> [f32; TOPIC] {
    let (mut stressed, mut signs) = ([0.0; WIDTH], [0.0; TOPIC]);
    for (token, state) in tokens.iter().zip(states) {
        let [of_meaning, of_name] = STRESS.inlined(&[state]).map(gate);
        stressed.iter_mut().zip(&state[2 * HIDDEN..]).for_each(|(sum, x)| *sum += of_meaning * x);
        token.identity().into_iter().for_each(|bits| add_signs(&mut signs, bits, of_name));
    }
    let meant = TO_TOPIC.of(&[&stressed, &gist.learned, &gist.meant]);
    unit(std::array::from_fn(|at| meant[at] + signs[at]))
}

impl Topic {
    /// Like no other.
    pub const NONE: Self = Self([0; TOPIC]);

    pub(super) fn along(direction: [f32; TOPIC]) -> Self {
        Self(direction.map(|x| (x * ONE).round() as i8))
    }

    /// For a language that the model lacks. Its cosines are about those of sets of words.
    pub(super) fn of_words(text: &str) -> Self {
        let mut sums = [0.0; TOPIC];
        Language::ENGLISH
            .for_each_term(text, |term| add_signs(&mut sums, hash(term.as_bytes()), 1.0));
        Self::along(unit(sums))
    }

    #[inline(always)]
    fn product(&self, wide: &[i16; TOPIC]) -> i32 {
        let mut sum = 0i32;
        for (&ours, &theirs) in self.0.iter().zip(wide) {
            sum = sum.wrapping_add(i32::from(ours) * i32::from(theirs));
        }
        sum
    }

    /// The places of those whose cosine with it is at least so much, each with that cosine.
    pub fn near(&self, topics: &[Self], least: f32) -> Vec<(u32, f32)> {
        self.some_near(topics, None, least, usize::MAX)
    }

    /// The same, of those that are `wanted`, and only until it has `most`.
    pub fn some_near(
        &self,
        topics: &[Self],
        wanted: Option<&[bool]>,
        least: f32,
        most: usize,
    ) -> Vec<(u32, f32)> {
        scan(&self.0.map(i16::from), topics, wanted, (least * ONE * ONE).ceil() as i32, most)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn scan(
    wide: &[i16; TOPIC],
    topics: &[Topic],
    wanted: Option<&[bool]>,
    least: i32,
    most: usize,
) -> Vec<(u32, f32)> {
    let mut near = Vec::new();
    for (at, topic) in topics.iter().enumerate() {
        if wanted.is_none_or(|wanted| wanted[at])
            && let product = topic.product(wide)
            && product >= least
        {
            near.push((at as u32, product as f32 / (ONE * ONE)));
            if near.len() == most {
                break;
            }
        }
    }
    near
}
