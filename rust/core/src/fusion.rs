//! Merges ranked lists into one.

use foldhash::{HashMap, HashSet};

/// Reciprocal rank fusion of weighted lists: `sum(weight / (k + rank))`, with ranks from 1.
/// A key counts once in a list. Ties keep the order in which keys were first seen.
pub fn reciprocal_rank(lists: &[(f64, Vec<String>)], k: f64) -> Vec<(&str, f64)> {
    let mut fused: Vec<(&str, f64)> = Vec::new();
    let mut places = HashMap::default();
    for (weight, keys) in lists {
        let mut seen = HashSet::default();
        for (index, key) in keys.iter().enumerate().filter(|(_, key)| seen.insert(*key)) {
            let place = *places.entry(key).or_insert_with(|| {
                fused.push((key, 0.0));
                fused.len() - 1
            });
            fused[place].1 += weight / (k + (index + 1) as f64);
        }
    }
    fused.sort_by(|a, b| b.1.total_cmp(&a.1));
    fused
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lists() {
        let list = |keys: [&str; 2]| (1.0, keys.map(String::from).to_vec());
        let lists = [list(["a", "b"]), list(["b", "c"])];
        let expected = [("b", 1.0 / 62.0 + 1.0 / 61.0), ("a", 1.0 / 61.0), ("c", 1.0 / 62.0)];
        assert_eq!(reciprocal_rank(&lists, 60.0), expected);
    }
}
