//! Adjusts a match by age, importance and confidence.
//!
//! Each adds a bounded share of the score so far. So they settle which of two like matches
//! wins, and a good old match still beats a poor new one.

use serde::Deserialize;

use super::page::Place;
use crate::decay::Curve;

pub const NAMES: [&str; 3] = ["recency", "importance", "confidence"];
/// That of an entry which was given none.
const DEFAULT_IMPORTANCE: f64 = 0.5;

/// The numbers are the largest share of the score that each part can add.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriorWeights {
    recency: f64,
    importance: f64,
    confidence: f64,
    /// Whether an entry that restates an earlier one matches at least as well.
    restatement: bool,
}

/// What the prior reads, by slot.
pub struct Prior<'a> {
    /// Timestamps, base scores and the confidences that bend decay.
    pub decay: [&'a [f64]; 3],
    pub curve: Curve,
    pub confidences: &'a [f64],
    pub initial_confidence: f64,
    /// No base score and no confidence is above these. Neither is negative.
    pub highest_base: f64,
    pub highest_confidence: f64,
    pub now: f64,
}

pub struct WeightedPrior<'a> {
    prior: &'a Prior<'a>,
    weights: &'a PriorWeights,
    peak: f64,
}

impl Prior<'_> {
    pub(super) fn weighted<'a>(&'a self, weights: &'a PriorWeights) -> WeightedPrior<'a> {
        WeightedPrior { prior: self, weights, peak: self.curve.peak() }
    }
}

impl WeightedPrior<'_> {
    /// The share of a score that this importance adds.
    #[inline(always)]
    fn lift(&self, importance: f64) -> f64 {
        self.weights.importance * importance / (1.0 + importance.abs())
    }

    #[inline(always)]
    fn adjust(&self, slot: usize, matched: f64, freshness: f64) -> [f64; 3] {
        let base = self.prior.decay[1][slot];
        let trust = self.prior.confidences[slot] - self.prior.initial_confidence;
        let trust = if trust.is_nan() { 0.0 } else { trust };
        let recency = matched.abs() * self.weights.recency * freshness;
        let score = matched + recency;
        let importance = score.abs() * self.lift(base);
        [recency, importance, (score + importance).abs() * self.weights.confidence * trust]
    }

    /// The timestamp, and the confidence that bends its decay.
    fn age(&self, slot: usize) -> [f64; 2] {
        [self.prior.decay[0][slot], self.prior.decay[2][slot]]
    }

    /// What each part adds to a match, in the order of `NAMES`.
    fn shares(&self, slot: usize, matched: f64, [timestamp, bend]: [f64; 2]) -> [f64; 3] {
        let factor = self.prior.curve.factor(self.prior.now, timestamp, bend);
        self.adjust(slot, matched, factor / self.peak)
    }

    /// What to multiply a match's own shares by, and the shares of the prior to show beside them.
    ///
    /// What the default importance would add is no reason for a rank, so it is spread over the
    /// shares that it multiplies. Only the difference from it is shown.
    pub fn explain(&self, slot: usize, matched: f64) -> (f64, [f64; 3]) {
        let [recency, _, confidence] = self.shares(slot, matched, self.age(slot));
        let (usual, score) = (self.lift(DEFAULT_IMPORTANCE), matched + recency);
        let scale = 1.0 + usual.copysign(score);
        let importance = score.abs() * (self.lift(self.prior.decay[1][slot]) - usual);
        (scale, [recency * scale, importance, confidence])
    }

    /// Adds the prior to each place's match.
    pub fn raise(&self, places: &mut [Place]) {
        // In a loop of their own, the reads from memory overlap.
        let ages: Vec<_> = places.iter().map(|place| self.age(place.slot as usize)).collect();
        for (place, age) in places.iter_mut().zip(ages) {
            place.score += self.shares(place.slot as usize, place.score, age).iter().sum::<f64>();
        }
    }

    /// No lower match can reach this score, whatever its entry's prior.
    pub fn least_match(&self, score: f64) -> f64 {
        let Prior { highest_base, highest_confidence, initial_confidence, .. } = *self.prior;
        let trust = self.weights.confidence * (highest_confidence - initial_confidence).max(0.0);
        let most = (1.0 + self.weights.recency) * (1.0 + self.lift(highest_base)) * (1.0 + trust);
        if score > 0.0 { score / most } else { f64::MIN }
    }

    pub fn favours_restatements(&self) -> bool {
        self.weights.restatement
    }

    /// The score of the entry if it were new. It needs no power function.
    #[inline(always)]
    pub fn ceiling(&self, slot: usize, matched: f64) -> f64 {
        let [recency, importance, confidence] = self.adjust(slot, matched, 1.0);
        matched + (recency + importance + confidence)
    }
}
