//! Merges ranked lists into one, by their ranks or by their scores.

use foldhash::{HashMap, HashSet};

/// Keeps a list whose scores are all at the bottom of their range from dividing by zero.
const NARROWEST_RANGE: f64 = 0.001;

/// A list's weight, the lowest score that its kind can give, and its keys with their scores.
pub type ScoredList = (f64, f64, Vec<(String, f64)>);

fn reciprocal(rank: usize, k: f64) -> f64 {
    1.0 / (k + rank as f64)
}

/// Adds up what weighted lists give each key, best first. A key counts once in a list.
/// Ties keep the order in which keys were first seen.
fn sum<'a, L>(lists: impl Iterator<Item = (f64, L)>) -> Vec<(&'a str, f64)>
where
    L: Iterator<Item = (&'a String, f64)>,
{
    let mut fused: Vec<(&str, f64)> = Vec::new();
    let mut places = HashMap::default();
    for (weight, list) in lists {
        let mut seen = HashSet::default();
        for (key, value) in list.filter(|(key, _)| seen.insert(*key)) {
            let place = *places.entry(key).or_insert_with(|| {
                fused.push((key, 0.0));
                fused.len() - 1
            });
            fused[place].1 += weight * value;
        }
    }
    fused.sort_by(|a, b| b.1.total_cmp(&a.1));
    fused
}

/// Reciprocal rank fusion of weighted lists: `sum(weight / (k + rank))`, with ranks from 1.
pub fn reciprocal_rank(lists: &[(f64, Vec<String>)], k: f64) -> Vec<(&str, f64)> {
    let values = || (1..).map(move |rank| reciprocal(rank, k));
    sum(lists.iter().map(|(weight, keys)| (*weight, keys.iter().zip(values()))))
}

/// Score fusion: `sum(weight * (score - lowest) / (the list's best - lowest))`.
pub fn max_normalised(lists: &[ScoredList]) -> Vec<(&str, f64)> {
    sum(lists.iter().map(|(weight, lowest, scored)| {
        let best = scored.iter().map(|(_, score)| *score).fold(f64::MIN, f64::max);
        let range = (best - lowest).max(NARROWEST_RANGE);
        (*weight, scored.iter().map(move |(key, score)| (key, (score - lowest) / range)))
    }))
}

/// `1 / (k + rank)` for each value. Equal values share the better rank, and a value of 0 or less
/// is missing from the list.
pub fn reciprocal_ranks(values: &[f64], k: f64) -> impl Iterator<Item = f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let rank = move |value: f64| 1 + sorted.partition_point(|&other| other > value);
    values.iter().map(move |&value| if value > 0.0 { reciprocal(rank(value), k) } else { 0.0 })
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

    #[test]
    fn equal_values_share_a_rank() {
        let found: Vec<_> = reciprocal_ranks(&[0.5, 2.0, 0.0, 2.0], 1.0).collect();
        assert_eq!(found, [0.25, 0.5, 0.0, 0.5]);
    }
}
