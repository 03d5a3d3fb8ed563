//! Sums one term's counts by window or by thread.

use super::threads::NONE;

pub struct Tally {
    /// All zero between sums.
    counts: Vec<u32>,
    holders: Vec<u32>,
}

impl Tally {
    pub fn new(places: usize) -> Self {
        Self { counts: vec![0; places], holders: Vec::new() }
    }

    /// Adds each count to its places, some of which may be `NONE`. Returns the places that are
    /// kept, with their sums. The caller must take them all.
    #[inline(always)]
    pub fn sum<const N: usize>(
        &mut self,
        counts: impl ExactSizeIterator<Item = ([u32; N], u32)>,
        keep: impl Fn(usize) -> bool,
    ) -> impl ExactSizeIterator<Item = (usize, u32)> {
        self.holders.resize((N * counts.len()).min(self.counts.len() + 1), 0);
        let (sums, holders) = (self.counts.as_mut_slice(), self.holders.as_mut_slice());
        // Whether a place is new could not be predicted, so no branch asks.
        let mut found = 0;
        for (places, count) in counts {
            for &at in places.iter().filter(|&&at| at != NONE) {
                holders[found] = at;
                found += usize::from(sums[at as usize] == 0);
                sums[at as usize] += count;
            }
        }
        let mut kept = 0;
        for next in 0..found {
            let at = holders[next];
            holders[kept] = at;
            if keep(at as usize) { kept += 1 } else { sums[at as usize] = 0 }
        }
        holders[..kept].iter().map(|&at| (at as usize, std::mem::take(&mut sums[at as usize])))
    }
}
