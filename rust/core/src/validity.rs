//! The validity gate, with its two strategies. Both give the same answer.

/// The cell that holds the end of a validity field's interval.
pub fn end_cell(field: &str) -> String {
    format!("{field}#until")
}

/// Whether `as_of` is in the interval. NaN stands for an open side.
#[inline(always)]
pub fn holds(start: f64, end: f64, as_of: f64) -> bool {
    !((start > as_of) | (end <= as_of))
}

/// Says which records are valid at one time.
pub struct Gate<'a> {
    /// The starts and the ends of each validity field, by slot.
    intervals: Vec<(&'a [f64], &'a [f64])>,
    as_of: f64,
    /// After `pretrim`, a bit for each slot that is excluded.
    excluded: Option<Vec<u64>>,
}

impl<'a> Gate<'a> {
    /// A gate that looks up each record as it is asked about.
    pub fn per_member(intervals: Vec<(&'a [f64], &'a [f64])>, as_of: f64) -> Self {
        Self { intervals, as_of, excluded: None }
    }

    /// Whether a scan of `members` records should pre-trim. A ratio of 0 or less says never.
    pub fn should_pretrim(closed: usize, members: usize, max_ratio: f64) -> bool {
        max_ratio > 0.0 && closed as f64 <= max_ratio * members as f64
    }

    /// Reads every interval once, into a bit mask.
    pub fn pretrim(&mut self) {
        let Some((first, _)) = self.intervals.first() else { return };
        let mut excluded = vec![0; first.len().div_ceil(64)];
        for (starts, ends) in &self.intervals {
            mark_excluded(starts, ends, self.as_of, &mut excluded);
        }
        self.excluded = Some(excluded);
    }

    /// Whether the record in `slot` is valid.
    #[inline]
    pub fn passes(&self, slot: usize) -> bool {
        match &self.excluded {
            Some(bits) => bits[slot / 64] >> (slot % 64) & 1 == 0,
            None => self.intervals.iter().all(|(from, to)| holds(from[slot], to[slot], self.as_of)),
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn mark_excluded(starts: &[f64], ends: &[f64], as_of: f64, excluded: &mut [u64]) {
    for ((word, starts), ends) in excluded.iter_mut().zip(starts.chunks(64)).zip(ends.chunks(64)) {
        let mut bits = 0;
        for (bit, (&start, &end)) in starts.iter().zip(ends).enumerate() {
            bits |= u64::from(!holds(start, end, as_of)) << bit;
        }
        *word |= bits;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_its_start_but_not_its_end() {
        let valid = [99.0, 100.0, 199.0, 200.0].map(|as_of| holds(100.0, 200.0, as_of));
        assert_eq!(valid, [false, true, true, false]);
        assert!(holds(f64::NAN, f64::NAN, 0.0));
    }

    #[test]
    fn both_strategies_agree() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut column = || -> Vec<f64> {
            (0..333).map(|_| if random.bool() { f64::NAN } else { random.u8(..9).into() }).collect()
        };
        let [a, b, c, d] = [column(), column(), column(), column()];
        for as_of in 0..9 {
            let mut gate = Gate::per_member(vec![(&a, &b), (&c, &d)], as_of.into());
            let looked_up: Vec<_> = (0..333).map(|slot| gate.passes(slot)).collect();
            gate.pretrim();
            assert_eq!((0..333).map(|slot| gate.passes(slot)).collect::<Vec<_>>(), looked_up);
        }
    }
}
