//! The statements of a bank's entries, kept up to date.

use std::iter::successors;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::said::{Form, Moment, Said};
use super::shared;
use super::turns::Turns;
use crate::heap;
use crate::mirror::Records;
use crate::statement::{Message, Reaction, Statement, Topic, Voice};

const NONE: u32 = u32::MAX;
const WORDED_AS_A_CHANGE: f32 = 0.25;
/// A sentence of the assistant's must be this likely to propose something lasting.
const LEAST_PROPOSAL: f32 = 0.4;
/// A longer message that takes back the turn before goes on to other things.
const LONGEST_TAKING_BACK: usize = 48;

/// A statement, with what ranks it and links it, so that scans need not read its row.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub statement: Statement,
    /// `NONE` while its place is vacant.
    pub slot: u32,
    /// The entry's next statement.
    next: u32,
    /// When it was first said, and last.
    pub first: Moment,
    pub said: Moment,
    /// Equal for equal words.
    pub wording: u64,
    /// Of the speaker's name, or 0.
    pub person: u32,
    pub voice: Voice,
    pub tagged: u8,
    pub is_pinned: bool,
    pub is_rejected: bool,
    pub may_amend: bool,
    pub has_strong_cue: bool,
}

impl Held {
    pub fn is_news(&self) -> bool {
        self.statement.changes >= WORDED_AS_A_CHANGE || self.has_strong_cue
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Statements {
    pub all: Vec<Held>,
    pub topics: Vec<Topic>,
    /// Whether each is worded as a change.
    pub are_news: Vec<bool>,
    /// These two are by slot.
    first: Vec<u32>,
    reactions: Vec<Reaction>,
    vacant: Vec<u32>,
    stale: Vec<u32>,
}

type Read = (Vec<(Held, Topic)>, Reaction);

/// Case, spacing and a last full stop make no new statement.
fn wording(text: &str) -> u64 {
    let words: Vec<_> = text.trim_end_matches(['.', '!']).split_whitespace().collect();
    xxh3_64(words.join(" ").to_lowercase().as_bytes())
}

pub fn read(slot: u32, said: &Said<'_>, after: Option<&str>) -> Read {
    let is_cued = said
        .change
        .is_some_and(|it| it.form != Form::Back || said.text.len() <= LONGEST_TAKING_BACK);
    let Said { text, voice, is_of_a_document, .. } = *said;
    let (found, reaction) = Message { text, voice, is_of_a_document, after, is_cued }.read();
    let held = |(statement, topic): (Statement, Topic)| {
        let span = statement.span.clone();
        let is_rejected = said.rejected.iter().any(|it| it.start < span.end && span.start < it.end);
        // A team has one rule for its project, but each member has their own preferences.
        let is_own = said.name.is_empty() && !statement.subject.is_of_a_project();
        let name = if is_own { said.author } else { said.name };
        let held = Held {
            slot,
            next: NONE,
            first: said.first(),
            said: said.last,
            wording: wording(&said.text[span.start as usize..span.end as usize]),
            person: if name.is_empty() || said.is_machines { 0 } else { wording(name) as u32 | 1 },
            voice: said.voice,
            tagged: said.tagged,
            is_pinned: said.is_pinned,
            is_rejected,
            may_amend: said.may_amend && !is_rejected,
            has_strong_cue: said.has(Form::Strong),
            statement,
        };
        (held, topic)
    };
    (found.into_iter().map(held).collect(), reaction)
}

impl Statements {
    pub fn unread(records: &Records) -> Self {
        Self { stale: (0..records.slot_count() as u32).collect(), ..Self::default() }
    }

    pub fn note(&mut self, slots: &[u32]) {
        self.stale.extend(slots);
        // A mirror may follow many writes between two reads.
        if self.stale.len() > 2 * self.first.len() + 64 {
            self.tidy_stale();
            self.first.resize(self.first.len().max(self.stale.len()), NONE);
        }
    }

    fn tidy_stale(&mut self) {
        self.stale.sort_unstable();
        self.stale.dedup();
    }

    pub fn is_settled(&self) -> bool {
        self.stale.is_empty()
    }

    /// Reads what is stale. Returns the topics of the statements that came or went.
    pub fn settle(&mut self, records: &Records, turns: &Turns) -> Vec<(u32, Topic)> {
        self.tidy_stale();
        let (stale, mut changed) = (std::mem::take(&mut self.stale), Vec::new());
        let of_people = shared(&stale, |&slot| {
            let Some(said) = Said::at(records, slot) else { return Some(Read::default()) };
            let before = turns.before(&said).next().and_then(|slot| Said::at(records, slot));
            let after = before.filter(|before| before.is_machines).map(|before| before.text);
            (said.voice != Voice::Assistant).then(|| read(slot, &said, after))
        });
        let mut assistants = Vec::new();
        for (slot, found) in stale.into_iter().zip(of_people) {
            match found {
                Some(found) => self.replace(slot, found, &mut changed),
                None => assistants.push(slot),
            }
        }
        // What the assistant said counts by how a person answered, so that is read first.
        let agreed =
            shared(&assistants, |&slot| self.agreed(records, turns, slot).unwrap_or_default());
        for (slot, found) in assistants.into_iter().zip(agreed) {
            self.replace(slot, (found, Reaction::Other), &mut changed);
        }
        changed
    }

    /// A proposal that the next turn approves. After a choice among options, it is the reply to
    /// that choice which says what was chosen.
    fn agreed(&self, records: &Records, turns: &Turns, slot: u32) -> Option<Vec<(Held, Topic)>> {
        let said = Said::at(records, slot)?;
        let reaction =
            |turn: Option<u32>| turn.and_then(|it| self.reactions.get(it as usize)).copied();
        let is_approved = reaction(turns.after(&said).next()) == Some(Reaction::Approves);
        (is_approved || reaction(turns.before(&said).next()) == Some(Reaction::Picks)).then(|| {
            let mut found = read(slot, &said, None).0;
            found.retain(|(held, _)| held.statement.lasts >= LEAST_PROPOSAL);
            found
        })
    }

    fn replace(&mut self, slot: u32, (found, reaction): Read, changed: &mut Vec<(u32, Topic)>) {
        *heap::reach(&mut self.reactions, slot as usize, Reaction::Other) = reaction;
        let old: Vec<_> = self.of(slot).collect();
        let is_same = |(&id, (new, topic)): (&u32, &(Held, Topic))| {
            self.topics[id as usize] == *topic
                && Held { next: NONE, ..self.all[id as usize].clone() } == *new
        };
        if old.len() == found.len() && old.iter().zip(&found).all(is_same) {
            return;
        }
        for id in old {
            self.all[id as usize].slot = NONE;
            changed.push((id, std::mem::replace(&mut self.topics[id as usize], Topic::NONE)));
            self.vacant.push(id);
        }
        let mut next = NONE;
        for (held, topic) in found.into_iter().rev() {
            let (id, held) =
                (self.vacant.pop().unwrap_or(self.all.len() as u32), Held { next, ..held });
            *heap::reach(&mut self.all, id as usize, held.clone()) = held.clone();
            *heap::reach(&mut self.topics, id as usize, topic) = topic;
            *heap::reach(&mut self.are_news, id as usize, false) = held.is_news();
            changed.push((id, topic));
            next = id;
        }
        *heap::reach(&mut self.first, slot as usize, NONE) = next;
    }

    /// An entry's statements, in order.
    pub fn of(&self, slot: u32) -> impl Iterator<Item = u32> {
        let there = |id: u32| (id != NONE).then_some(id);
        let first = self.first.get(slot as usize).copied().and_then(there);
        successors(first, move |&id| there(self.all[id as usize].next))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Held)> {
        (0..).zip(&self.all).filter(|(_, held)| held.slot != NONE)
    }

    pub fn text<'a>(&self, records: &'a Records, id: u32) -> &'a str {
        let Held { slot, statement, .. } = &self[id];
        let text = records.get(*slot as usize).and_then(|record| record.row().text("text"));
        text.and_then(|text| text.get(statement.span.start as usize..statement.span.end as usize))
            .unwrap_or(".")
    }

    pub fn shrink_to_fit(&mut self) {
        self.all.shrink_to_fit();
        self.topics.shrink_to_fit();
    }

    pub fn bytes(&self) -> usize {
        heap::of_vec(&self.all)
            + heap::of_vec(&self.topics)
            + heap::of_vec(&self.are_news)
            + heap::of_vec(&self.first)
            + heap::of_vec(&self.reactions)
            + heap::of_vec(&self.vacant)
            + heap::of_vec(&self.stale)
    }
}

impl std::ops::Index<u32> for Statements {
    type Output = Held;

    fn index(&self, id: u32) -> &Held {
        &self.all[id as usize]
    }
}
