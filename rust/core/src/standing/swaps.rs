//! Ends the entries that an explicit swap replaces, as "spaces instead of tabs" does.
//!
//! That hides them from recall, so it takes no guess: the swap must repeat all of an entry's words
//! and add none. An ended entry's row then reads as if the server had superseded it.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::said::{AMENDERS, Change, Form, NEXT, Said, UNTIL, ids};
use super::statements::{Held, read};
use super::turns::Turns;
use crate::heap;
use crate::meaning::hash;
use crate::mirror::Records;
use crate::row::{Cell, Row};
use crate::statement::Voice;
use crate::text::{Language, sentence_spans};

/// Words that neither narrow a rule nor widen it.
const GLUE: [&str; 20] = [
    "a", "an", "the", "use", "using", "with", "for", "to", "in", "we", "please", "pls", "ok",
    "okay", "let", "lets", "s", "now", "always", "should",
];
const DENIALS: [&str; 8] = ["no", "not", "never", "t", "dont", "avoid", "without", "and"];
/// How many words of a rule just said may go unrepeated by the swap that ends it.
const IMPLIED_WORDS: usize = 2;
const LONGEST_RULE: usize = 300;

fn words(text: &str) -> impl Iterator<Item = &str> {
    let all = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#'));
    all.filter(|word| !word.is_empty() && !GLUE.iter().any(|glue| glue.eq_ignore_ascii_case(word)))
}

/// Equal for texts that have the same stems, and seldom for others.
fn signature(parts: [&str; 2]) -> u64 {
    let bit = |word: &str| {
        let start: [u8; 3] =
            std::array::from_fn(|at| *word.as_bytes().get(at).unwrap_or(&0) | 0x20);
        1 << (hash(&start) >> 58)
    };
    parts.into_iter().flat_map(words).map(bit).fold(0, |bits, bit: u64| bits | bit)
}

fn stems(parts: [&str; 2]) -> BTreeSet<String> {
    let stem = |word: &str| {
        let term = Language::ENGLISH.tokenize(word).pop();
        term.filter(|_| word.chars().all(char::is_alphabetic))
            .unwrap_or_else(|| word.to_lowercase())
    };
    parts.into_iter().flat_map(words).map(stem).collect()
}

/// The words that an entry stands for, if a swap may end it.
fn affirmed<'a>(said: &Said<'a>) -> Option<[&'a str; 2]> {
    let is_kept = said.is_machines || said.is_keyed || said.is_pinned;
    let swap = said.change.filter(|change| change.form == Form::Swap);
    let words = swap.map_or([said.text, ""], |swap| [swap.rest, swap.new]);
    (!is_kept && said.text.len() <= LONGEST_RULE).then_some(words)
}

fn swap_of<'a>(said: &Said<'a>) -> Option<Change<'a>> {
    said.change.filter(|_| said.has(Form::Swap))
}

#[derive(Default, Serialize, Deserialize)]
pub struct Swaps {
    /// The entries that swap, by the signature of what they would end.
    by_target: HashMap<u64, Vec<u32>>,
    /// By slot, of what each entry affirms.
    signatures: Vec<u64>,
    /// The ended entries' rows, as the server has them.
    stored: HashMap<u32, Vec<u8>>,
    stale: BTreeSet<u32>,
    stale_signatures: BTreeSet<u64>,
}

impl Swaps {
    pub fn of(records: &Records, turns: &Turns) -> Self {
        let mut swaps = Self::default();
        for slot in 0..records.slot_count() as u32 {
            let said = Said::at(records, slot);
            swaps.note(slot, [None, said.as_ref()], &[]);
            if let Some(said) = said.filter(|said| said.has(Form::Swap)) {
                swaps.stale.extend(turns.before(&said));
            }
        }
        swaps
    }

    /// The server's row has taken the place of any that was made here.
    pub fn note_stored(&mut self, slot: u32) {
        self.stored.remove(&slot);
        self.stale.insert(slot);
    }

    pub fn note(&mut self, slot: u32, [old, new]: [Option<&Said<'_>>; 2], around: &[u32]) {
        let target =
            |said: Option<&Said<'_>>| swap_of(said?).map(|it| signature([it.rest, it.old]));
        if let Some(target) = target(old) {
            self.by_target.entry(target).or_default().retain(|&other| other != slot);
            self.stale_signatures.insert(target);
        }
        if let Some(target) = target(new) {
            self.by_target.entry(target).or_default().push(slot);
            self.stale_signatures.insert(target);
        }
        *heap::reach(&mut self.signatures, slot as usize, 0) =
            new.and_then(affirmed).map_or(0, signature);
        self.stale.extend(around);
    }

    pub fn is_settled(&self) -> bool {
        self.stale.is_empty() && self.stale_signatures.is_empty()
    }

    /// The key and the new row of each entry that must read otherwise.
    pub fn settle(&mut self, records: &Records, turns: &Turns) -> Vec<(String, Vec<u8>)> {
        if !self.stale_signatures.is_empty() {
            let targets = std::mem::take(&mut self.stale_signatures);
            let held = (0..).zip(&self.signatures).filter(|(_, one)| targets.contains(one));
            self.stale.extend(held.map(|(slot, _)| slot));
        }
        let stale = std::mem::take(&mut self.stale);
        let changed = |slot: u32| {
            let record = records.get(slot as usize)?;
            let ending = self.ending(records, turns, slot);
            let earlier = self.stored.remove(&slot);
            let stored = earlier.clone().or_else(|| ending.map(|_| record.row().to_bytes()))?;
            let ended = ending.and_then(|(at, by)| ended(Row::parse(&stored).ok()?, at, by));
            if ended.is_some() {
                self.stored.insert(slot, stored);
            }
            Some((record.key().into(), ended.or(earlier)?))
        };
        stale.into_iter().filter_map(changed).collect()
    }

    /// When the entry ends, and the key of the first swap that ends it.
    fn ending<'a>(&self, records: &'a Records, turns: &Turns, slot: u32) -> Option<(f64, &'a str)> {
        let signature = *self.signatures.get(slot as usize).filter(|&&one| one != 0)?;
        let said = Said::at(records, slot)?;
        let next = turns.next_of_a_person(records, &said).filter(|(_, next)| next.has(Form::Swap));
        let alike = self.by_target.get(&signature).into_iter().flatten();
        let alike = alike.filter_map(|&other| Some((other, Said::at(records, other)?, 0)));
        let mut later: Vec<_> =
            alike.chain(next.map(|(slot, next)| (slot, next, IMPLIED_WORDS))).collect();
        later.retain(|(_, swap, _)| {
            swap.last > said.last && (said.name.is_empty() || said.name == swap.name)
        });
        later.sort_by(|a, b| {
            a.1.last.0.total_cmp(&b.1.last.0).then(a.1.last.1.total_cmp(&b.1.last.1))
        });
        let (by, swap, _) = later
            .into_iter()
            .find(|(_, swap, implied)| ends(swap, &said, *implied) && may_end(swap, &said))?;
        let at = [swap.began, swap.at.0]
            .into_iter()
            .find(|&at| at >= said.sayings().fold(0.0, f64::max));
        Some((at.unwrap_or(swap.last.0), records.get(by as usize)?.key()))
    }

    pub fn bytes(&self) -> usize {
        let stored = self.stored.values().map(heap::of_vec).sum::<usize>();
        heap::of_vec(&self.signatures)
            + heap::of_map(&self.by_target)
            + heap::of_map(&self.stored)
            + stored
    }
}

fn ends(swap: &Said<'_>, said: &Said<'_>, implied: usize) -> bool {
    let (Some(change), Some(words)) = (swap_of(swap), affirmed(said)) else { return false };
    let (named, held) = (stems([change.rest, change.old]), stems(words));
    let lost: Vec<_> = held.difference(&named).collect();
    let is_simple =
        !words[0].contains([',', ';']) && !lost.iter().any(|word| DENIALS.contains(&word.as_str()));
    named.is_subset(&held)
        && !stems([change.old, ""]).is_empty()
        && (lost.is_empty() || lost.len() <= implied && is_simple)
        && sentence_spans(said.text).len() == 1
        && !said.text.contains('?')
        && is_meant(swap, change.old)
}

/// A teammate can change a rule of the project, but no preference of another's.
fn may_end(swap: &Said<'_>, said: &Said<'_>) -> bool {
    let is_shared = |(held, _): &(Held, _)| held.statement.subject.is_of_a_project();
    [swap.author, ""].contains(&said.author) || read(0, said, None).0.iter().all(is_shared)
}

/// The rest of a message may show that its swap is pasted, or only for this once.
fn is_meant(swap: &Said<'_>, old: &str) -> bool {
    let is_alone = sentence_spans(swap.text).len() == 1
        && !swap.text.trim_start().starts_with(['>', '`', '~', '+']);
    let holds = |(held, _): &(Held, _)| {
        let span = &held.statement.span;
        held.qualifies() && swap.text[span.start as usize..span.end as usize].contains(old)
    };
    is_alone || read(0, &Said { voice: Voice::Person, ..swap.clone() }, None).0.iter().any(holds)
}

/// None if the row had ended by then anyway.
fn ended(row: Row<'_>, at: f64, by: &str) -> Option<Vec<u8>> {
    let amenders: Vec<_> = ids(row, AMENDERS).filter(|&id| id != by).chain([by]).collect();
    row.float(UNTIL).is_none_or(|until| at < until).then(|| {
        row.with(&[
            (UNTIL, Cell::Number(at)),
            (NEXT, Cell::Tagged(by.as_bytes())),
            (AMENDERS, Cell::Tagged(amenders.join(" ").as_bytes())),
        ])
    })
}
