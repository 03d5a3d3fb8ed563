//! Confidence bounds on rates of success.

use multiversion::multiversion;

/// Whether there can be that many successes in that many trials. NaN cannot.
#[inline]
pub fn are_counts(successes: f64, total: f64) -> bool {
    (successes >= 0.0) & (successes <= total) & (total < f64::INFINITY)
}

/// The lower end of Wilson's score interval, or 0 with no trials. lua/lib/fields/wilson.lua is its twin.
///
/// This is the textbook formula multiplied through by `total`, which leaves two divisions.
#[inline]
pub fn wilson_lower(successes: f64, total: f64, z: f64) -> f64 {
    let square = z * z;
    let spread = z * (successes / total * (total - successes) + square / 4.0).sqrt();
    let bound = (successes + square / 2.0 - spread) / (total + square);
    // No trials give NaN, which fails the comparison too.
    if bound > 0.0 { bound } else { 0.0 }
}

/// Fills `bounds` with the bound of each pair. Fails with the place of the first impossible pair.
#[multiversion(targets("x86_64+avx2"))]
pub fn wilson_lower_each(
    successes: &[f64],
    totals: &[f64],
    z: f64,
    bounds: &mut [f64],
) -> Result<(), usize> {
    let pairs = || successes.iter().zip(totals);
    // One pass with no early exit, so that it vectorises.
    let mut possible = true;
    for (bound, (&won, &total)) in bounds.iter_mut().zip(pairs()) {
        possible &= are_counts(won, total);
        *bound = wilson_lower(won, total, z);
    }
    if possible {
        return Ok(());
    }
    Err(pairs().take_while(|&(&won, &total)| are_counts(won, total)).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_bounds() {
        for (won, total, bound) in [(3., 3., 0.4385), (6., 6., 0.6097), (9., 10., 0.5958)] {
            assert!((wilson_lower(won, total, 1.96) - bound).abs() < 5e-5);
        }
        assert_eq!(wilson_lower(0.0, 0.0, 1.96), 0.0);
        assert_eq!(wilson_lower(0.0, 7.0, 1.96), 0.0);
    }

    #[test]
    fn the_first_impossible_pair_is_named() {
        for bad in [-1.0, 3.0, f64::NAN] {
            let found = wilson_lower_each(&[1.0, bad, bad], &[2.0; 3], 1.96, &mut [0.0; 3]);
            assert_eq!(found, Err(1));
        }
    }
}
