//! What kind of evidence a passage is: who said it, and what its sentences do.

use serde::{Deserialize, Serialize};

use super::turn::Turn;
use crate::meaning::Reading;

pub fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Chances, in 255ths.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Manner {
    /// It is an assistant's or a tool's, and not a person's.
    pub is_assistant: bool,
    /// These three are of the sentence that does so most.
    pub tells: u8,
    pub prefers: u8,
    pub declines: u8,
    /// These two are of its words on average.
    pub requests: u8,
    pub offers: u8,
}

/// Gathers a passage's sentences.
#[derive(Default)]
pub struct Sentences {
    most: [f32; 3],
    sums: [f32; 2],
    words: f32,
}

impl Sentences {
    pub fn add(&mut self, Reading { wording, words, .. }: &Reading) {
        let words = *words as f32;
        if words > 0.0 {
            let most = [wording.tells, wording.prefers, wording.declines];
            self.most = std::array::from_fn(|at| self.most[at].max(chance(most[at])));
            self.sums[0] += words * chance(wording.requests);
            self.sums[1] += words * chance(wording.offers);
            self.words += words;
        }
    }

    /// What was stored as a fact tells one, however it is worded.
    pub fn manner(&self, turn: Turn<'_>) -> Manner {
        let byte = |share: f32| (share * 255.0).round() as u8;
        let [tells, prefers, declines] = self.most.map(byte);
        let [requests, offers] = self.sums.map(|sum| byte(sum / self.words.max(1.0)));
        if matches!(turn.role, "assistant" | "tool") {
            Manner { is_assistant: true, declines, offers, ..Manner::default() }
        } else if turn.thread.is_none() {
            Manner { tells: u8::MAX, prefers, ..Manner::default() }
        } else {
            Manner { tells, prefers, requests, ..Manner::default() }
        }
    }
}

#[inline(always)]
pub fn share(byte: u8) -> f32 {
    f32::from(byte) * (1.0 / 255.0)
}
