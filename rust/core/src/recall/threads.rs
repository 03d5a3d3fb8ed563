//! The threads of a bank, each with its length as one document.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::bm25::Corpus;
use crate::heap;

/// No passage: the end of a thread, or an empty one.
pub const NONE: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Thread {
    /// Terms in all its passages.
    pub length: u32,
    /// Any one of its passages; the last that changed, as the next change is likely near it.
    pub anchor: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Threads {
    pub all: Vec<Thread>,
    pub corpus: Corpus,
    ids: HashMap<Box<str>, u32>,
    vacant: Vec<u32>,
    heap_bytes: usize,
}

impl Threads {
    /// The thread of that name. A long entry without one gets a thread to itself.
    pub fn open(&mut self, name: Option<&str>) -> u32 {
        if let Some(&id) = name.and_then(|name| self.ids.get(name)) {
            return id;
        }
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(Thread { length: 0, anchor: NONE });
            self.all.len() as u32 - 1
        });
        if let Some(name) = name {
            self.ids.insert(name.into(), id);
            self.heap_bytes += heap::block(name.len());
        }
        id
    }

    pub fn close_if_empty(&mut self, id: u32, name: Option<&str>) {
        if self.all.get(id as usize).is_some_and(|thread| thread.anchor == NONE) {
            self.vacant.push(id);
            if let Some((name, _)) = name.and_then(|name| self.ids.remove_entry(name)) {
                self.heap_bytes -= heap::block(name.len());
            }
        }
    }

    /// Notes that a passage of `added` terms joined the thread, or one of `removed` left it.
    pub fn resize(&mut self, id: u32, added: u32, removed: u32, anchor: u32) {
        let thread = &mut self.all[id as usize];
        let length = thread.length + added - removed;
        self.corpus.resize(thread.length, length);
        *thread = Thread { length, anchor };
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + heap::of_vec(&self.all) + heap::of_map(&self.ids)
    }
}
