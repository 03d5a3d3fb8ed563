//! Quotes statements as lines, each with what holds in its place.

use std::ops::Range;

use foldhash::HashSet;

use super::Reader;
use super::amenders::Part;
use super::said::Said;
use super::statements::{Held, Statements};
use crate::row::Row;
use crate::statement::{Subject, question_in};
use crate::text::estimate_tokens;

/// Where the model is less sure of a change, the old statement stays in sight, with its label.
const SURELY_REPLACED: f32 = 0.95;
/// An answer of no more words than this is shown with its question.
const BARE_ANSWER: usize = 3;
const LONGEST_LINE: usize = 600;

/// A statement to quote.
#[derive(Debug)]
pub struct Line<'a> {
    /// Its entry's key.
    pub key: &'a str,
    /// Its entry's row.
    pub row: Row<'a>,
    /// Its bytes in the entry's text.
    pub span: Range<u32>,
    /// Whether the entry has no other statement.
    pub is_alone: bool,
    /// The name of what it is about.
    pub subject: &'static str,
    /// The key of what amends it.
    pub amended_by: Option<&'a str>,
    /// The question that it answers, if it says little without that.
    pub question: Option<&'a str>,
    /// For a request, the chance that its subject matters.
    pub need: f32,
}

/// Whether a text seems to tell several things, so that a change may leave some of them standing.
fn is_a_list(text: &str) -> bool {
    text.contains([',', ';', '\n'])
        || [" and ", ". ", " y ", " und ", " et "].iter().any(|joint| text.contains(joint))
}

/// Lines so far, and what they cost.
pub struct Page<'a> {
    pub lines: Vec<Line<'a>>,
    shown: HashSet<Part>,
    /// What is shown already, and what a person has rejected in a message.
    wordings: HashSet<u64>,
    rejected: HashSet<u64>,
    /// Statements that may have been replaced, each with what amends it.
    pub replaced: Vec<(Part, Subject, u32)>,
    pub room: usize,
    longest: usize,
}

impl Page<'_> {
    pub fn new(statements: &Statements, max_tokens: usize) -> Self {
        let rejected = statements.iter().filter(|(_, held)| held.is_rejected);
        Self {
            lines: Vec::new(),
            shown: HashSet::default(),
            wordings: HashSet::default(),
            rejected: rejected.map(|(_, held)| held.own_words()).collect(),
            replaced: Vec::new(),
            room: max_tokens,
            longest: max_tokens,
        }
    }
}

impl<'a> Reader<'a, '_> {
    /// Adds a statement if it holds, and else what holds in its place.
    pub(super) fn add(&self, page: &mut Page<'a>, id: u32) {
        let held = &self.statements[id];
        let part = Part { slot: held.slot, statement: Some(id) };
        if self.is_rejected(page, held) {
            return;
        }
        // Where a person has replaced one line of an entry, its amendment is about that line.
        let has_rejections =
            self.statements.of(held.slot).any(|it| self.statements[it].is_rejected);
        let mut amenders = if has_rejections { self.derived(part) } else { self.amenders(part) };
        amenders.retain(|one| {
            !one.part.statement.is_some_and(|it| self.is_rejected(page, &self.statements[it]))
        });
        let chain = self.chain(&amenders);
        let mut by = None;
        for &later in &chain {
            let further = self.amenders(later);
            if self.chain(&further).is_empty() {
                let is_direct = amenders.iter().any(|one| one.part == later);
                by = by.or(is_direct.then_some(later.slot));
                self.quote_amender(page, later, held.heading());
            }
        }
        if !self.is_valid(held.slot) {
            return;
        }
        // A dose that "went up to 100" means little without the old line, which names the drug.
        let gives_context = by.is_some() && held.heading().is_of_safety();
        let is_doubted =
            amenders.iter().all(|one| one.chance.is_none_or(|it| it < SURELY_REPLACED));
        match by.or(chain.first().map(|later| later.slot)) {
            Some(by) if !(held.is_pinned || gives_context || is_a_list(self.text(part))) => {
                let stays =
                    is_doubted || held.is_stored_as_such() || !self.view.admits(by as usize);
                page.replaced.extend(stays.then_some((part, held.heading(), by)));
            }
            by => self.quote(page, part, held.heading(), by),
        }
    }

    /// Words that were rejected once stay out when a message has them again.
    fn is_rejected(&self, page: &Page<'a>, held: &Held) -> bool {
        held.is_rejected || !held.is_stored_as_such() && page.rejected.contains(&held.own_words())
    }

    /// It goes under the subject of what it amends, unless it has a surer one.
    fn quote_amender(&self, page: &mut Page<'a>, later: Part, subject: Subject) {
        let statements = self.statements;
        let own: Vec<_> = statements
            .of(later.slot)
            .filter(|&id| later.statement.is_none_or(|it| it == id))
            .collect();
        let is_stated = |it: Said<'_>| it.rejected.is_empty() && !it.may_amend;
        if own.is_empty()
            && Said::at(self.records, later.slot).is_some_and(is_stated)
            && self.text(later).len() <= LONGEST_LINE
        {
            self.quote(page, later, subject, None);
        }
        let has_sure = own.iter().any(|&id| statements[id].qualifies());
        for id in own {
            let held = &statements[id];
            if !self.is_rejected(page, held) && (held.qualifies() || !has_sure) {
                let subject = if held.is_stored_as_such() && !subject.is_of_safety() {
                    held.heading()
                } else {
                    subject
                };
                self.quote(page, Part { statement: Some(id), ..later }, subject, None);
            }
        }
    }

    pub(super) fn quote(
        &self,
        page: &mut Page<'a>,
        part: Part,
        subject: Subject,
        amended_by: Option<u32>,
    ) {
        let (text, held) = (self.text(part), part.statement.map(|id| &self.statements[id]));
        let tokens = estimate_tokens(text);
        let fits = tokens <= page.longest || held.is_some_and(|held| held.is_pinned);
        let is_new = self.view.admits(part.slot as usize)
            && page.shown.insert(part)
            && held.is_none_or(|held| page.wordings.insert(held.own_words()));
        let Some(record) = self.records.get(part.slot as usize).filter(|_| fits && is_new) else {
            return;
        };
        let is_bare = !subject.is_of_a_project() && text.split_whitespace().count() <= BARE_ANSWER;
        page.room = page.room.saturating_sub(tokens.min(page.longest / 4).max(1));
        page.lines.push(Line {
            key: record.key(),
            row: record.row(),
            span: held.map_or(0..text.len() as u32, |held| held.statement.span.clone()),
            is_alone: self.statements.of(part.slot).count() <= 1,
            subject: subject.name(),
            amended_by: amended_by.map(|slot| self.key(slot)),
            question: is_bare.then(|| self.question_before(part.slot)).flatten(),
            need: 0.0,
        });
    }

    fn question_before(&self, slot: u32) -> Option<&'a str> {
        let before = self.turns.before(&Said::at(self.records, slot)?).next();
        let before = before.filter(|&it| self.is_valid(it) && self.view.admits(it as usize))?;
        question_in(Said::at(self.records, before).filter(|said| said.is_machines)?.text)
    }
}
