//! The decay formula. Its twin is lua/lib/engine/decay.lua.

use std::f64::consts::TAU;

use multiversion::multiversion;
use serde::Deserialize;

use crate::approx;

/// In seconds.
pub const DAY: f64 = 86_400.0;
const MIN_AGE: f64 = 0.01;

/// How scores fade.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Curve {
    /// The exponent on the age in days.
    pub rate: f64,
    /// How far confidence bends the rate.
    pub strength: f64,
    /// The confidence that leaves the rate as it is.
    pub initial: f64,
}

#[inline(always)]
fn age(now: f64, timestamp: f64) -> f64 {
    ((now - timestamp) / DAY).max(MIN_AGE)
}

impl Curve {
    /// The factor on a base score. Confidence is NaN for a record with no evidence, and bends
    /// the curve only from the first day on.
    pub fn factor(self, now: f64, timestamp: f64, confidence: f64) -> f64 {
        let age = age(now, timestamp);
        if age <= 1.0 || confidence.is_nan() {
            return age.powf(-self.rate);
        }
        // `powf`, as in Lua, so that both engines break near ties alike.
        let two = std::hint::black_box(2f64);
        age.powf(-(self.rate * two.powf(2.0 * self.strength * (self.initial - confidence))))
    }

    /// The factor of a record that has just been written: the largest there is.
    pub fn peak(self) -> f64 {
        MIN_AGE.powf(-self.rate)
    }
}

/// What a cycle of amplitude 1 adds to a score.
pub fn wave(now: f64, period: f64, phase: f64) -> f64 {
    (TAU * (now - phase) / period).cos()
}

/// The days of pressure since `resolved`. NaN, for a record without a start, gives none.
#[inline(always)]
pub fn days_pending(now: f64, resolved: f64) -> f64 {
    ((now - resolved) / DAY).max(0.0)
}

/// Fills `out` with numbers no less than `weight` times each record's exact decayed score, at
/// any time from `from` to `to`.
#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
pub fn ceilings(
    curve: Curve,
    (from, to): (f64, f64),
    weight: f64,
    [timestamps, bases, confidences]: [&[f64]; 3],
    out: &mut [f64],
) {
    for (((out, &timestamp), &base), &confidence) in
        out.iter_mut().zip(timestamps).zip(bases).zip(confidences)
    {
        // Age shrinks a score towards zero, which helps a negative one.
        let scaled = weight * base;
        let now = if scaled < 0.0 { to } else { from };
        let log_age = approx::log2(((now - timestamp) * (1.0 / DAY)).max(MIN_AGE));
        let bend = approx::exp2(2.0 * curve.strength * (curve.initial - confidence));
        let bent = curve.rate * if confidence.is_nan() { 1.0 } else { bend };
        let rate = if log_age > 0.0 { bent } else { curve.rate };
        // Covers the error of each approximation, and a wrong side of the first day.
        let slack = 2.0 * approx::ERROR * (1.0 + (curve.rate + bent) * (1.0 + log_age.abs()));
        let factor = approx::exp2(slack.copysign(scaled) - rate * log_age);
        *out = scaled * factor + scaled.abs() * 1e-290;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURVE: Curve = Curve { rate: 0.1, strength: 0.5, initial: 0.5 };

    #[test]
    fn known_scores() {
        for (days, confidence, score) in [
            (0.0, f64::NAN, 3.169786),
            (-5.0, 0.9, 3.169786),
            (1.0, f64::NAN, 2.0),
            (10.0, f64::NAN, 1.588656),
            (10.0, 0.7, 1.636722),
            (10.0, 0.3, 1.535183),
        ] {
            assert!((2.0 * CURVE.factor(days * DAY, 0.0, confidence) - score).abs() < 1e-6);
        }
    }

    #[test]
    fn a_ceiling_is_never_below_the_exact_score() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200_000 {
            let mut spread = |powers: f64| (powers * (2.0 * random.f64() - 1.0)).exp2();
            let curve = Curve { rate: 0.4 * spread(8.0), strength: spread(3.0) - 1.0, ..CURVE };
            let (now, base, weight) = (DAY * spread(14.0), spread(30.0) - 1.0, spread(2.0) - 1.0);
            let confidence = if random.bool() { random.f64() } else { f64::NAN };
            let mut out = [0.0];
            ceilings(
                curve,
                (now - random.f64(), now + random.f64()),
                weight,
                [&[0.0], &[base], &[confidence]],
                &mut out,
            );
            let exact = weight * (base * curve.factor(now, 0.0, confidence));
            assert!(out[0] >= exact, "{curve:?} {now} {base} {confidence}");
        }
    }
}
