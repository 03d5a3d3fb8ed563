//! Chooses the statements that hold now: for a profile, a mental model or a request.

use std::cmp::Reverse;

use serde::Deserialize;

use super::Reader;
use super::amenders::Part;
use super::links::Verdict;
use super::page::{Line, Page};
use super::said::MODELS;
use super::statements::Held;
use crate::statement::{Subject, Voice};

/// A person's sentence must be this likely to last.
const LEAST_LASTING: f32 = 0.5;
/// In a life, statements that are this likely to last rank alike, so that the newest leads.
pub const SURE: f32 = 0.95;
/// So many statements of a pinned entry rank with health and safety.
const PINNED_LINES: usize = 4;
/// So many lines on health and safety come before any other subject has its turn.
const SAFETY_LINES: usize = 9;

/// What the lines are for.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Digest {
    /// What is true of the user.
    Profile,
    /// A mental model, by its name.
    Model(String),
    /// What must be borne in mind for a request.
    Needs(String),
}

impl Held {
    pub fn is_stored_as_such(&self) -> bool {
        matches!(self.voice, Voice::Fact | Voice::Marked)
    }

    /// Equal where one person says the same words.
    pub fn own_words(&self) -> u64 {
        self.wording ^ u64::from(self.person)
    }

    /// What the assistant proposed counts only in the place of a rule that it replaces.
    pub fn qualifies(&self) -> bool {
        self.voice != Voice::Assistant && self.statement.lasts >= LEAST_LASTING
    }

    fn is_in(&self, model: &str) -> bool {
        let subject = self.statement.subject;
        if self.tagged != 0 {
            return (0..)
                .zip(MODELS)
                .any(|(bit, name)| name == model && self.tagged >> bit & 1 == 1);
        }
        let home = match self.statement.in_a_project {
            Some(Subject::ARCHITECTURE) => "architecture",
            Some(Subject::CONVENTION) => "conventions",
            None if subject == Subject::STYLE => "conventions",
            None if !self.is_stored_as_such() => "preferences",
            _ => "decisions",
        };
        let is_personal = self.is_stored_as_such()
            || subject == Subject::CONVENTION
            || !subject.is_of_a_project();
        model == home || model == "preferences" && is_personal
    }

    /// A line on health goes there, whatever else it tells.
    pub fn heading(&self) -> Subject {
        self.statement
            .subjects
            .iter()
            .next()
            .filter(|it| it.is_of_safety())
            .unwrap_or(self.statement.subject)
    }
}

impl<'a> Reader<'a, '_> {
    /// Best first, up to and with the first line that passes `max_tokens`.
    pub fn digest(&self, digest: &Digest, max_tokens: usize) -> Vec<Line<'a>> {
        let mut page = Page::new(self.statements, max_tokens);
        match digest {
            Digest::Model(name) => {
                let ranked = self.ranked(1.0, |held| held.is_in(name));
                self.fill(&mut page, ranked);
            }
            Digest::Profile => {
                let is_in = |held: &Held| {
                    held.is_stored_as_such() || !held.statement.subject.is_of_a_project()
                };
                let ranked = self.ranked(SURE, is_in);
                self.fill(&mut page, self.in_turns(ranked));
            }
            Digest::Needs(request) => self.fill_needs(&mut page, request),
        }
        page.lines
    }

    /// The surest come first, so that what the model lets through by mistake is the first to go.
    pub(super) fn ranked(&self, sure: f32, is_in: impl Fn(&Held) -> bool) -> Vec<u32> {
        let rank = |(id, held): (u32, &Held)| {
            // Bits sort as numbers do, if those are not negative.
            let numbers = [
                self.confidences.of(held.slot),
                f64::from(held.statement.lasts.min(sure)),
                held.said.0.max(0.0),
                held.said.1,
            ];
            (Reverse((held.is_pinned, numbers.map(f64::to_bits))), held.statement.span.start, id)
        };
        let is_wanted = |(_, held): &(u32, &Held)| {
            held.qualifies() && is_in(held) && self.view.admits(held.slot as usize)
        };
        let mut ranks: Vec<_> = self.statements.iter().filter(is_wanted).map(rank).collect();
        ranks.sort_unstable();
        ranks.into_iter().map(|(.., id)| id).collect()
    }

    /// What is pinned, then health and safety, and then the subjects take turns.
    fn in_turns(&self, ranked: Vec<u32>) -> Vec<u32> {
        let (mut counts, mut safety) = ([0; Subject::COUNT], 0);
        let turn = |id: u32| {
            let (held, subject) = (&self.statements[id], self.statements[id].heading());
            let count = &mut counts[usize::from(subject.0)];
            *count += usize::from(self.is_valid(held.slot));
            safety += usize::from(subject.is_of_safety() && !held.is_pinned);
            let place = || self.statements.of(held.slot).position(|other| other == id);
            let turn = match subject {
                _ if held.is_pinned && place() == Some(0) => 0,
                _ if held.is_pinned && place() < Some(PINNED_LINES) => 1,
                _ if subject == Subject::ALLERGY && *count <= SAFETY_LINES => 1,
                _ if subject.is_of_safety() && safety <= SAFETY_LINES => 2,
                _ if subject.is_of_a_project() => 2 + 3 * *count,
                _ => 2 + *count,
            };
            (turn, id)
        };
        let mut turns: Vec<_> = ranked.into_iter().map(turn).collect();
        turns.sort_by_key(|&(turn, _)| turn);
        turns.into_iter().map(|(_, id)| id).collect()
    }

    /// What a later statement repeats or may have replaced waits until all else has had its place.
    fn fill(&self, page: &mut Page<'a>, ranked: Vec<u32>) {
        let mut waiting = Vec::new();
        for id in ranked {
            if page.room == 0 && !self.statements[id].is_pinned {
                return;
            } else if self.can_wait(id) {
                waiting.push(id);
            } else {
                self.add(page, id);
            }
        }
        for id in waiting {
            if page.room > 0 {
                self.add(page, id);
            }
        }
        for (part, subject, by) in std::mem::take(&mut page.replaced) {
            if page.room > 0 {
                self.quote(page, part, subject, Some(by));
            }
        }
    }

    fn can_wait(&self, id: u32) -> bool {
        let held = &self.statements[id];
        let stands_in = |reader: &Self, (later, verdict): &(Part, Verdict)| {
            let is_other = |it: &Held| it.qualifies() && it.wording != held.wording;
            !matches!(verdict, Verdict::Replaces(_))
                && reader.is_valid(later.slot)
                && later.statement.is_some_and(|it| is_other(&reader.statements[it]))
        };
        let verdicts = self.verdicts(Part { slot: held.slot, statement: Some(id) });
        !held.is_pinned
            && !held.heading().is_of_safety()
            && verdicts.iter().any(|one| stands_in(self, one))
    }
}
