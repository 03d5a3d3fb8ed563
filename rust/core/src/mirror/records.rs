//! The rows of a mirror. Each has a slot, the number by which columns and indexes know it.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::row::Row;

/// What an allocator spends on each block, roughly.
const BLOCK_OVERHEAD: usize = 16;

/// A key and a row.
pub struct Record {
    key: Box<str>,
    row: Box<[u8]>,
}

impl Record {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn row(&self) -> Row<'_> {
        Row(&self.row)
    }

    fn heap_bytes(&self) -> usize {
        self.key.len() + self.row.len() + 2 * BLOCK_OVERHEAD
    }
}

#[derive(Default)]
pub struct Records {
    slots: Vec<Option<Record>>,
    vacant: Vec<u32>,
    by_key: HashTable<u32>,
    hasher: RandomState,
    heap_bytes: usize,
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
            self.slots.push(None);
            self.slots.len() - 1
        });
        let record = Record { key: key.into(), row: row.bytes().into() };
        self.heap_bytes += record.heap_bytes();
        let old = self.slots[slot].replace(record);
        self.heap_bytes -= old.as_ref().map_or(0, Record::heap_bytes);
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
        self.heap_bytes -= old.heap_bytes();
        Some((slot as usize, old))
    }

    pub fn bytes(&self) -> usize {
        let slots = self.slots.capacity() * size_of::<Option<Record>>();
        self.heap_bytes + slots + self.by_key.capacity() * 5 + self.vacant.capacity() * 4
    }
}
