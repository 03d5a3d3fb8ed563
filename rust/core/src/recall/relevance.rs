//! The chance that a hit helps: that the bank has anything for the query, and that this is it.
//!
//! A score is scaled to its query's best match, so it cannot tell. These read unscaled evidence.

use serde::Deserialize;

use super::cues::Marks;
use super::leaders::Leader;
use super::likeness::Likeness;
use super::manner::{chance, share};
use super::signals::Signal;
use super::survey::Survey;

/// Named values, which a logistic regression weighs.
pub type Grounds = Vec<(&'static str, f32)>;

/// The weights of the grounds, in their order. `training/relevance.py` fits them.
#[derive(Debug, Deserialize)]
pub struct Calibration {
    query: Vec<f32>,
    hit: Vec<f32>,
}

/// The bank is judged by this many of its best hits.
const WITNESSES: usize = 3;
/// A hit is measured against this many of the best. Where more are as good, none is the worse for it.
const RIVALS: usize = 10;
/// The table finds something near anything. What it alone has brought is a hit only if the bank
/// is this likely to have something for the query, and the passage this likely to help.
const LEAST_FOR_A_GUESS: [f32; 2] = [0.1, 0.007];
/// Beside a sure hit, it must also have this share of that one's relevance.
const LEAST_BESIDE_THE_BEST: f32 = 0.03;
const ANY_OF_A_TIME: f32 = 0.3;
const OF_AN_ANSWER: f32 = 0.6;
/// The model of wording is not believed beyond these log odds.
const SUREST: f32 = 6.0;

pub struct Relevance<'a> {
    survey: &'a Survey<'a>,
    calibration: &'a Calibration,
    best: f64,
    /// The logarithm of the sum of e to the power of each rival's score.
    all: f64,
    pub grounds: Grounds,
    helps: f32,
    of_best: f32,
}

fn weighed(grounds: &Grounds, weights: &[f32]) -> f32 {
    chance(grounds.iter().zip(weights).map(|((_, value), weight)| value * weight).sum())
}

impl<'a> Relevance<'a> {
    /// Takes the leaders with their scores, best first.
    pub fn new(
        survey: &'a Survey<'a>,
        calibration: &'a Calibration,
        ranked: &[(&Leader, f64)],
    ) -> Self {
        let best = ranked.first().map_or(0.0, |&(_, score)| score);
        let rivals = ranked.iter().take(RIVALS);
        let all = best + rivals.map(|(_, score)| (score - best).exp()).sum::<f64>().ln();
        let grounds = survey.grounds_of_query(&ranked[..ranked.len().min(WITNESSES)]);
        let mut helps = weighed(&grounds, &calibration.query);
        if survey.query.intent.wording.is_none() {
            // The calibration has seen no language that the table lacks. There, words must tell.
            let held = |(leader, _): &(&Leader, f64)| survey.query.whole_coverage(leader.terms);
            helps = helps.max(ranked.iter().take(WITNESSES).map(held).fold(0.0, f32::max).sqrt());
        }
        let unfinished = Self { survey, calibration, best, all, grounds, helps, of_best: 0.0 };
        let of_best = ranked.first().map_or(0.0, |&(leader, score)| unfinished.of(leader, score));
        Self { of_best, ..unfinished }
    }

    pub fn grounds_of(&self, leader: &Leader, score: f64) -> Grounds {
        let mut grounds = vec![
            ("bias", 1.0),
            ("behind_best", (score - self.best) as f32),
            ("behind_all", (score - self.all) as f32),
            ("far_behind", ((self.all - score) as f32).ln_1p()),
        ];
        grounds.extend(self.survey.evidence(leader));
        grounds
    }

    pub fn is_a_hit(&self, leader: &Leader, score: f64) -> bool {
        let [bank, hit] = LEAST_FOR_A_GUESS;
        !self.survey.guesses.contains(leader.passage as usize)
            || self.helps >= bank
                && self.of(leader, score) >= hit.max(LEAST_BESIDE_THE_BEST * self.of_best)
    }

    pub fn of(&self, leader: &Leader, score: f64) -> f32 {
        if self.survey.query.intent.is_only_a_time {
            // It asks for whatever was said then, so there is no match to doubt.
            return leader.values[Signal::OnDate]
                * (ANY_OF_A_TIME + leader.values[Signal::Tells] / 2.0);
        }
        // However well it matches, an old copy of the question or a non-answer tells nothing.
        let is_empty = leader.values[Signal::Declines].max(leader.values[Signal::SameQuestion]);
        let own = self.helps * weighed(&self.grounds_of(leader, score), &self.calibration.hit);
        (1.0 - is_empty).max(0.0) * own.max(self.as_an_answer(leader))
    }

    /// The reply to an earlier copy of the question helps, though it may share no word with it.
    /// A model needs its own old answer only if it is asked about the past.
    fn as_an_answer(&self, Leader { passage, values, .. }: &Leader) -> f32 {
        let is_the_same = values[Signal::Asked] * (2.0 * values[Signal::AskedSense] - 1.0).max(0.0);
        let is_wanted = match self.survey.index.manner(*passage).is_assistant {
            true => 1.0 - self.survey.query.intent.is_task,
            false => 1.0,
        };
        OF_AN_ANSWER * is_the_same * is_wanted
    }
}

impl Survey<'_> {
    /// How well a passage matches, on scales that are the same for every query.
    fn evidence(&self, leader: &Leader) -> [(&'static str, f32); 7] {
        let id = leader.passage;
        let coverage = self.query.whole_coverage(leader.terms);
        let is_read = self.query.intent.wording.is_some();
        let or_coverage = |value: f32| if is_read { value } else { coverage };
        [
            ("coverage", coverage),
            ("sense", or_coverage(self.sense(id))),
            ("subject", or_coverage(self.subject(id))),
            ("nearest_words", or_coverage(leader.values[Signal::NearestWords])),
            ("meaning", self.dense.as_ref().map_or(0.0, |dense| dense.margin(id))),
            ("on_date", leader.values[Signal::OnDate]),
            ("tells", if is_read { share(self.index.manner(id).tells) } else { 1.0 }),
        ]
    }

    fn grounds_of_query(&self, witnesses: &[(&Leader, f64)]) -> Grounds {
        let Some(&(first, _)) = witnesses.first() else { return Vec::new() };
        let mut best = self.evidence(first);
        for (leader, _) in witnesses {
            let values = best.iter_mut().zip(self.evidence(leader));
            values.for_each(|((_, most), (_, value))| *most = most.max(value));
        }
        let wording = self.query.intent.wording.unwrap_or_default();
        let [personal, recalls, social] =
            [wording.personal, wording.recalls, wording.social].map(|x| x.clamp(-SUREST, SUREST));
        // A chat that touched on a general question adds nothing to a model. A document does.
        let marks = self.index.passages[first.passage as usize].marks;
        let is_note =
            f32::from(!self.index.is_in_chat(first.passage) && !marks.has(Marks::FIRST_PERSON));
        let [(_, coverage), (_, sense), (_, subject), (_, nearest), ..] = best;
        // Elsewhere a speaker may be "git", so its name alone says little.
        let is_meant = self.index.is_between_people() || coverage > 0.0;
        let names_speaker = self.query.names != 0 && is_meant;
        let mut grounds = vec![
            ("bias", 1.0),
            ("personal", personal),
            ("recalls", recalls),
            ("recalls_nearest_words", chance(recalls) * nearest),
            ("task_subject", chance(personal) * chance(-recalls) * subject),
            ("first_subject", self.subject(first.passage)),
            ("first_tells", share(self.index.manner(first.passage).tells)),
            ("any_term", (coverage > 0.0).into()),
            ("social", social),
            ("length_sense", self.query.intent.length * sense),
            ("usual_subject", self.likeness.as_ref().map_or(0.0, Likeness::usual)),
            ("subject_sense", subject * sense),
            ("names_speaker", names_speaker.into()),
            ("asks_assistant", self.query.intent.asks_assistant.into()),
            ("has_embedder", self.dense.is_some().into()),
            ("note", is_note),
            ("note_personal", is_note * personal),
            ("note_coverage", is_note * coverage),
            ("note_sense", is_note * sense),
            ("note_subject", is_note * subject),
            ("note_any_term", is_note * f32::from(coverage > 0.0)),
            ("note_nearest_words", is_note * nearest),
        ];
        grounds.extend(best);
        grounds
    }
}
