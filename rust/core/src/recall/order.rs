//! Keeps passages linked in the order of their threads, and their windows measured.

use std::iter::successors;

use super::index::RecallIndex;
use super::passage::Link;
use super::speakers::named;
use super::threads::NONE;
use crate::heap;

impl RecallIndex {
    /// Takes `NONE` too.
    #[inline(always)]
    pub(super) fn link_of(&self, id: u32) -> &Link {
        self.links.get(id as usize).unwrap_or(&Link::ALONE)
    }

    fn comes_before(&self, a: u32, b: u32) -> bool {
        let place = |id: u32| (self.said(id), self.passages[id as usize].slot, self.chunk_of(id));
        place(a) < place(b)
    }

    fn join(&mut self, previous: u32, next: u32) {
        if let Some(link) = self.links.get_mut(previous as usize) {
            link.next = next;
        }
        if let Some(link) = self.links.get_mut(next as usize) {
            link.previous = previous;
        }
    }

    /// Puts a new passage in its place in its thread.
    pub(super) fn link(&mut self, id: u32) {
        let (thread, length) = (self.setting(id).thread, self.passages[id as usize].length);
        let Some(mut previous) = self.threads.all.get(thread as usize).map(|t| t.anchor) else {
            return;
        };
        let mut next = self.link_of(previous).next;
        while previous != NONE && self.comes_before(id, previous) {
            (previous, next) = (self.link_of(previous).previous, previous);
        }
        while next != NONE && self.comes_before(next, id) {
            (previous, next) = (next, self.link_of(next).next);
        }
        heap::reach(&mut self.links, id as usize, Link::ALONE);
        self.join(previous, id);
        self.join(id, next);
        self.threads.resize(thread, length.into(), 0, id);
        self.measure_windows(self.window(id));
    }

    pub(super) fn unlink(&mut self, id: u32) {
        let (thread, mut window) = (self.setting(id).thread, self.window(id));
        if thread == NONE {
            return;
        }
        let link = std::mem::replace(&mut self.links[id as usize], Link::ALONE);
        self.join(link.previous, link.next);
        let anchor = if link.next == NONE { link.previous } else { link.next };
        self.threads.resize(thread, 0, self.passages[id as usize].length.into(), anchor);
        self.window_corpus.resize(link.window_length.into(), 0);
        window[2] = NONE;
        self.measure_windows(window);
    }

    /// A passage between its two neighbours on each side, with `NONE` past the thread's ends.
    #[inline(always)]
    pub(super) fn window(&self, id: u32) -> [u32; 5] {
        let Link { previous, next, .. } = *self.link_of(id);
        [self.link_of(previous).previous, previous, id, next, self.link_of(next).next]
    }

    /// Whether an assistant or someone with a name speaks around it, unlike in facts and documents.
    pub(super) fn is_in_chat(&self, id: u32) -> bool {
        let speaks =
            |id: u32| self.manner(id).is_assistant || named(self.setting(id).speaker).is_some();
        !self.passages[id as usize].stands_alone() && self.window(id).into_iter().any(speaks)
    }

    /// The passages before this one in its thread, nearest first.
    pub(super) fn before(&self, id: u32) -> impl Iterator<Item = u32> {
        self.walk(id, |link| link.previous)
    }

    pub(super) fn after(&self, id: u32) -> impl Iterator<Item = u32> {
        self.walk(id, |link| link.next)
    }

    fn walk(&self, id: u32, step: impl Fn(&Link) -> u32) -> impl Iterator<Item = u32> {
        let next = move |id: &u32| Some(step(self.link_of(*id))).filter(|&next| next != NONE);
        successors(next(&id), next)
    }

    fn measure_windows(&mut self, centres: [u32; 5]) {
        for &id in centres.iter().filter(|&&id| id != NONE) {
            let mut length = 0u16;
            for member in &self.window(id) {
                let member = self.passages.get(*member as usize);
                length = length.saturating_add(member.map_or(0, |member| member.length));
            }
            let old = std::mem::replace(&mut self.links[id as usize].window_length, length);
            self.window_corpus.resize(old.into(), length.into());
        }
    }
}
