//! Chooses the statements that hold now: for a profile, a mental model or a request.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;

use foldhash::HashSet;
use serde::Deserialize;

use super::Reader;
use super::amenders::Part;
use super::links::Verdict;
use super::said::{MODELS, Said};
use super::statements::Held;
use crate::meaning::{Probe, Sum};
use crate::row::Row;
use crate::statement::{Request, Subject, Topic, Voice, question_in};
use crate::text::estimate_tokens;

/// A person's sentence must be this likely to last.
const LEAST_LASTING: f32 = 0.5;
/// Statements that are at least this likely to last rank alike, so that the newest leads.
const SURE: f32 = 0.95;
/// Where the model is less sure of a change, the old statement stays in sight, with its label.
const SURELY_REPLACED: f32 = 0.95;
/// So many statements of a pinned entry rank with health and safety.
const PINNED_LINES: usize = 4;
/// So many lines on health and safety come before any other subject has its turn.
const SAFETY_LINES: usize = 9;
fn LEAST_FOR_A_RULE() -> f32 {
    std::env::var("LR").map_or(0.6, |x| x.parse().unwrap())
}
const RULES: usize = 3;
const LEAST_NEED: f32 = 0.7;
/// The most lines that a request brings on an allergy, and on each other subject.
const ALLERGIES: usize = 4;
const PER_NEED: usize = 2;
/// Beyond allergy, medication and diet, a statement must be this near the request in subject.
const LEAST_BEARING: f32 = 0.3;
/// An answer of no more words than this is shown with its question.
const BARE_ANSWER: usize = 3;
const LONGEST_LINE: usize = 600;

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

impl Held {
    fn is_stored_as_such(&self) -> bool {
        matches!(self.voice, Voice::Fact | Voice::Marked)
    }

    /// Equal where one person says the same words.
    fn own_words(&self) -> u64 {
        self.wording ^ u64::from(self.person)
    }

    /// What the assistant proposed counts only in the place of a rule that it replaces.
    fn qualifies(&self) -> bool {
        self.voice != Voice::Assistant && self.statement.lasts >= LEAST_LASTING
    }

    fn is_in(&self, model: &str) -> bool {
        let subject = self.statement.subject;
        if self.tagged != 0 {
            return (0..)
                .zip(MODELS)
                .any(|(bit, name)| name == model && self.tagged >> bit & 1 == 1);
        }
        let home = match subject {
            Subject::ARCHITECTURE => "architecture",
            Subject::CONVENTION | Subject::STYLE => "conventions",
            _ if subject == Subject::DECISION || self.is_stored_as_such() => "decisions",
            _ => "preferences",
        };
        let is_personal =
            self.is_stored_as_such() || matches!(subject, Subject::STYLE | Subject::CONVENTION);
        model == home || model == "preferences" && is_personal
    }

    /// A line on health goes there, whatever else it tells.
    fn heading(&self) -> Subject {
        self.statement
            .subjects
            .iter()
            .next()
            .filter(|it| it.is_of_safety())
            .unwrap_or(self.statement.subject)
    }
}

/// Whether a text seems to tell several things, so that a change may leave some of them standing.
fn is_a_list(text: &str) -> bool {
    text.contains([',', ';', '\n'])
        || [" and ", ". ", " y ", " und ", " et "].iter().any(|joint| text.contains(joint))
}

/// Lines so far, and what they cost.
struct Page<'a> {
    lines: Vec<Line<'a>>,
    shown: HashSet<Part>,
    /// What is shown already, and what a person has rejected in a message.
    wordings: HashSet<u64>,
    rejected: HashSet<u64>,
    /// Statements that may have been replaced, each with what amends it.
    replaced: Vec<(Part, Subject, u32)>,
    room: usize,
    longest: usize,
}

impl<'a> Reader<'a, '_> {
    /// Best first, up to and with the first line that passes `max_tokens`.
    pub fn digest(&mut self, digest: &Digest, max_tokens: usize) -> Vec<Line<'a>> {
        let rejected = self.statements.iter().filter(|(_, held)| held.is_rejected);
        let mut page = Page {
            lines: Vec::new(),
            shown: HashSet::default(),
            wordings: HashSet::default(),
            rejected: rejected.map(|(_, held)| held.own_words()).collect(),
            replaced: Vec::new(),
            room: max_tokens,
            longest: max_tokens,
        };
        match digest {
            Digest::Model(name) => {
                let ranked = self.ranked(|held| held.is_in(name));
                self.fill(&mut page, ranked);
            }
            Digest::Profile => {
                let is_in = |held: &Held| {
                    held.is_stored_as_such() || !held.statement.subject.is_of_a_project()
                };
                let ranked = self.ranked(is_in);
                self.fill(&mut page, self.in_turns(ranked));
            }
            Digest::Needs(request) => self.fill_needs(&mut page, request),
        }
        page.lines
    }

    /// The surest come first, so that what the model lets through by mistake is the first to go.
    fn ranked(&self, is_in: impl Fn(&Held) -> bool) -> Vec<u32> {
        let rank = |(id, held): (u32, &Held)| {
            // Bits sort as numbers do, if those are not negative.
            let numbers = [
                self.confidences.of(held.slot),
                f64::from(held.statement.lasts.min(SURE)),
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
    fn fill(&mut self, page: &mut Page<'a>, ranked: Vec<u32>) {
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

    fn can_wait(&mut self, id: u32) -> bool {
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

    /// The rules on a request's topics. In a large bank, recall finds much other talk of those too.
    fn fill_rules(&mut self, page: &mut Page<'a>, topics: &[Topic]) {
        let statements = self.statements;
        let mut near: Vec<_> = topics
            .iter()
            .flat_map(|topic| topic.near(&statements.topics, LEAST_FOR_A_RULE()))
            .collect();
        near.retain(|&(id, _)| {
            let held = &statements[id];
            held.qualifies()
                && held.statement.subject.is_of_a_project()
                && self.view.admits(held.slot as usize)
        });
        let worth = |&(id, cosine): &(u32, f32)| {
            (cosine * statements[id].statement.lasts.min(SURE).sqrt(), statements[id].said)
        };
        near.sort_by(|a, b| worth(b).partial_cmp(&worth(a)).unwrap_or(Ordering::Equal));
        for (id, cosine) in near {
            let first = page.lines.len();
            if first < RULES {
                self.add(page, id);
                page.lines[first..].iter_mut().for_each(|line| line.need = cosine.min(1.0).powi(3));
            }
        }
    }

    fn fill_needs(&mut self, page: &mut Page<'a>, request: &str) {
        let probe = Probe::of(&Sum::of(request));
        let Request { needs, topics } = Request::read(request);
        self.fill_rules(page, &topics);
        for (subject, need) in Subject::all().zip(needs).filter(|&(_, need)| need >= LEAST_NEED) {
            let mut ranked = self.ranked(|held| held.statement.subjects.has(subject));
            if !matches!(subject, Subject::ALLERGY | Subject::MEDICATION | Subject::DIET) {
                let bearing = |id: u32| {
                    let (_, its) = Sum::of(self.statements.text(self.records, id)).parts();
                    probe.as_ref().map_or(0.0, |probe| probe.subject(&its))
                };
                let mut near: Vec<_> = ranked.iter().map(|&id| (bearing(id), id)).collect();
                near.retain(|&(bearing, _)| bearing >= LEAST_BEARING);
                near.sort_by(|a, b| b.0.total_cmp(&a.0));
                ranked = near.into_iter().map(|(_, id)| id).collect();
            }
            let first = page.lines.len();
            let most = first + if subject == Subject::ALLERGY { ALLERGIES } else { PER_NEED };
            for id in ranked {
                if page.lines.len() < most {
                    self.add(page, id);
                }
            }
            page.lines[first..].iter_mut().for_each(|line| line.need = need);
        }
    }

    /// Adds a statement if it holds, and else what holds in its place.
    fn add(&mut self, page: &mut Page<'a>, id: u32) {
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
    fn quote_amender(&mut self, page: &mut Page<'a>, later: Part, subject: Subject) {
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

    fn quote(&self, page: &mut Page<'a>, part: Part, subject: Subject, amended_by: Option<u32>) {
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
