//! Follows an entry to what amends it: by a stored decision, by a cue, or by the model's guess.

use foldhash::HashSet;

use super::Reader;
use super::links::{Verdict, compared_with, earlier_than};
use super::said::{AMENDERS, Form, Moment, NEXT, Said, ids};
use super::statements::read;
use crate::statement::{Voice, content_words};

/// A chain is followed through at most this many entries, the newest first.
const LONGEST_CHAIN: usize = 24;
/// A word that is rarer than this many is enough to tie a distant reply to an old fact.
const COMMON_WORDS: usize = 2500;

/// An entry, or one statement of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part {
    pub slot: u32,
    pub statement: Option<u32>,
}

/// A later part that amends an earlier one.
#[derive(Clone, Copy)]
pub struct Amender {
    pub part: Part,
    /// None unless the model guessed it.
    pub chance: Option<f32>,
}

/// What amends an entry, of that which is valid.
#[derive(Debug)]
pub struct Amended<'a> {
    /// The entry.
    pub key: &'a str,
    /// Its newest amendment, unless all are in doubt.
    pub by: Option<&'a str>,
    /// Its amendments at any remove, newest first.
    pub chain: Vec<&'a str>,
}

/// An amendment that is derived.
#[derive(Debug)]
pub struct Guess<'a> {
    /// The entry that amends.
    pub later: &'a str,
    /// The entry that it amends.
    pub earlier: &'a str,
    /// None where a cue decides.
    pub chance: Option<f32>,
}

impl Part {
    fn whole(slot: u32) -> Self {
        Self { slot, statement: None }
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn key(&self, slot: u32) -> &'a str {
        self.records.get(slot as usize).map_or("", |record| record.key())
    }

    pub(super) fn is_valid(&self, slot: u32) -> bool {
        self.view.gate().passes(slot as usize)
    }

    pub(super) fn moment(&self, slot: u32) -> Moment {
        Said::at(self.records, slot).map_or((0.0, 0.0), |said| said.last_by(self.as_of))
    }

    pub(super) fn text(&self, part: Part) -> &'a str {
        let whole = || self.records.get(part.slot as usize)?.row().text("text");
        part.statement.map(|id| self.statements.text(self.records, id)).or_else(whole).unwrap_or("")
    }

    /// The entries that a cell of this one names.
    pub(super) fn named(&self, slot: u32, cell: &str) -> impl Iterator<Item = Amender> + use<'a> {
        let (records, row) = (self.records, self.records.get(slot as usize).map(|it| it.row()));
        let slots = row
            .map(|row| ids(row, cell))
            .into_iter()
            .flatten()
            .filter_map(|id| records.slot_of(id));
        slots.map(|slot| Amender { part: Part::whole(slot as u32), chance: None })
    }

    pub(super) fn derived(&self, Part { slot, statement }: Part) -> Vec<Amender> {
        let (records, mut found) = (self.records, Vec::new());
        if self.statements.of(slot).next().is_some() {
            let next =
                Said::at(records, slot).and_then(|it| self.turns.next_of_a_person(records, &it));
            let back = next.filter(|(_, next)| next.has(Form::Back));
            found.extend(back.map(|(slot, _)| Amender { part: Part::whole(slot), chance: None }));
        }
        for (part, verdict) in self.verdicts(Part { slot, statement }) {
            if let Verdict::Replaces(chance) = verdict {
                found.push(Amender { part, chance });
            }
        }
        found
    }

    /// The model's verdicts on the statements that had been said after it.
    pub(super) fn verdicts(&self, Part { slot, statement }: Part) -> Vec<(Part, Verdict)> {
        let (records, statements) = (self.records, self.statements);
        let Some(links) = self.links else { return Vec::new() };
        let own = statements.of(slot).filter(|&id| statement.is_none_or(|only| only == id));
        let part = |later: u32| Part { slot: statements[later].slot, statement: Some(later) };
        let links = own.flat_map(|id| links.of(statements, records, id));
        let mut found: Vec<_> = links.map(|link| (part(link.later), link.verdict)).collect();
        // What outcomes have contradicted does not overrule what they have not.
        let least = self.confidences.of(slot).min(self.confidences.initial);
        found.retain(|(later, _)| {
            self.moment(later.slot) > self.moment(slot) && self.confidences.of(later.slot) >= least
        });
        found
    }

    pub(super) fn amenders(&self, part: Part) -> Vec<Amender> {
        self.named(part.slot, AMENDERS).chain(self.derived(part)).collect()
    }

    /// What is valid of all that amends or replaces these in turn, with them. The newest is first.
    pub(super) fn chain(&self, first: &[Amender]) -> Vec<Part> {
        let dated = |reader: &Self, one: &Amender| (reader.moment(one.part.slot), one.part);
        let oldest_first = |a: &(Moment, Part), b: &(Moment, Part)| {
            (a.0.0.total_cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1)))
                .then(b.1.statement.is_some().cmp(&a.1.statement.is_some()))
        };
        let mut waiting: Vec<_> = first.iter().map(|one| dated(self, one)).collect();
        let mut seen: Vec<(Moment, Part)> = Vec::new();
        while seen.len() < LONGEST_CHAIN {
            waiting.sort_by(oldest_first);
            let Some((moment, part)) = waiting.pop() else { break };
            if !seen.iter().any(|(_, other)| *other == part) {
                seen.push((moment, part));
                let next = self.amenders(part).into_iter().chain(self.named(part.slot, NEXT));
                waiting.extend(next.map(|one| dated(self, &one)));
            }
        }
        seen.sort_by(|a, b| oldest_first(b, a));
        seen.into_iter().map(|(_, part)| part).filter(|part| self.is_valid(part.slot)).collect()
    }

    fn slots(&self, keys: &[String]) -> Vec<u32> {
        keys.iter().filter_map(|key| Some(self.records.slot_of(key)? as u32)).collect()
    }

    fn prepare(&self, slots: &[u32]) {
        if let Some(links) = self.links {
            let ids = slots.iter().flat_map(|&slot| self.statements.of(slot)).collect();
            links.prepare(self.statements, self.records, ids);
        }
    }

    /// Those of the entries that are amended. If they `are_hits`, so is a reply that only tells an
    /// amended statement again, and a chain also has the hits that may replace its entry.
    pub fn amended(&self, keys: &[String], are_hits: bool) -> Vec<Amended<'a>> {
        let slots = self.slots(keys);
        self.prepare(&slots);
        let amended = |&slot: &u32| {
            let mut direct = match self.is_valid(slot) {
                true => self.amenders(Part::whole(slot)),
                false => self.named(slot, AMENDERS).collect(),
            };
            if direct.is_empty() && are_hits {
                direct = self.echoed(slot, &slots).unwrap_or_default();
            }
            let mut chain: Vec<_> = self.chain(&direct).iter().map(|part| part.slot).collect();
            chain.retain(|&other| other != slot);
            chain.dedup();
            let is_direct = |slot: &&u32| direct.iter().any(|one| one.part.slot == **slot);
            let by = chain.iter().find(is_direct).or(chain.first()).map(|&it| self.key(it));
            if are_hits {
                let doubted = self
                    .verdicts(Part::whole(slot))
                    .into_iter()
                    .filter(|it| it.1 == Verdict::MayReplace);
                chain.extend(doubted.map(|(later, _)| later.slot).filter(|it| slots.contains(it)));
            }
            let chain: Vec<_> = chain.iter().map(|&it| self.key(it)).collect();
            (!chain.is_empty()).then_some(Amended { key: self.key(slot), by, chain })
        };
        slots.iter().filter_map(amended).collect()
    }

    /// The amenders of the statement that an assistant's reply repeats. That is the turn before
    /// it, or one of `others`.
    fn echoed(&self, slot: u32, others: &[u32]) -> Option<Vec<Amender>> {
        let reply = Said::at(self.records, slot).filter(|said| said.voice == Voice::Assistant)?;
        let (answered, statements) = (self.turns.before(&reply).next(), self.statements);
        let sources = answered.into_iter().chain(others.iter().copied().filter(|&it| it != slot));
        let mut repeated: Option<HashSet<u64>> = None;
        for id in sources.flat_map(|source| statements.of(source)) {
            let old = Part { slot: statements[id].slot, statement: Some(id) };
            let amenders = self.amenders(old);
            if amenders.is_empty() || statements[id].said > reply.last {
                continue;
            }
            let words = |text| content_words(text).into_iter();
            let repeated =
                repeated.get_or_insert_with(|| words(reply.text).map(|it| it.0).collect());
            let before: Vec<_> = words(self.text(old)).collect();
            let after: Vec<_> =
                amenders.iter().flat_map(|one| words(self.text(one.part))).collect();
            let has_own_word = |ours: &[(u64, usize)], theirs: &[(u64, usize)], least: usize| {
                let is_own = |word: u64| theirs.iter().all(|other| other.0 != word);
                ours.iter()
                    .any(|&(word, rank)| rank >= least && is_own(word) && repeated.contains(&word))
            };
            let repeats = match Some(old.slot) == answered {
                true => has_own_word(&before, &[], 0),
                false => {
                    has_own_word(&before, &after, COMMON_WORDS)
                        && !has_own_word(&after, &before, COMMON_WORDS)
                }
            };
            // A report on a project's work has some word of nearly any rule.
            let shared = before.iter().filter(|it| repeated.contains(&it.0)).count();
            let is_chance =
                statements[id].statement.subject.is_of_a_project() && 2 * shared < before.len();
            if repeats && !is_chance && amenders.iter().all(|one| one.part.slot != slot) {
                return Some(amenders);
            }
        }
        None
    }

    /// Every derived amendment, or at least those at either end of which one of these entries is.
    pub fn guesses(&self, keys: Option<&[String]>) -> Vec<Guess<'a>> {
        let statements = self.statements;
        let mut slots: Vec<u32> = match keys.map(|keys| self.slots(keys)) {
            Some(given) if given.len() <= LONGEST_CHAIN.max(statements.all.len() / 64) => {
                let mut near: Vec<_> =
                    given.iter().flat_map(|&slot| self.related(slot)).map(|(id, _)| id).collect();
                near.sort_unstable();
                near.dedup();
                let before = compared_with(statements, &near, &given.iter().copied().collect());
                let turns =
                    |&slot: &u32| Said::at(self.records, slot).map(|it| self.turns.before(&it));
                before
                    .into_iter()
                    .map(|id| statements[id].slot)
                    .chain(given.iter().filter_map(turns).flatten())
                    .chain(given.clone())
                    .collect()
            }
            _ => statements.iter().map(|(_, held)| held.slot).collect(),
        };
        slots.sort_unstable();
        slots.dedup();
        slots.retain(|&slot| self.is_valid(slot));
        self.prepare(&slots);
        let mut found = Vec::new();
        for slot in slots {
            for Amender { part, chance } in self.derived(Part::whole(slot)) {
                let guess = Guess { later: self.key(part.slot), earlier: self.key(slot), chance };
                found.extend(self.is_valid(part.slot).then_some(guess));
            }
        }
        found
    }

    /// The earlier statements that are near any of the entry's.
    fn related(&self, slot: u32) -> Vec<(u32, f32)> {
        let before = |id: u32| {
            earlier_than(
                self.statements,
                &self.statements[id],
                &self.statements.topics[id as usize],
            )
        };
        self.statements.of(slot).flat_map(before).collect()
    }

    /// The valid entries that this one is likeliest to change, even if it seems to state nothing.
    pub fn candidates(&self, key: &str, limit: usize) -> Vec<&'a str> {
        let slot = self.records.slot_of(key).map(|slot| slot as u32);
        let Some((slot, said)) = slot.and_then(|it| Some((it, Said::at(self.records, it)?))) else {
            return Vec::new();
        };
        let (own, _) = read(slot, &Said { voice: Voice::Fact, ..said }, None);
        let mut near = self.related(slot);
        near.extend(
            own.iter().flat_map(|(held, topic)| earlier_than(self.statements, held, topic)),
        );
        near.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut seen = HashSet::default();
        let slots = near.into_iter().map(|(id, _)| self.statements[id].slot);
        slots
            .filter(|&it| self.is_valid(it) && seen.insert(it))
            .take(limit)
            .map(|it| self.key(it))
            .collect()
    }
}
