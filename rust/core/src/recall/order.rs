//! Keeps passages linked in the order of their threads, and their windows measured.

use super::index::{Passage, RecallIndex};
use super::threads::NONE;

impl RecallIndex {
    fn comes_before(&self, a: u32, b: u32) -> bool {
        let place = |id: u32| {
            let passage = &self.passages[id as usize];
            (self.entries[passage.slot as usize].said, passage.slot, passage.chunk)
        };
        place(a) < place(b)
    }

    fn join(&mut self, previous: u32, next: u32) {
        if let Some(passage) = self.passages.get_mut(previous as usize) {
            passage.next = next;
        }
        if let Some(passage) = self.passages.get_mut(next as usize) {
            passage.previous = previous;
        }
    }

    /// Puts a new passage in its place in its thread.
    pub(super) fn link(&mut self, id: u32) {
        let Passage { thread, length, .. } = self.passages[id as usize];
        let Some(mut previous) = self.threads.all.get(thread as usize).map(|t| t.anchor) else {
            return;
        };
        let mut next = self.passages.get(previous as usize).map_or(NONE, |anchor| anchor.next);
        while previous != NONE && self.comes_before(id, previous) {
            (previous, next) = (self.passages[previous as usize].previous, previous);
        }
        while next != NONE && self.comes_before(next, id) {
            (previous, next) = (next, self.passages[next as usize].next);
        }
        self.join(previous, id);
        self.join(id, next);
        self.threads.resize(thread, length.into(), 0, id);
        self.measure_windows(self.window(id));
    }

    pub(super) fn unlink(&mut self, id: u32) {
        let (passage, mut window) = (self.passages[id as usize], self.window(id));
        if passage.thread == NONE {
            return;
        }
        self.join(passage.previous, passage.next);
        let anchor = if passage.next == NONE { passage.previous } else { passage.next };
        self.threads.resize(passage.thread, 0, passage.length.into(), anchor);
        self.window_corpus.resize(passage.window_length.into(), 0);
        window[2] = NONE;
        self.measure_windows(window);
    }

    /// A passage between its two neighbours on each side, with `NONE` past the thread's ends.
    #[inline(always)]
    pub(super) fn window(&self, id: u32) -> [u32; 5] {
        let Passage { previous, next, .. } = self.passages[id as usize];
        let before = self.passages.get(previous as usize).map_or(NONE, |p| p.previous);
        let after = self.passages.get(next as usize).map_or(NONE, |p| p.next);
        [before, previous, id, next, after]
    }

    /// The passages before this one in its thread, nearest first.
    pub(super) fn before(&self, passage: &Passage) -> impl Iterator<Item = u32> {
        self.walk(passage.previous, |passage| passage.previous)
    }

    pub(super) fn after(&self, passage: &Passage) -> impl Iterator<Item = u32> {
        self.walk(passage.next, |passage| passage.next)
    }

    fn walk(&self, mut id: u32, step: impl Fn(&Passage) -> u32) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let next = step(self.passages.get(id as usize)?);
            Some(std::mem::replace(&mut id, next))
        })
    }

    fn measure_windows(&mut self, centres: [u32; 5]) {
        for &id in centres.iter().filter(|&&id| id != NONE) {
            let mut length = 0u16;
            for member in &self.window(id) {
                let member = self.passages.get(*member as usize);
                length = length.saturating_add(member.map_or(0, |member| member.length));
            }
            let old = std::mem::replace(&mut self.passages[id as usize].window_length, length);
            self.window_corpus.resize(old.into(), length.into());
        }
    }
}
