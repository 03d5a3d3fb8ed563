//! What a hit needs beside its own words to be understood in a prompt.

use std::ops::Range;

use super::Request;
use super::cues::{Marks, QUESTION_MARKS};
use super::manner::share;
use super::survey::Survey;
use crate::meaning::Reading;
use crate::row::{Cell, SAID};
use crate::text::sentence_spans;

/// A longer turn stands by itself, and one with "I" or "my" does so much sooner.
const LONGEST_ANSWER: usize = 120;
const LONGEST_QUESTION: usize = 160;
/// In log odds. Any question of an assistant sounds a little like one.
const SURELY_AN_OFFER: f32 = 3.5;
const LONGEST_TITLE: usize = 120;
/// A title is looked for at most this many passages back.
const LONGEST_DOCUMENT: usize = 5_000;

/// All of it comes from entries that are valid and in scope.
#[derive(Debug, Default)]
pub struct Surroundings<'a> {
    /// The question of the turn just before, if this one is a short answer.
    pub question: Option<&'a str>,
    /// The heading that its document starts with.
    pub title: Option<&'a str>,
    /// When these words were said, by this entry and by others, in no order.
    pub times: Vec<f64>,
}

impl<'a> Request<'a, '_> {
    /// The whole text of a passage's entry, and the passage's place in it.
    pub(super) fn text_of(&self, survey: &Survey<'_>, id: u32) -> Option<(&'a str, Range<usize>)> {
        let slot = survey.index.passages[id as usize].slot as usize;
        let text = self.cells.text(self.view.scored(slot, 0.0)?.row)?;
        Some((text, survey.index.details[id as usize].span()))
    }

    fn may_show(&self, survey: &Survey<'_>, id: u32) -> bool {
        let slot = survey.index.passages[id as usize].slot as usize;
        self.view.gate().passes(slot) && self.view.admits(slot)
    }

    /// For each of these passages.
    pub(super) fn surroundings(&self, survey: &Survey<'_>, ids: &[u32]) -> Vec<Surroundings<'a>> {
        let index = survey.index;
        let of = |&id: &u32| {
            let is_in_chat = index.is_in_chat(id);
            let question = is_in_chat.then(|| self.question(survey, id)).flatten();
            let title = (!is_in_chat).then(|| self.title(survey, id)).flatten();
            Surroundings { question, title, times: Vec::new() }
        };
        let mut found: Vec<_> = ids.iter().map(of).collect();
        let hashes: foldhash::HashMap<_, _> = (ids.iter().zip(0..))
            .map(|(&id, at)| (index.details[id as usize].text_hash, at))
            .collect();
        let slot_of = |at: usize| index.passages[ids[at] as usize].slot;
        // A "yes" means something else each time.
        let has_question: Vec<_> = found.iter().map(|one| one.question.is_some()).collect();
        let is_news = |at: usize| !has_question[at] && share(index.manner(ids[at]).tells) > 0.5;
        for (id, detail) in (0..).zip(&index.details).filter(|(_, detail)| detail.chunk == 0) {
            if let Some(&at) = hashes.get(&detail.text_hash)
                && index.setting(id).speaker == index.setting(ids[at]).speaker
                && (is_news(at) || index.passages[id as usize].slot == slot_of(at))
                && self.may_show(survey, id)
                && let Some(record) =
                    self.view.scored(index.passages[id as usize].slot as usize, 0.0)
            {
                let again = match record.row.get(SAID) {
                    Some(Cell::Tagged(times)) => times,
                    _ => &[],
                };
                let again = again.as_chunks().0.iter().map(|&time| f64::from_be_bytes(time));
                found[at].times.extend(again.chain([index.times[id as usize]]));
            }
        }
        found
    }

    fn question(&self, survey: &Survey<'_>, id: u32) -> Option<&'a str> {
        let index = survey.index;
        let before = index.before(id).next().filter(|&before| self.may_show(survey, before))?;
        let own = self.text_of(survey, id)?.0;
        let is_about_self = index.passages[id as usize].marks.has(Marks::FIRST_PERSON);
        let is_answer = own.len()
            <= if is_about_self { LONGEST_ANSWER / 4 } else { LONGEST_ANSWER }
            && index.setting(before).speaker != index.setting(id).speaker;
        let (text, span) = self.text_of(survey, before).filter(|_| is_answer)?;
        let ending = &text[span];
        let last = &ending[sentence_spans(ending).pop()?];
        let wording = Reading::of(last).wording;
        let has_mark = last.trim_end_matches(['*', '"', ')']).ends_with(QUESTION_MARKS);
        // An assistant ends most turns on a question that nobody answers.
        let asks = match index.manner(before).is_assistant {
            true => has_mark && wording.offers < SURELY_AN_OFFER,
            false => has_mark || wording.requests > 0.0,
        };
        (asks && last.len() <= LONGEST_QUESTION).then_some(last)
    }

    fn title(&self, survey: &Survey<'_>, id: u32) -> Option<&'a str> {
        let first = survey.index.before(id).take(LONGEST_DOCUMENT).last().unwrap_or(id);
        let (text, _) = self.text_of(survey, first).filter(|_| self.may_show(survey, first))?;
        let heading = text.trim_start().strip_prefix('#')?.trim_start_matches('#');
        let title = heading.strip_prefix(' ')?.lines().next()?.trim();
        (title.len() <= LONGEST_TITLE).then_some(title)
    }
}
