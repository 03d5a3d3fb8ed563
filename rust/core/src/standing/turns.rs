//! The order of the messages in each thread.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::said::Said;
use crate::mirror::Records;

/// What is derived for a turn reads at most this many on each side of it.
const REACH: usize = 3;

/// A thread, a time and a serial.
type Place = [u64; 3];

#[derive(Serialize, Deserialize)]
pub struct Turns(BTreeMap<Place, u32>);

/// Sorts as the number does.
fn ordered(number: f64) -> u64 {
    if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 }
}

fn place(said: &Said<'_>) -> Option<Place> {
    Some([xxh3_64(said.thread?.as_bytes()), ordered(said.at.0), ordered(said.at.1)])
}

impl Turns {
    pub fn of(records: &Records) -> Self {
        let placed = |slot: u32| Some((place(&Said::at(records, slot)?)?, slot));
        Self((0..records.slot_count() as u32).filter_map(placed).collect())
    }

    /// Returns the turns around the old place and the new.
    pub fn replace(
        &mut self,
        slot: u32,
        old: Option<&Said<'_>>,
        new: Option<&Said<'_>>,
    ) -> Vec<u32> {
        old.and_then(place).and_then(|place| self.0.remove(&place));
        self.0.extend(new.and_then(place).map(|place| (place, slot)));
        let around = |said| self.before(said).chain(self.after(said));
        old.into_iter().chain(new).flat_map(around).collect()
    }

    /// Nearest first, as far as `REACH`.
    pub fn before(&self, said: &Said<'_>) -> impl Iterator<Item = u32> + use<'_> {
        let side = |own: Place| within(own, self.0.range(..own).rev());
        place(said).into_iter().flat_map(side)
    }

    pub fn after(&self, said: &Said<'_>) -> impl Iterator<Item = u32> + use<'_> {
        let side = |own: Place| within(own, self.0.range((Excluded(own), Unbounded)));
        place(said).into_iter().flat_map(side)
    }

    /// The next message of a person after this entry.
    pub fn next_of_a_person<'a>(
        &self,
        records: &'a Records,
        said: &Said<'_>,
    ) -> Option<(u32, Said<'a>)> {
        let read = |slot| Some((slot, Said::at(records, slot)?));
        self.after(said).filter_map(read).find(|(_, next)| !next.is_machines)
    }

    pub fn bytes(&self) -> usize {
        // Nodes are full after a load, and half full where turns were added one by one.
        self.0.len() * size_of::<(Place, u32)>() * 4 / 3
    }
}

fn within<'a>(
    own: Place,
    others: impl Iterator<Item = (&'a Place, &'a u32)>,
) -> impl Iterator<Item = u32> {
    others.take(REACH).take_while(move |(other, _)| other[0] == own[0]).map(|(_, &slot)| slot)
}
