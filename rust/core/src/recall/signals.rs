//! The signals whose weighted sum is a passage's match.

use serde::Deserialize;

use super::cues;
use super::dates::{self, Period};
use super::dense::{Dense, Meaning};
use super::index::RecallIndex;
use super::lexical::Lexical;
use super::threads::NONE;
use crate::mirror::View;

macro_rules! signals {
    ($($name:ident),+ $(,)?) => {
        pub const NAMES: [&str; COUNT] = [$(stringify!($name)),+];
        pub const COUNT: usize = [$(stringify!($name)),+].len();

        /// One number for each signal: a weight, or a passage's value.
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct SignalWeights { $($name: f64),+ }

        impl SignalWeights {
            #[inline]
            pub fn in_order(&self) -> [f64; COUNT] {
                [$(self.$name),+]
            }
        }
    };
}

signals![
    text,
    window,
    previous_question,
    thread,
    speaker,
    on_date,
    after_date,
    time_word,
    answers_when,
    question,
    length,
    meaning,
    previous_question_meaning,
    thread_meaning,
];

/// One query's view of the passages.
pub struct Signals<'a> {
    index: &'a RecallIndex,
    lexical: Lexical,
    dense: Option<Dense>,
    /// What scales each BM25 (passage, window, thread) so that its best in scope is 1.
    scales: [f64; 3],
    candidates: Vec<u32>,
    named_speaker: Option<u32>,
    periods: Vec<Period>,
    asks_when: bool,
    typical_log_words: f64,
}

impl<'a> Signals<'a> {
    pub fn new(
        index: &'a RecallIndex,
        query: &str,
        terms: &[String],
        meaning: Option<&Meaning<'_>>,
        view: &View<'_, '_>,
    ) -> Self {
        let lower = query.to_lowercase();
        let words: Vec<_> =
            lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut signals = Self {
            index,
            lexical: Lexical::new(index, terms, &view.gate),
            dense: meaning.map(|meaning| Dense::new(index, meaning, view)),
            scales: [0.0; 3],
            candidates: Vec::new(),
            named_speaker: index.speakers.named_by(terms),
            periods: dates::named_periods(&words, &index.times),
            asks_when: cues::asks_when(&words),
            typical_log_words: index.typical_log_words(),
        };
        signals.find_candidates(view);
        signals.find_scales(view);
        signals
    }

    /// The valid passages that match in their window or in meaning, or were said on a day or month named.
    pub fn candidates(&self) -> &[u32] {
        &self.candidates
    }

    fn find_candidates(&mut self, view: &View<'_, '_>) {
        let (index, windows) = (self.index, &mut self.lexical.windows);
        let mut candidates = std::mem::take(&mut windows.matched);
        let is_near = |dense: &Dense, id: u32| dense.cosines[id as usize] >= dense.floor;
        if let Some(dense) = &self.dense {
            let is_new = |&id: &u32| is_near(dense, id) && windows.values[id as usize] == 0.0;
            candidates.extend((0..index.passages.len() as u32).filter(is_new));
        }
        let precise: Vec<_> = self.periods.iter().filter(|period| period.is_precise).collect();
        if !precise.is_empty() {
            let is_dated = |&id: &u32| {
                let slot = index.passages[id as usize].slot;
                let said = |period: &&Period| {
                    period.seconds.contains(&index.entries[slot as usize].said.0)
                };
                let is_taken = windows.values[id as usize] != 0.0
                    || self.dense.as_ref().is_some_and(|dense| is_near(dense, id));
                slot != NONE && !is_taken && precise.iter().any(said)
            };
            candidates.extend((0..index.passages.len() as u32).filter(is_dated));
        }
        candidates.retain(|&id| view.gate.passes(index.passages[id as usize].slot as usize));
        self.candidates = candidates;
    }

    #[inline]
    fn bm25(&self, id: u32) -> [f64; 3] {
        let Lexical { passages, windows, threads } = &self.lexical;
        let thread = self.index.passages[id as usize].thread;
        [passages.values[id as usize], windows.values[id as usize], threads.values[thread as usize]]
    }

    fn find_scales(&mut self, view: &View<'_, '_>) {
        let mut best = [0.0; 3];
        for &id in &self.candidates {
            let scores = self.bm25(id);
            if (0..3).any(|i| scores[i] > best[i])
                && view.matches(self.index.passages[id as usize].slot as usize)
            {
                best = std::array::from_fn(|i| scores[i].max(best[i]));
            }
        }
        self.scales = best.map(|best| if best > 0.0 { 1.0 / best } else { 0.0 });
    }

    /// The value of each signal for a passage, in the order of `NAMES`.
    #[inline]
    pub fn values(&self, id: u32) -> [f64; COUNT] {
        let passage = &self.index.passages[id as usize];
        let entry = &self.index.entries[passage.slot as usize];
        let [text, window, thread] = self.bm25(id);
        let asked = self.index.passages.get(passage.previous as usize);
        let asked = asked.is_some_and(|other| other.cues.asks && other.slot != passage.slot);
        let question =
            if asked { self.lexical.passages.values[passage.previous as usize] } else { 0.0 };
        let on_date = self.periods.iter().any(|period| period.seconds.contains(&entry.said.0));
        let after_date = self.periods.iter().any(|period| period.just_precedes(entry.said.0));
        // Long turns that tell of a time are the informative ones in a chat. That says nothing
        // of a fact, and would outweigh which of two equal facts is the newer.
        let is_turn = !passage.stands_alone;
        let (text, thread) = (text * self.scales[0], thread * self.scales[2]);
        let previous_question = (question * self.scales[0]).min(1.0);
        // Where a vector is lacking, keywords stand in for it, so that the entry competes fairly.
        let meanings = self.dense.as_ref().map_or([0.0; 3], |dense| {
            let question = if asked { dense.passage(passage.previous) } else { None };
            [
                dense.passage(id).unwrap_or(text),
                question.unwrap_or(previous_question),
                dense.thread(passage.thread).unwrap_or(thread),
            ]
        });
        SignalWeights {
            text,
            window: window * self.scales[1],
            previous_question,
            thread,
            meaning: meanings[0],
            previous_question_meaning: meanings[1],
            thread_meaning: meanings[2],
            speaker: (self.named_speaker == Some(entry.speaker)).into(),
            on_date: on_date.into(),
            after_date: (after_date && !on_date).into(),
            time_word: (is_turn && passage.cues.has_time_word).into(),
            answers_when: (self.asks_when && passage.cues.has_time_word).into(),
            question: passage.cues.ends_with_question.into(),
            length: if is_turn { passage.cues.log_words.into() } else { self.typical_log_words },
        }
        .in_order()
    }
}
