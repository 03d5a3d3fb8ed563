//! Branch-free `log2` and `exp2` that vectorise. They only filter; exact functions give scores.

/// The most that `log2` is off by, and the most that `exp2` is off by as a share of its result.
pub const ERROR: f64 = 1.25e-4;

const TWO_52: f64 = 4_503_599_627_370_496.0;

/// For positive normal numbers. The polynomials are Chebyshev interpolants.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let bits = x.to_bits();
    let exponent = f64::from_bits(bits >> 52 | TWO_52.to_bits()) - (TWO_52 + 1023.0);
    let m = f64::from_bits(bits << 12 >> 12 | 1f64.to_bits()) - 1.0;
    let high = -0.670_882_679 + m * (0.312_269_477 - m * 0.078_440_676);
    exponent + 0.000_114_580 + m * (1.436_874_896 + m * high)
}

/// Arguments are clamped to what a float can hold.
#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let x = x.clamp(-1000.0, 1000.0);
    // Adding 1.5 * 2^52 rounds to a whole number and leaves it in the low bits.
    let shifted = x + 1.5 * TWO_52;
    let f = x - (shifted - 1.5 * TWO_52);
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    scale * (0.999_924_557 + f * (0.693_136_734 + f * (0.242_639_479 + f * 0.055_838_283)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_stay_within_the_stated_bound() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let x = random.f64() * 120.0 - 60.0;
            assert!((exp2(x) / x.exp2() - 1.0).abs() < ERROR, "exp2({x})");
            assert!((log2(x.exp2()) - x).abs() < ERROR, "log2(2^{x})");
        }
    }
}
