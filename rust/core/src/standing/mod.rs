//! What holds now in a bank: which entries later ones have changed, and its rules and profile.
//!
//! All of it is derived from the rows, when a query first needs it. So it cannot depend on the
//! order in which they arrived, and no write pays for it.

mod about;
mod amenders;
mod digest;
mod doubts;
mod links;
mod needs;
mod page;
mod said;
mod statements;
mod swaps;
mod turns;

use serde::{Deserialize, Serialize};

pub use self::amenders::{Amended, Guess};
pub use self::digest::Digest;
use self::links::Links;
pub use self::page::Line;
use self::said::Said;
use self::statements::Statements;
use self::swaps::Swaps;
use self::turns::Turns;
use crate::mirror::{Records, View};
use crate::row::Row;

/// Below this many items, starting threads would cost more than it saves.
const LEAST_SHARED: usize = 256;
const MOST_THREADS: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    /// Whether any row has stated a change. Without one, there are no swaps to look for.
    has_changes: bool,
    turns: Option<Turns>,
    swaps: Option<Swaps>,
    statements: Option<Statements>,
    #[serde(skip)]
    links: Links,
}

/// What outcomes have made of each entry.
#[derive(Clone, Copy)]
pub struct Confidences<'s> {
    /// By slot, with NaN for an entry that has had no outcome.
    pub known: &'s [f64],
    pub initial: f64,
}

impl Confidences<'_> {
    fn of(self, slot: u32) -> f64 {
        Some(self.known[slot as usize]).filter(|it| !it.is_nan()).unwrap_or(self.initial)
    }
}

/// A bank at one time.
pub struct Reader<'a, 's> {
    records: &'a Records,
    view: &'s View<'a, 's>,
    confidences: Confidences<'s>,
    /// What is said later does not count.
    as_of: f64,
    turns: &'s Turns,
    statements: &'s Statements,
    /// None if only what a person or a key decided counts.
    links: Option<&'s Links>,
}

impl Standing {
    pub fn note(&mut self, slot: usize, old: Option<Row<'_>>, new: Option<Row<'_>>) {
        self.has_changes |= new.is_some_and(|row| row.get(said::CHANGE).is_some());
        let Some(turns) = &mut self.turns else { return };
        let (slot, [old, new]) = (slot as u32, [old, new].map(|row| row.and_then(Said::of)));
        self.swaps.iter_mut().for_each(|swaps| swaps.note_stored(slot));
        if old != new {
            let mut stale = turns.replace(slot, old.as_ref(), new.as_ref());
            stale.push(slot);
            self.swaps
                .iter_mut()
                .for_each(|it| it.note(slot, [old.as_ref(), new.as_ref()], &stale));
            self.statements.iter_mut().for_each(|statements| statements.note(&stale));
        }
    }

    /// The rows that must now read otherwise, since a swap has ended them or no longer does.
    pub fn swapped(&mut self, records: &Records) -> Vec<(String, Vec<u8>)> {
        if !self.has_changes {
            return Vec::new();
        }
        let turns = self.turns.get_or_insert_with(|| Turns::of(records));
        self.swaps.get_or_insert_with(|| Swaps::of(records, turns)).settle(records, turns)
    }

    pub fn is_unread(&self) -> bool {
        self.statements.is_none()
    }

    /// Whether `swapped` has nothing to do, nor `read` if the statements are wanted.
    pub fn is_settled(&self, with_statements: bool) -> bool {
        (!self.has_changes || self.swaps.as_ref().is_some_and(Swaps::is_settled))
            && (!with_statements || self.statements.as_ref().is_some_and(Statements::is_settled))
    }

    /// Reads whatever is new.
    pub fn read(&mut self, records: &Records) {
        let turns = self.turns.get_or_insert_with(|| Turns::of(records));
        let statements = self.statements.get_or_insert_with(|| Statements::unread(records));
        let changed = statements.settle(records, turns);
        self.links.forget_near(&changed, statements);
    }

    /// Only after `read`.
    pub fn reader<'a, 's>(
        &'s self,
        records: &'a Records,
        view: &'s View<'a, 's>,
        confidences: Confidences<'s>,
        guesses: bool,
    ) -> Reader<'a, 's> {
        let (turns, statements) =
            self.turns.as_ref().zip(self.statements.as_ref()).expect("they have been read");
        Reader {
            records,
            view,
            confidences,
            as_of: view.as_of().unwrap_or(f64::INFINITY),
            turns,
            statements,
            links: guesses.then_some(&self.links),
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.statements.iter_mut().for_each(Statements::shrink_to_fit);
    }

    pub fn bytes(&self) -> usize {
        self.turns.as_ref().map_or(0, Turns::bytes)
            + self.swaps.as_ref().map_or(0, Swaps::bytes)
            + self.statements.as_ref().map_or(0, Statements::bytes)
            + self.links.bytes()
    }
}

/// Maps the items in order, on several threads if there are many.
fn shared<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let some = |part: &[T]| part.iter().map(&work).collect::<Vec<_>>();
    if items.len() < LEAST_SHARED {
        return some(items);
    }
    let threads = std::thread::available_parallelism().map_or(1, |n| n.get().min(MOST_THREADS));
    std::thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(threads));
        let running: Vec<_> = parts.map(|part| scope.spawn(move || some(part))).collect();
        let done = running.into_iter().map(|one| one.join());
        done.flat_map(|one| one.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
