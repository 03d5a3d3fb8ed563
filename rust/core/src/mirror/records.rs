//! The rows of a mirror. Each has a slot, the number by which columns and indexes know it.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use crate::heap;
use crate::row::Row;

/// A key and a row.
pub struct Record {
    /// Shared by the rows that have the same names in the same order.
    names: Arc<Vec<u8>>,
    /// The key, then the cells.
    data: Box<[u8]>,
    key_length: usize,
}

impl Record {
    pub fn key(&self) -> &str {
        str::from_utf8(&self.data[..self.key_length]).unwrap_or_default()
    }

    pub fn row(&self) -> Row<'_> {
        Row::joined(&self.names, &self.data[self.key_length..])
    }

    fn heap_bytes(&self) -> usize {
        heap::block(self.data.len())
    }
}

#[derive(Default)]
pub struct Records {
    slots: Vec<Option<Record>>,
    vacant: Vec<u32>,
    by_key: HashTable<u32>,
    hasher: RandomState,
    names: HashSet<Arc<Vec<u8>>>,
    heap_bytes: usize,
}

/// The list, its shared header and its place in the set.
fn names_bytes(names: &[u8]) -> usize {
    heap::block(names.len()) + 64
}

fn key_in(slots: &[Option<Record>], slot: u32) -> &str {
    slots[slot as usize].as_ref().map_or("", Record::key)
}

impl Records {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// One more than the highest slot, vacant ones included.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, slot: usize) -> Option<&Record> {
        self.slots.get(slot)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Record)> {
        self.slots.iter().enumerate().filter_map(|(slot, record)| Some((slot, record.as_ref()?)))
    }

    pub fn slot_of(&self, key: &str) -> Option<usize> {
        let holds_key = |&slot: &u32| key_in(&self.slots, slot) == key;
        self.by_key.find(self.hasher.hash_one(key), holds_key).map(|&slot| slot as usize)
    }

    /// Stores a row. Returns its slot and the record that was there.
    pub fn insert(&mut self, key: &str, row: Row<'_>) -> (usize, Option<Record>) {
        let known = self.slot_of(key);
        let slot = known.or_else(|| Some(self.vacant.pop()? as usize)).unwrap_or_else(|| {
            heap::make_room(&mut self.slots, 1);
            self.slots.push(None);
            self.slots.len() - 1
        });
        let record = self.admit(key, row);
        let old = self.slots[slot].replace(record);
        old.iter().for_each(|old| self.release(old));
        if known.is_none() {
            let rehash = |&slot: &u32| self.hasher.hash_one(key_in(&self.slots, slot));
            self.by_key.insert_unique(self.hasher.hash_one(key), slot as u32, rehash);
        }
        (slot, old)
    }

    /// Drops a row. Returns the slot that it had, and the record.
    pub fn remove(&mut self, key: &str) -> Option<(usize, Record)> {
        let holds_key = |&slot: &u32| key_in(&self.slots, slot) == key;
        let (slot, _) = self.by_key.find_entry(self.hasher.hash_one(key), holds_key).ok()?.remove();
        let old = self.slots[slot as usize].take()?;
        self.vacant.push(slot);
        self.release(&old);
        Some((slot as usize, old))
    }

    fn admit(&mut self, key: &str, row: Row<'_>) -> Record {
        let (mut names, mut data) = (Vec::with_capacity(256), Vec::with_capacity(512));
        data.extend_from_slice(key.as_bytes());
        row.split(&mut names, &mut data);
        let names = self.names.get(&names).cloned().unwrap_or_else(|| {
            self.heap_bytes += names_bytes(&names);
            let shared = Arc::new(names.clone());
            self.names.insert(Arc::clone(&shared));
            shared
        });
        let record = Record { names, data: data.as_slice().into(), key_length: key.len() };
        self.heap_bytes += record.heap_bytes();
        record
    }

    fn release(&mut self, record: &Record) {
        self.heap_bytes -= record.heap_bytes();
        // The set and this record are then the last to hold the names.
        if Arc::strong_count(&record.names) == 2 && self.names.remove(&record.names) {
            self.heap_bytes -= names_bytes(&record.names);
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = heap::of_vec(&self.slots) + heap::of_vec(&self.vacant);
        self.heap_bytes + lists + self.by_key.allocation_size()
    }
}

/// Records in a snapshot: the lists of names, each slot, and the vacant ones. A slot has the place
/// of its names, the length of its key, and its data.
type Flat<'a> = (Vec<&'a Bytes>, Vec<Option<(usize, usize, &'a Bytes)>>, Vec<u32>);

impl Serialize for Records {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let places: HashMap<_, _> = self.names.iter().map(Arc::as_ptr).zip(0..).collect();
        let slots = self.slots.iter().map(|slot| {
            let Record { names, data, key_length } = slot.as_ref()?;
            Some((places[&Arc::as_ptr(names)], *key_length, Bytes::new(data)))
        });
        let names = self.names.iter().map(|names| Bytes::new(names));
        let flat: Flat<'_> = (names.collect(), slots.collect(), self.vacant.clone());
        flat.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (names, slots, vacant) = Flat::deserialize(deserializer)?;
        let names: Vec<_> = names.into_iter().map(|names| Arc::new(names.to_vec())).collect();
        let record = |(place, key_length, data): (usize, usize, &Bytes)| Record {
            names: Arc::clone(&names[place]),
            data: (**data).into(),
            key_length,
        };
        let slots: Vec<_> = slots.into_iter().map(|slot| slot.map(record)).collect();
        let (hasher, mut by_key) = (RandomState::default(), HashTable::with_capacity(slots.len()));
        let hash = |&slot: &u32| hasher.hash_one(key_in(&slots, slot));
        let mut heap_bytes = names.iter().map(|names| names_bytes(names)).sum();
        for (slot, record) in (0..).zip(&slots).filter_map(|(at, it)| Some((at, it.as_ref()?))) {
            by_key.insert_unique(hash(&slot), slot, hash);
            heap_bytes += record.heap_bytes();
        }
        Ok(Self { slots, vacant, by_key, hasher, names: names.into_iter().collect(), heap_bytes })
    }
}
