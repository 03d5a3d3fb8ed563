//! Who has spoken in a bank, and which of them a query names.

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

    pub fn remove(&mut self, id: u32) {
        if let Some(id) = named(id) {
            self.entries[id as usize] -= 1;
        }
    }

    pub fn are_several(&self) -> bool {
        self.entries.iter().filter(|&&entries| entries > 0).nth(1).is_some()
    }

    /// Those who have had the term in their name.
    pub fn called(&self, term: &str) -> &[u32] {
        self.by_term.get(term).map_or(&[], Vec::as_slice)
    }

    fn present(&self, term: &str) -> impl Iterator<Item = u32> {
        self.called(term).iter().copied().filter(|&id| self.entries[id as usize] > 0)
    }

    /// Whether the term is in the name of someone who has an entry.
    pub fn is_name(&self, term: &str) -> bool {
        self.present(term).next().is_some()
    }

    /// How many of those who have entries the terms name.
    pub fn count_named<'a>(&self, terms: impl Iterator<Item = &'a String>) -> usize {
        terms.flat_map(|term| self.present(term)).collect::<HashSet<_>>().len()
    }

    pub fn bytes(&self) -> usize {
        // Each name is one small block, and each term two.
        let blocks = self.ids.len() + 2 * self.by_term.len();
        heap::of_map(&self.ids) + heap::of_map(&self.by_term) + blocks * heap::block(1)
    }
}
