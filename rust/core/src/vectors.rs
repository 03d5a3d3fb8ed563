//! Unit vectors as 16-bit integers, and their cosines.
//!
//! Rounding moves a cosine by about 1e-5. In return a scan reads half the bytes of 32-bit floats,
//! and its integer sums come out the same on every processor.

use multiversion::multiversion;

/// What a component of 1 is stored as.
const ONE: f64 = i16::MAX as f64;
const COSINE_PER_UNIT: f32 = (1.0 / (ONE * ONE)) as f32;

/// A scan waits on memory, and reading from several places in turn keeps more loads in flight.
pub(crate) const STREAMS: usize = 8;

/// The stored form of a vector's direction, or `None` if a component is not finite.
/// A vector of zeros stays so, and is similar to nothing.
pub fn quantize(vector: &[f64]) -> Option<Vec<i16>> {
    if !vector.iter().all(|x| x.is_finite()) {
        return None;
    }
    // Dividing by the largest first keeps the squares from overflowing.
    let largest = vector.iter().fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most));
    let length = vector.iter().map(|x| (x / largest).powi(2)).sum::<f64>().sqrt();
    let scale = if length > 0.0 { ONE / length } else { 0.0 };
    Some(vector.iter().map(|x| (x / largest * scale).round() as i16).collect())
}

/// The components in stored bytes.
pub fn components(bytes: &[u8]) -> impl Iterator<Item = i16> {
    bytes.as_chunks().0.iter().map(|&pair| i16::from_le_bytes(pair))
}

/// The cosine of the query, which must not be empty, with each row of the matrix.
#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
pub fn cosines(matrix: &[i16], query: &[i16]) -> Vec<f32> {
    let mut found = vec![0.0; matrix.len() / query.len()];
    let stride = found.len().div_ceil(STREAMS);
    for start in 0..stride {
        for row in (start..found.len()).step_by(stride) {
            found[row] = cosine(&matrix[row * query.len()..], query);
        }
    }
    found
}

#[inline(always)]
fn cosine(row: &[i16], query: &[i16]) -> f32 {
    // No sum over two unit vectors passes 2^30 by much, so only corrupt data can wrap.
    let mut dot = 0i32;
    for (&a, &b) in row.iter().zip(query) {
        dot = dot.wrapping_add(i32::from(a) * i32::from(b));
    }
    (dot as f32 * COSINE_PER_UNIT).clamp(-1.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dot(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(x, y)| x * y).sum()
    }

    #[test]
    fn cosines_are_those_of_the_floats() {
        let mut random = fastrand::Rng::with_seed(1);
        for dimensions in [1, 2, 7, 31, 384, 1537] {
            let mut draw = || (0..dimensions).map(|_| random.f64() - 0.4).collect::<Vec<_>>();
            let (query, rows) = (draw(), (0..50).map(|_| draw()).collect::<Vec<_>>());
            let matrix: Vec<_> = rows.iter().flat_map(|row| quantize(row).unwrap()).collect();
            for (row, found) in rows.iter().zip(cosines(&matrix, &quantize(&query).unwrap())) {
                let exact = dot(row, &query) / (dot(row, row) * dot(&query, &query)).sqrt();
                assert!((f64::from(found) - exact).abs() < 6e-5, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn length_does_not_matter() {
        for scale in [1e-300, 1.0, 1e300] {
            assert_eq!(quantize(&[3.0 * scale, -4.0 * scale]), Some(vec![19660, -26214]));
        }
        assert_eq!(quantize(&[0.0, 0.0]), Some(vec![0, 0]));
        assert_eq!(quantize(&[1.0, f64::NAN]), None);
    }
}
