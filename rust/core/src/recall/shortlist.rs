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
    /// Whether the query names a speaker or a date, or has a vector.
    has_more_than_words: bool,
}

impl<'a> Rough<'a> {
    pub fn new(survey: &'a Survey<'a>, weights: &'a PerSignal) -> Self {
        let Survey { query, scales, .. } = survey;
        let text = weights[Signal::Text] * query.emphasis;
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
            has_more_than_words: survey.dense.is_some()
                || !query.first_speakers.is_empty()
                || !query.periods.is_empty(),
        }
    }

    #[inline(always)]
    pub fn of(&self, id: u32) -> f32 {
        let (survey, weights) = (self.survey, self.weights);
        let (passage, text) =
            (&survey.index.passages[id as usize], survey.lexical.texts[id as usize]);
        let mut sum = match survey.lexical.threads.get(passage.thread as usize) {
            None => self.fact * text,
            Some(thread) => {
                self.text * text
                    + self.window * survey.lexical.windows[id as usize]
                    + self.thread * thread
                    + weights[Signal::Brevity] * passage.brevity()
            }
        };
        sum += self.by_marks[usize::from(passage.marks.0) % Marks::COMBINATIONS];
        if let Some(related) = survey.related_forms(id) {
            sum += weights[Signal::RelatedForms] * related;
        }
        if self.has_more_than_words {
            survey.wordless_signals(id, passage, |signal, value| sum += weights[signal] * value);
        }
        sum
    }

    /// The best `count` in scope, best first.
    pub fn leaders(
        &self,
        prior: &WeightedPrior<'_>,
        view: &View<'_, '_>,
        count: usize,
    ) -> Vec<Place> {
        let candidates = &self.survey.lexical.candidates;
        let mut all = Vec::with_capacity(candidates.count_ones(..));
        for id in candidates.ones() {
            all.push((id as u32, self.of(id as u32)));
        }
        let mut page = Page::new(self.survey.index, count);
        // The best matches set a floor that few others reach.
        let bar = near_the_best(&all, count.saturating_mul(FIRST_PER_LEADER));
        for (from, to) in [(bar, f32::INFINITY), (f32::MIN, bar.next_down())] {
            let least = from.max((prior.least_match(page.floor()) as f32).next_down());
            let mut queue = self.queue(&all, least..=to, prior, page.floor());
            in_order(&mut queue, count, |ticket| {
                let (passage, matched) = all[ticket.candidate()];
                let slot = self.survey.index.passages[passage as usize].slot;
                let may_enter = ticket.ceiling() >= page.floor();
                if may_enter && view.admits(slot as usize) {
                    let score = prior.score(slot as usize, matched.into());
                    page.offer(Place { score, passage, slot });
                }
                may_enter
            });
        }
        page.into_ranked()
    }

    /// Those in a band of matches that may reach the floor. This needs neither the filter nor the
    /// decay curve.
    fn queue(
        &self,
        all: &[Matched],
        band: RangeInclusive<f32>,
        prior: &WeightedPrior<'_>,
        floor: f64,
    ) -> Vec<Ticket> {
        if band.is_empty() {
            return Vec::new();
        }
        let in_band = |&at: &usize| (*band.start() <= all[at].1) & (all[at].1 <= *band.end());
        // Each step has a loop of its own, in which reads from memory overlap.
        let found: Vec<_> = (0..all.len()).filter(in_band).collect();
        let ticket = |at: usize| {
            let (passage, matched) = all[at];
            let slot = self.survey.index.passages[passage as usize].slot;
            Ticket::new(prior.ceiling(slot as usize, matched.into()), at)
        };
        let mut queue: Vec<_> = found.into_iter().map(ticket).collect();
        queue.retain(|ticket| ticket.ceiling() >= floor);
        queue
    }
}

/// A match that about `count` of them reach.
fn near_the_best(all: &[Matched], count: usize) -> f32 {
    let mut sample: Vec<_> = all.iter().step_by(SAMPLED).map(|&(_, matched)| matched).collect();
    if count / SAMPLED >= sample.len() {
        return f32::MIN;
    }
    *sample.select_nth_unstable_by(count / SAMPLED, |a, b| b.total_cmp(a)).1
}

/// Visits tickets from the best down while `visit` is true, and sorts little more than those.
fn in_order(mut waiting: &mut [Ticket], expected: usize, mut visit: impl FnMut(Ticket) -> bool) {
    let mut size = expected;
    while !waiting.is_empty() {
        let batch;
        size = size.saturating_mul(2).min(waiting.len());
        waiting.select_nth_unstable(size - 1);
        (batch, waiting) = waiting.split_at_mut(size);
        batch.sort_unstable();
        if !batch.iter().all(|&ticket| visit(ticket)) {
            return;
        }
    }
}

/// A candidate and its ceiling in one integer, which is smaller for a higher ceiling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u64);

impl Ticket {
    /// Maps the bits of floats to integers of the opposite order, and back.
    #[inline(always)]
    fn flip(bits: u32) -> u32 {
        bits ^ (!(bits.cast_signed() >> 31).cast_unsigned() >> 1)
    }

    #[inline(always)]
    fn new(ceiling: f64, candidate: usize) -> Self {
        Self(u64::from(Self::flip((ceiling as f32).to_bits())) << 32 | candidate as u64)
    }

    /// Rounded up.
    fn ceiling(self) -> f64 {
        f32::from_bits(Self::flip((self.0 >> 32) as u32)).next_up().into()
    }

    fn candidate(self) -> usize {
        self.0 as u32 as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_sort_by_falling_ceiling_and_never_lower_it() {
        let ceilings = [1e9, 2.5, 0.1, 0.0, -0.1, -7.0];
        let tickets = ceilings.map(|ceiling| Ticket::new(ceiling, 5));
        assert!(tickets.is_sorted());
        for (ticket, ceiling) in tickets.into_iter().zip(ceilings) {
            assert!((ceiling..ceiling + 1e-6 * (1.0 + ceiling.abs())).contains(&ticket.ceiling()));
            assert_eq!(ticket.candidate(), 5);
        }
    }
}
