//! Finds the statements of one message.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::network::{Gist, Heads, Pooled, State, gate, pooled, states};
use super::subject::{Subject, Subjects};
use super::tokens::{Script, Sentence, Token};
use super::topic::{Topic, direction};
use super::weights::{KINDS, NEEDS};
use crate::meaning::{is_known, is_letter, rank};
use crate::text::leads_before;

/// The places of some kinds among the model's outputs.
const STATES: usize = 0;
const CHANGES: usize = 1;
const PROPOSAL: usize = 2;
const YES: usize = 3;
const PICK: usize = 4;

/// A sentence that is less likely than this to last is passed over.
const LEAST_CHANCE: f32 = 0.2;
/// A sentence that is less likely than this to last does not join one that is more so.
const LIKELY: f32 = 0.35;
const LEAST_ODDS_OF_A_PROJECT: f32 = -2.0;
/// A text of more characters is mostly pasted material.
const LONGEST_MESSAGE: usize = 2000;
const LONGEST_MARKED: usize = 20_000;
const LONGEST_STATEMENT: usize = 600;
/// A message of no more tokens than this is read with the question before it.
const LONGEST_ANSWER: usize = 12;
/// An item of no more words than this, such as "shellfish", says nothing without its lead.
const BARE_ITEM: usize = 3;
const LEAST_LASTING_LEAD: f32 = 0.5;
const MOST_TOPICS: usize = 6;
const LONGEST_QUESTION: usize = 160;
/// The most frequent words say nothing of a topic.
const FUNCTION_WORDS: usize = 400;

/// How a text came to be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Voice {
    /// A person said it, and it may hold anything.
    Person,
    /// It counts only if a person agrees.
    Assistant,
    /// It was stored as a fact, so all of it lasts.
    Fact,
    /// It was pinned, or tagged as a rule, so all of it lasts, even if it is long.
    Marked,
}

/// How a person's message answers the assistant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reaction {
    #[default]
    Other,
    Approves,
    /// It chooses among options without naming one.
    Picks,
}

/// One or more sentences that state one thing.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub span: Range<u32>,
    /// The chance that it is still worth knowing next month.
    pub lasts: f32,
    /// The same by its words alone, where it was stored as a fact.
    pub seems_to_last: f32,
    /// The chance that it is worded as a change.
    pub changes: f32,
    /// The likeliest, which is one of `subjects`.
    pub subject: Subject,
    pub subjects: Subjects,
    /// What it is to a project, if it may well be about one. "No deploys on Fridays" is also a schedule.
    pub in_a_project: Option<Subject>,
    /// It is in a language that the model lacks, or a lone word, so only its topic means anything.
    pub is_foreign: bool,
}

pub struct Message<'a> {
    pub text: &'a str,
    pub voice: Voice,
    /// It is a paragraph of the user's own document, so a heading does not show it to be pasted.
    pub is_of_a_document: bool,
    /// The assistant's turn before it.
    pub after: Option<&'a str>,
    /// It holds a cue, so it is kept even if the model sees nothing in it.
    pub is_cued: bool,
}

/// The question that a text ends with.
pub fn question_in(text: &str) -> Option<&str> {
    let line = text.trim_end().rsplit('\n').next().filter(|line| line.ends_with('?'))?;
    let last = crate::text::sentence_spans(line).pop()?;
    (last.len() <= LONGEST_QUESTION).then(|| &line[last])
}

fn is_foreign(text: &str, script: &Script, context: usize) -> bool {
    let own = script.sentences[context..].iter().filter(|sentence| !sentence.is_quotation);
    let letters =
        own.flat_map(|sentence| text[sentence.bytes.clone()].chars()).filter(|c| c.is_alphabetic());
    let latin = letters.fold(0, |lead, c| lead + if is_letter(c) { 1 } else { -1 });
    let words = || script.tokens.iter().filter(|token| token.is_word());
    let known = || words().filter(|token| is_known(&token.word)).count();
    latin < 0 || words().count() >= 6 && 3 * known() < words().count()
}

/// Whether a line adds to a file, and is no item of a list.
fn is_added(line: &str) -> bool {
    line.strip_prefix('+').is_some_and(|rest| {
        let item = rest.strip_prefix(' ').unwrap_or("");
        !item.starts_with(char::is_alphabetic) && !rest.starts_with(|c: char| c.is_ascii_digit())
    })
}

fn is_in_a_diff(text: &str, at: usize) -> bool {
    let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
    line.starts_with(['+', '-', '@']) && text[..opening(text, LONGEST_MARKED)].lines().any(is_added)
}

/// Sentences that belong together, with sums over their tokens.
struct Run {
    bytes: Range<usize>,
    tokens: Range<usize>,
    lasts: f32,
    seems_to_last: f32,
    changes: f32,
    is_likely: bool,
    subjects: [f32; Subject::COUNT],
    /// Where it is the whole message, that need not be worked out again.
    gist: Option<Gist>,
}

impl Run {
    fn join(&mut self, next: &Self) {
        (self.bytes.end, self.tokens.end) = (next.bytes.end, next.tokens.end);
        (self.lasts, self.changes) = (self.lasts + next.lasts, self.changes + next.changes);
        self.seems_to_last += next.seems_to_last;
        self.subjects.iter_mut().zip(next.subjects).for_each(|(sum, more)| *sum += more);
    }

    fn topic(&self, script: &Script, states: &[State]) -> Topic {
        let (tokens, states) = (&script.tokens[self.tokens.clone()], &states[self.tokens.clone()]);
        Topic::along(match &self.gist {
            Some(gist) => direction(tokens, states, gist),
            None => {
                let own = pooled(states);
                direction(tokens, states, &own.gist(tokens, &own))
            }
        })
    }

    fn statement(&self, is_foreign: bool) -> Statement {
        let odds = |subject: &Subject| self.subjects[usize::from(subject.0)];
        let likeliest = |subjects: &mut dyn Iterator<Item = Subject>| {
            subjects.max_by(|a, b| odds(a).total_cmp(&odds(b))).unwrap_or(Subject::DECISION)
        };
        let subject = likeliest(&mut Subject::all());
        let of_project = likeliest(&mut Subject::all().filter(|one| one.is_of_a_project()));
        let may_be = of_project == subject
            || odds(&of_project) >= LEAST_ODDS_OF_A_PROJECT * self.tokens.len() as f32;
        Statement {
            span: self.bytes.start as u32..self.bytes.end as u32,
            lasts: self.lasts / self.tokens.len() as f32,
            seems_to_last: self.seems_to_last / self.tokens.len() as f32,
            changes: self.changes / self.tokens.len() as f32,
            subject,
            in_a_project: may_be.then_some(of_project),
            subjects: Subject::all().filter(|one| odds(one) > 0.0 || *one == subject).collect(),
            is_foreign,
        }
    }
}

/// The start of a text, up to a number of bytes.
fn opening(text: &str, most: usize) -> usize {
    (0..=most.min(text.len())).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0)
}

fn after_headings(text: &str) -> usize {
    let is_above = |line: &&str| line.ends_with('\n') && (line.starts_with('#') || *line == "\n");
    text.split_inclusive('\n').take_while(is_above).map(str::len).sum()
}

impl Message<'_> {
    /// The script, and how many of its first sentences are only context.
    fn script(&self) -> (Script, usize) {
        let (text, mut script) = (self.text.trim_end(), Script::default());
        let is_assistant = self.voice == Voice::Assistant;
        let is_long = text.len() > LONGEST_MESSAGE && text.chars().nth(LONGEST_MESSAGE).is_some();
        if self.voice == Voice::Marked || !is_long {
            let text = &text[..opening(text, LONGEST_MARKED)];
            let start = if self.is_of_a_document { after_headings(text) } else { 0 };
            script.add(text, start..text.len(), is_assistant);
        } else if self.voice != Voice::Fact {
            // People put their own words before what they paste, or after it.
            let is_short = |part: &Range<usize>| part.len() <= LONGEST_STATEMENT;
            let first = text.find("\n\n").map(|end| 0..end).filter(is_short);
            first.into_iter().for_each(|part| script.add(text, part, is_assistant));
            script.add_gap(0);
            let last = text.rfind("\n\n").map(|start| start..text.len()).filter(is_short);
            let is_in_code =
                |part: &Range<usize>| text[..part.start].matches("```").count() % 2 == 1;
            last.filter(|part| !is_in_code(part))
                .into_iter()
                .for_each(|part| script.add(text, part, is_assistant));
        }
        let is_answer =
            self.voice == Voice::Person && !is_long && script.tokens.len() <= LONGEST_ANSWER;
        let Some(question) = self.after.filter(|_| is_answer).and_then(question_in) else {
            return (script, 0);
        };
        let mut script = Script::of(question, true);
        let context = script.sentences.len();
        script.add(text, 0..text.len(), false);
        (script, context)
    }

    /// Its statements in order, each with its topic.
    pub fn read(&self) -> (Vec<(Statement, Topic)>, Reaction) {
        let (script, context) = self.script();
        let is_fact = matches!(self.voice, Voice::Fact | Voice::Marked);
        let is_a_label =
            is_fact && script.tokens.iter().filter(|token| token.is_word()).count() < 2;
        let is_foreign = is_a_label || is_foreign(self.text, &script, context);
        let states = states(&script.tokens);
        let whole = pooled(&states);
        let (mut runs, mut reaction) = (Vec::<Run>::new(), None);
        let mut leads = Vec::new();
        for sentence in &script.sentences[context..] {
            let mut gist = gist_of(&script, &states, &sentence.tokens, &whole);
            let words = script.tokens[sentence.tokens.clone()].iter().filter(|it| it.is_word());
            let is_bare = !leads.is_empty() && words.count() <= BARE_ITEM;
            let lead =
                is_bare.then(|| leads_before(self.text, sentence.bytes.start).pop()).flatten();
            let lead = lead.and_then(|it| leads.iter().find(|(end, _)| *end == it.end));
            let is_led = lead.is_some();
            gist = lead.map_or(gist, |(_, its): &(usize, Gist)| its.clone());
            let heads = Heads::of(&gist);
            let kinds = heads.kinds();
            if kinds[STATES] + kinds[CHANGES] >= LEAST_LASTING_LEAD
                && self.text[sentence.bytes.clone()].ends_with(':')
            {
                leads.push((sentence.bytes.end, gist.clone()));
            }
            reaction.get_or_insert(reaction_of(&kinds));
            let lasts = match self.voice {
                _ if is_fact => 1.0,
                _ if sentence.is_quotation || sentence.bytes.len() > LONGEST_STATEMENT => continue,
                _ if is_in_a_diff(self.text, sentence.bytes.start) => continue,
                _ if is_foreign => LEAST_CHANCE,
                Voice::Assistant => kinds[PROPOSAL],
                _ => (kinds[STATES] + kinds[CHANGES]).max(LEAST_CHANCE * f32::from(self.is_cued)),
            };
            if lasts < LEAST_CHANCE {
                continue;
            }
            let weight = sentence.tokens.len() as f32;
            let seems_to_last = kinds[STATES] + kinds[CHANGES] + kinds[PROPOSAL];
            let run = Run {
                bytes: sentence.bytes.clone(),
                tokens: sentence.tokens.clone(),
                lasts: lasts * weight,
                seems_to_last: seems_to_last * weight,
                is_likely: seems_to_last >= LIKELY,
                changes: (kinds[CHANGES] + kinds[PROPOSAL]) * weight,
                subjects: heads.subjects().map(|odds| odds * weight),
                gist: (script.sentences.len() == 1).then_some(gist),
            };
            let goes_on = |last: &&mut Run| {
                let fits = run.bytes.end - last.bytes.start <= LONGEST_STATEMENT;
                let is_alike = last.is_likely == run.is_likely && !heads.opens();
                last.tokens.end == run.tokens.start
                    && fits
                    && (sentence.is_quotation || is_led || is_alike)
            };
            match runs.last_mut().filter(goes_on) {
                Some(last) => last.join(&run),
                None => runs.push(run),
            }
        }
        let found = |run: &Run| {
            let topic = match is_foreign {
                true => Topic::of_words(&self.text[run.bytes.clone()]),
                false => run.topic(&script, &states),
            };
            (run.statement(is_foreign), topic)
        };
        (runs.iter().map(found).collect(), reaction.unwrap_or_default())
    }
}

fn gist_of(script: &Script, states: &[State], part: &Range<usize>, whole: &Pooled) -> Gist {
    pooled(&states[part.clone()]).gist(&script.tokens[part.clone()], whole)
}

fn reaction_of(kinds: &[f32; KINDS]) -> Reaction {
    match kinds[YES] + kinds[PICK] >= 0.5 {
        true if kinds[YES] >= kinds[PICK] => Reaction::Approves,
        true => Reaction::Picks,
        false => Reaction::Other,
    }
}

/// Visits each sentence that is the speaker's own.
fn each_sentence(
    text: &str,
    voice: Voice,
    mut visit: impl FnMut(Range<usize>, &[Token], &[State], &Gist),
) {
    let (script, _) =
        Message { text, voice, is_of_a_document: false, after: None, is_cued: false }.script();
    if !is_foreign(text, &script, 0) {
        let states = states(&script.tokens);
        let whole = pooled(&states);
        for Sentence { bytes, tokens, .. } in
            script.sentences.iter().filter(|one| !one.is_quotation)
        {
            let gist = gist_of(&script, &states, tokens, &whole);
            visit(bytes.clone(), &script.tokens[tokens.clone()], &states[tokens.clone()], &gist);
        }
    }
}

/// Each sentence of a message, with the chance of each kind.
pub fn kinds_of_sentences(text: &str, is_assistant: bool) -> Vec<(Range<usize>, [f32; KINDS])> {
    let voice = if is_assistant { Voice::Assistant } else { Voice::Marked };
    let mut found = Vec::new();
    each_sentence(text, voice, |bytes, _, _, gist| found.push((bytes, Heads::of(gist).kinds())));
    found
}

/// What whoever serves a request must bear in mind.
pub struct Request {
    /// The chance of each of the first subjects.
    pub needs: [f32; NEEDS],
    /// Of each of its last sentences.
    pub topics: Vec<Topic>,
}

impl Request {
    pub fn read(text: &str) -> Self {
        let (mut most, mut topics) = ([f32::MIN; NEEDS], Vec::new());
        each_sentence(text, Voice::Person, |_, tokens, states, gist| {
            most.iter_mut()
                .zip(Heads::of(gist).needs())
                .for_each(|(most, odds)| *most = most.max(odds));
            topics.push(Topic::along(direction(tokens, states, gist)));
        });
        topics.drain(..topics.len().saturating_sub(MOST_TOPICS));
        Self { needs: most.map(gate), topics }
    }
}

/// What tells a text from others: each word or number, and its place among the frequent words.
pub fn content_words(text: &str) -> Vec<(u64, usize)> {
    let tokens = Script::of(&text[..opening(text, LONGEST_MARKED)], false).tokens;
    let word = |token: &Token| Some((token.identity()?, rank(&token.word).unwrap_or(usize::MAX)));
    tokens.iter().filter_map(word).filter(|&(_, rank)| rank >= FUNCTION_WORDS).collect()
}
