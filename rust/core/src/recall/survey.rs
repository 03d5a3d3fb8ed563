//! The first pass: finds the candidates, and the signals that are cheap enough for them all.

use super::dense::{Dense, Meaning};
use super::index::{Passage, RecallIndex};
use super::lexical::{Candidate, Lexical};
use super::query::Query;
use super::signals::Signal;
use super::speakers::NOBODY;
use super::threads::NONE;
use crate::mirror::View;

/// A turn of this many terms is not brief.
const FULL_TURN_TERMS: f32 = 16.0;

/// What brings each BM25 to a range of 0 to 1.
#[derive(Default)]
pub struct Scales {
    text: f32,
    pub window: f32,
    thread: f32,
}

/// One query's view of the passages.
pub struct Survey<'a> {
    pub index: &'a RecallIndex,
    pub query: &'a Query<'a>,
    pub lexical: Lexical<'a>,
    pub dense: Option<Dense>,
    pub scales: Scales,
}

impl<'a> Survey<'a> {
    pub fn new(
        index: &'a RecallIndex,
        query: &'a Query<'a>,
        meaning: Option<&Meaning<'_>>,
        view: &'a View<'_, '_>,
    ) -> Self {
        let lexical = Lexical::new(index, query, &view.gate);
        let dense = meaning.map(|meaning| Dense::new(index, meaning, view));
        let mut survey = Self { index, query, lexical, dense, scales: Scales::default() };
        survey.enter_wordless(view);
        survey.lexical.score_relatives(query);
        survey.scales = survey.find_scales(view);
        survey
    }

    /// Adds the passages that match in meaning, or were said on a day or in a month named.
    fn enter_wordless(&mut self, view: &View<'_, '_>) {
        for id in self.dense.iter().flat_map(Dense::matches) {
            self.lexical.enter(id);
        }
        let periods: Vec<_> = self.query.periods.iter().filter(|p| p.is_precise).collect();
        if periods.is_empty() {
            return;
        }
        for (slot, entry) in self.index.entries.iter().enumerate() {
            let is_dated = periods.iter().any(|period| period.seconds.contains(&entry.said.0));
            if is_dated && entry.first_passage != NONE && view.gate.passes(slot) {
                self.index.passages_of(slot).for_each(|id| _ = self.lexical.enter(id));
            }
        }
    }

    /// The best text in scope gets 1. The best window and the best thread get as much as the best
    /// text that has surroundings, so that a weak conversation does not rival a strong fact.
    fn find_scales(&self, view: &View<'_, '_>) -> Scales {
        let mut best = [0.0; 4];
        for found in self.lexical.candidates() {
            let passage = &self.index.passages[found.passage as usize];
            let scores = match self.lexical.threads.get(passage.thread as usize) {
                Some(&thread) => [found.text, found.text, found.window, thread],
                None => [found.text, 0.0, 0.0, 0.0],
            };
            let is_better = (0..4).fold(false, |any, i| any | (scores[i] > best[i]));
            if is_better && view.matches(passage.slot as usize) {
                best = std::array::from_fn(|i| scores[i].max(best[i]));
            }
        }
        let [text, surrounded, window, thread] = best;
        let top = if text > 0.0 { surrounded / text } else { 1.0 };
        let scale = |to: f32, best: f32| if best > 0.0 { to / best } else { 0.0 };
        Scales { text: scale(1.0, text), window: scale(top, window), thread: scale(top, thread) }
    }

    /// The turn before this passage, if it asks something.
    #[inline]
    pub fn question_before(&self, passage: &Passage) -> Option<u32> {
        let before = self.index.passages.get(passage.previous as usize)?;
        (before.cues.asks && before.slot != passage.slot).then_some(passage.previous)
    }

    /// Gives `note` the candidate's signals. Those that it leaves out are 0.
    #[inline(always)]
    pub fn signals(&self, found: &Candidate, mut note: impl FnMut(Signal, f32)) {
        let passage = &self.index.passages[found.passage as usize];
        let text = found.text * self.scales.text;
        // A fact is its own window and thread, so that it competes fairly.
        let (window, thread) = match self.lexical.threads.get(passage.thread as usize) {
            Some(thread) => (found.window * self.scales.window, thread * self.scales.thread),
            None => (text, text),
        };
        let asked = self.question_before(passage);
        let question = asked.map_or(0.0, |id| self.lexical.of(id).text * self.scales.text).min(1.0);
        note(Signal::Text, text);
        note(Signal::RelatedForms, (found.related * self.scales.text).min(1.0));
        note(Signal::Window, window);
        note(Signal::PreviousQuestion, question);
        note(Signal::Thread, thread * self.query.breadth);
        // A guess, good enough to pick the leaders by. They get the true value.
        note(Signal::Coverage, window * self.query.breadth);
        note(Signal::Nearby, window);

        if let Some(dense) = &self.dense {
            // Where a vector is lacking, keywords stand in for it.
            let own = dense.passage(found.passage).unwrap_or(text);
            let question = asked.and_then(|id| dense.passage(id)).unwrap_or(question);
            note(Signal::Meaning, own);
            note(Signal::PreviousQuestionMeaning, question);
            let around = dense.best_of(self.index.window(found.passage));
            note(Signal::WindowMeaning, around.unwrap_or(window));
            note(Signal::ThreadMeaning, dense.thread(passage.thread).unwrap_or(own));
        }
        if !self.query.first_speakers.is_empty() && self.is_of_speaker(found, passage) {
            note(Signal::Speaker, 1.0);
            note(Signal::OnlySpeaker, self.query.names_one_speaker.into());
        }
        if !self.query.periods.is_empty() {
            self.date_signals(passage, &mut note);
        }
        self.wording_signals(passage, &mut note);
    }

    /// A fact that nobody said is a speaker's if it names them.
    #[inline]
    fn is_of_speaker(&self, found: &Candidate, passage: &Passage) -> bool {
        match self.index.entries[passage.slot as usize].speaker {
            NOBODY => passage.stands_alone && found.terms & self.query.names != 0,
            speaker => self.query.first_speakers.contains(&speaker),
        }
    }

    #[inline(always)]
    fn date_signals(&self, passage: &Passage, note: &mut impl FnMut(Signal, f32)) {
        let said = self.index.entries[passage.slot as usize].said.0;
        let periods = || self.query.periods.iter();
        let on_date = periods().any(|period| period.seconds.contains(&said));
        note(Signal::OnDate, on_date.into());
        note(Signal::NearDate, periods().map(|period| period.nearness(said)).fold(0.0, f32::max));
        note(Signal::AfterDate, (!on_date && periods().any(|p| p.just_precedes(said))).into());
        let mentions = passage.cues.mentions;
        note(Signal::MentionsDate, periods().any(|period| mentions.meet(period, said)).into());
    }

    #[inline(always)]
    fn wording_signals(&self, passage: &Passage, note: &mut impl FnMut(Signal, f32)) {
        let (cues, wanted) = (passage.cues, self.query.wanted);
        note(Signal::AnswersWhen, (wanted.time & cues.has_time_word).into());
        note(Signal::AnswersWhere, (wanted.place & cues.has_name).into());
        note(Signal::AnswersWhich, (wanted.name & cues.has_name).into());
        note(Signal::Question, cues.ends_with_question.into());
        // These tell news from small talk. They say nothing of a fact, and would outweigh which
        // of two equal facts is the newer.
        if !passage.stands_alone {
            note(Signal::TimeWord, cues.has_time_word.into());
            note(Signal::Name, cues.has_name.into());
            let lacking = (1.0 - f32::from(passage.tokens) / FULL_TURN_TERMS).max(0.0);
            note(Signal::Brevity, lacking * lacking);
        }
    }
}
