//! Who has spoken in a bank, and which of them a query names.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::heap;
use crate::text::Language;

/// Roles stand in for speakers without a name. A query that holds "user" rarely means one.
const ROLES: [&str; 7] = ["user", "assistant", "system", "developer", "tool", "human", "ai"];

/// The ids from here up are of roles, and last of nobody.
const FIRST_ROLE: u32 = NOBODY - ROLES.len() as u32;
pub const NOBODY: u32 = u32::MAX;

fn role(speaker: &str) -> Option<u32> {
    (FIRST_ROLE..NOBODY)
        .zip(ROLES)
        .find(|(_, role)| role.eq_ignore_ascii_case(speaker))
        .map(|r| r.0)
}

/// The speaker's name as searchable text: empty for a role.
pub fn searchable(speaker: &str) -> &str {
    if role(speaker).is_some() { "" } else { speaker }
}

/// The id, if it is of someone with a name.
#[inline]
pub fn named(id: u32) -> Option<u32> {
    (id < FIRST_ROLE).then_some(id)
}

#[derive(Default, Serialize, Deserialize)]
pub struct Speakers {
    ids: HashMap<Box<str>, u32>,
    /// How many entries each has.
    entries: Vec<u32>,
    by_term: HashMap<String, Vec<u32>>,
}

impl Speakers {
    /// Counts one more entry of the speaker.
    pub fn add(&mut self, name: &str, language: Language) -> u32 {
        if searchable(name).is_empty() {
            return role(name).unwrap_or(NOBODY);
        }
        let id = self.ids.get(name).copied().unwrap_or_else(|| {
            let id = self.entries.len() as u32;
            self.entries.push(0);
            self.ids.insert(name.into(), id);
            for term in language.terms(name) {
                self.by_term.entry(term).or_default().push(id);
            }
            id
        });
        self.entries[id as usize] += 1;
        id
    }

    /// Counts one entry less. The name goes with the last, as forgotten text must.
    pub fn remove(&mut self, name: &str, language: Language) {
        let Some(&id) = self.ids.get(name) else { return };
        self.entries[id as usize] -= 1;
        if self.entries[id as usize] > 0 {
            return;
        }
        self.ids.remove(name);
        for term in language.terms(name) {
            if let Entry::Occupied(mut called) = self.by_term.entry(term) {
                called.get_mut().retain(|&other| other != id);
                if called.get().is_empty() {
                    called.remove();
                }
            }
        }
    }

    pub fn are_several(&self) -> bool {
        self.ids.len() > 1
    }

    /// Those who have the term in their name.
    pub fn called(&self, term: &str) -> &[u32] {
        self.by_term.get(term).map_or(&[], Vec::as_slice)
    }

    /// Whether the term is in the name of someone who has an entry.
    pub fn is_name(&self, term: &str) -> bool {
        self.by_term.contains_key(term)
    }

    /// How many of those who have entries the terms name.
    pub fn count_named<'a>(&self, terms: impl Iterator<Item = &'a String>) -> usize {
        terms.flat_map(|term| self.called(term)).collect::<HashSet<_>>().len()
    }

    pub fn bytes(&self) -> usize {
        // Each name is one small block, and each term two.
        let blocks = self.ids.len() + 2 * self.by_term.len();
        heap::of_map(&self.ids) + heap::of_map(&self.by_term) + blocks * heap::block(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_goes_with_its_last_entry() {
        let (mut speakers, language) = (Speakers::default(), Language::ENGLISH);
        let kept = speakers.add("Ada Byron", language);
        (0..2).for_each(|_| _ = speakers.add("Ada Okafor", language));
        speakers.remove("Ada Okafor", language);
        assert!(speakers.is_name("okafor"));
        speakers.remove("Ada Okafor", language);
        assert_eq!((speakers.ids.len(), speakers.by_term.len()), (1, 2));
        assert_eq!(speakers.called("ada"), [kept]);
    }
}
