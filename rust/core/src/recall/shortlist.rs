//! Picks the leaders: the candidates that a rough match and the prior put first.

use std::ops::RangeInclusive;

use super::cues::Marks;
use super::page::{Page, Place};
use super::prior::WeightedPrior;
use super::signals::{PerSignal, Signal};
use super::survey::Survey;
use crate::mirror::View;

/// About this many of the best matches for each leader are looked at first.
const FIRST_PER_LEADER: usize = 3;
/// One match in this many is sampled to tell which those are.
const SAMPLED: usize = 16;

/// A passage and its rough match.
type Matched = (u32, f32);

/// The weighted sum of the signals that are cheap enough for every candidate. The BM25 of the
/// window stands in for `coverage` and `nearby`.
pub struct Rough<'a> {
    survey: &'a Survey<'a>,
    weights: &'a PerSignal,
    /// What one point of each BM25 is worth.
    fact: f32,
    text: f32,
    window: f32,
    thread: f32,
    by_marks: [f32; Marks::COMBINATIONS],
}

impl<'a> Rough<'a> {
    pub fn new(survey: &'a Survey<'a>, weights: &'a PerSignal) -> Self {
        let Survey { query, scales, .. } = survey;
        let text = weights[Signal::Text] * query.emphasis
            + weights[Signal::LongText] * query.intent.length;
        let thread = weights[Signal::Thread] * query.breadth;
        let window = weights[Signal::Window]
            + weights[Signal::Nearby]
            + weights[Signal::Coverage] * query.breadth;
        let mut by_marks = [0.0; Marks::COMBINATIONS];
        for (bits, sum) in (0..).zip(&mut by_marks) {
            survey.wording_signals(Marks(bits), |signal, value| *sum += weights[signal] * value);
        }
        Self {
            survey,
            weights,
            fact: (text + window + thread) * scales.text,
            text: text * scales.text,
            window: window * scales.window,
            thread: thread * scales.thread,
            by_marks,
        }
    }

    pub fn of(&self, id: u32) -> f32 {
        let mut one = [(id, 0.0)];
        self.weigh(&mut one);
        one[0].1
    }

    /// Fills in the matches. Each kind of signal has a loop of its own, which a query may skip.
    fn weigh(&self, all: &mut [Matched]) {
        let (survey, weights) = (self.survey, *self.weights);
        self.weigh_words(all);
        for (id, sum) in &mut *all {
            if let Some(related) = survey.related_forms(*id) {
                *sum += weights[Signal::RelatedForms] * related;
            }
        }
        if survey.dense.is_some() {
            add(all, |id, sum| survey.meaning_signals(id, |s, value| *sum += weights[s] * value));
        }
        if !survey.index.subjects.is_empty() {
            add(all, |id, sum| survey.table_signals(id, |s, value| *sum += weights[s] * value));
        }
        if !survey.query.first_speakers.is_empty() {
            add(all, |id, sum| survey.speaker_signals(id, |s, value| *sum += weights[s] * value));
        }
        if !survey.query.periods.is_empty() {
            add(all, |id, sum| survey.date_signals(id, |s, value| *sum += weights[s] * value));
        }
    }

    #[inline(never)]
    fn weigh_words(&self, all: &mut [Matched]) {
        let Self { fact, text, window, thread, ref by_marks, survey, .. } = *self;
        let (index, lexical) = (survey.index, &survey.lexical);
        let (passages, texts) = (index.passages.as_slice(), lexical.texts.as_slice());
        let (windows, threads) = (lexical.windows.as_slice(), lexical.threads.as_slice());
        let brevity = self.weights[Signal::Brevity];
        for (id, sum) in all {
            let (passage, own) = (&passages[*id as usize], texts[*id as usize]);
            let words = match threads.get(index.setting(*id).thread as usize) {
                None => fact * own,
                Some(its) => {
                    text * own
                        + window * windows[*id as usize]
                        + thread * its
                        + brevity * passage.brevity()
                }
            };
            *sum = words + by_marks[usize::from(passage.marks.0) % Marks::COMBINATIONS];
        }
    }

    /// The best `count` in scope, best first.
    pub fn leaders(
        &self,
        prior: &WeightedPrior<'_>,
        view: &View<'_, '_>,
        count: usize,
        with_repeats: bool,
    ) -> Vec<Place> {
        let candidates = &self.survey.lexical.candidates;
        let mut all = Vec::with_capacity(candidates.count_ones(..));
        all.extend(candidates.ones().map(|id| (id as u32, 0.0)));
        self.weigh(&mut all);
        let mut page = Page::new(self.survey.index, count, with_repeats);
        // The best matches set a floor that few others reach.
        let bar = near_the_best(&all, count.saturating_mul(FIRST_PER_LEADER));
        for (from, to) in [(bar, f32::INFINITY), (f32::MIN, bar.next_down())] {
            let least = from.max((prior.least_match(page.floor()) as f32).next_down());
            let mut queue = self.queue(&all, least..=to, prior, page.floor());
            let mut size = count.saturating_add(count / 4);
            while !queue.is_empty() {
                // The highest ceilings go last, and are taken from there.
                let rest = queue.len().saturating_sub(size);
                queue.select_nth_unstable_by(rest, |a, b| a.0.total_cmp(&b.0));
                let batch = queue.drain(rest..).map(|(_, place)| place);
                let mut batch: Vec<_> =
                    batch.filter(|one| view.admits(one.slot as usize)).collect();
                prior.raise(&mut batch);
                page.add(batch);
                let floor = page.floor();
                queue.retain(|&(ceiling, _)| ceiling >= floor);
                size = size.saturating_mul(2);
            }
        }
        page.places
    }

    /// Those in a band of matches that may reach the floor, each with its ceiling. This needs
    /// neither the filter nor the decay curve.
    fn queue(
        &self,
        all: &[Matched],
        band: RangeInclusive<f32>,
        prior: &WeightedPrior<'_>,
        floor: f64,
    ) -> Vec<(f64, Place)> {
        if band.is_empty() {
            return Vec::new();
        }
        let in_band = |(_, matched): &&Matched| (band.start() <= matched) & (matched <= band.end());
        let place = |&(passage, matched): &Matched| {
            let slot = self.survey.index.passages[passage as usize].slot;
            (0.0, Place { score: matched.into(), passage, slot })
        };
        let mut queue: Vec<_> = all.iter().filter(in_band).map(place).collect();
        for (ceiling, place) in &mut queue {
            *ceiling = prior.ceiling(place.slot as usize, place.score);
        }
        queue.retain(|&(ceiling, _)| ceiling >= floor);
        queue
    }
}

#[inline(never)]
fn add(all: &mut [Matched], signals: impl Fn(u32, &mut f32)) {
    all.iter_mut().for_each(|(id, sum)| signals(*id, sum));
}

/// A match that about `count` of them reach.
fn near_the_best(all: &[Matched], count: usize) -> f32 {
    let mut sample: Vec<_> = all.iter().step_by(SAMPLED).map(|&(_, matched)| matched).collect();
    if count / SAMPLED >= sample.len() {
        return f32::MIN;
    }
    *sample.select_nth_unstable_by(count / SAMPLED, |a, b| b.total_cmp(a)).1
}
