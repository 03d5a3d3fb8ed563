//! The recall pipeline: scope, match, prior, page. docs/recall.md explains each signal.
//!
//! Matching has two passes. `survey` finds the candidates and `shortlist` ranks them by the cheap
//! signals. `leaders` then gives the best of them every signal.

mod cues;
mod dates;
mod dense;
mod excerpt;
mod forms;
mod index;
mod intent;
mod leaders;
mod lexical;
mod likeness;
mod manner;
mod order;
mod page;
mod passage;
mod prior;
mod prompt;
mod query;
mod relative;
mod relevance;
mod restatement;
mod shortlist;
mod signals;
mod speakers;
mod surroundings;
mod survey;
mod tally;
mod threads;
mod times;
mod turn;
mod typos;
mod wording;
mod zone;

use std::ops::Range;

use serde::Deserialize;

pub(crate) use self::dense::Meaning;
pub use self::excerpt::best_sentences;
pub use self::index::RecallIndex;
use self::intent::Intent;
use self::leaders::{Leader, Seed};
use self::page::Place;
pub(crate) use self::prior::Prior;
use self::prior::{PriorWeights, WeightedPrior};
use self::query::Query;
use self::relevance::{Calibration, Grounds, Relevance};
use self::shortlist::Rough;
use self::signals::{COUNT, PerSignal, Signal};
pub use self::speakers::searchable;
use self::surroundings::Surroundings;
use self::survey::Survey;
use self::times::Times;
pub use self::times::span_named;
pub use self::turn::TextCells;
use self::zone::Zone;
use crate::fusion;
use crate::mirror::View;
use crate::text::plain_words;
use crate::topk::Scored;

/// The second pass examines this many candidates, or as many as are asked for.
const LEADERS: usize = 64;
/// So many of those are read word by word, or as many as are asked for. That is the slowest signal.
const READ_CLOSELY: usize = 16;
/// Rank fusion ranks this many candidates for each hit that is asked for.
const RANKED_PER_HIT: usize = 10;
/// Rare terms are followed from this many of the best candidates.
const SEEDS: usize = 5;

/// How much each signal and each part of the prior counts, and how the signals are fused.
#[derive(Debug, Deserialize)]
pub struct Weights {
    signals: PerSignal,
    /// These take their place where people talk to each other.
    between_people: PerSignal,
    calibration: Calibration,
    prior: PriorWeights,
    /// With a k, signals count by their ranks and not by their values.
    rrf_k: Option<f64>,
}

/// An entry that was recalled.
#[derive(Debug)]
pub struct Hit<'a> {
    /// The entry, and the score that ranked it.
    pub record: Scored<'a>,
    /// The bytes of its text that matched best.
    pub span: Range<usize>,
    /// The share of each signal that has one, by its place in `share_names`. They add up to the
    /// score.
    pub shares: Vec<(usize, f64)>,
    /// The words of the query that the span holds.
    pub terms: Vec<String>,
    /// The chance that it helps with the query.
    pub relevance: f32,
    /// Only for a context.
    pub surroundings: Option<Surroundings<'a>>,
    /// What the relevance was read from, of the query and of the hit. Only for fitting.
    pub grounds: Option<[Grounds; 2]>,
}

/// How much is told of each hit. Each tells what those before it do.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Telling {
    Record,
    #[default]
    Reasons,
    Surroundings,
    /// This also keeps the guesses that are too unlikely to be hits.
    Grounds,
}

/// What a score can be owed to.
pub fn share_names() -> impl Iterator<Item = &'static str> {
    signals::NAMES.into_iter().chain(["restatement"]).chain(prior::NAMES)
}

/// One call's arguments.
pub(crate) struct Request<'a, 'r> {
    pub text: &'r str,
    pub cells: &'r TextCells,
    pub meaning: Option<Meaning<'r>>,
    pub view: &'r View<'a, 'r>,
    pub prior: Prior<'r>,
    pub weights: &'r Weights,
    pub limit: usize,
    pub telling: Telling,
    /// Whether records with the same text are each a hit.
    pub with_repeats: bool,
    /// The TZif file of the zone that days are counted in.
    pub zone: &'r [u8],
}

/// The text without the plain words at those places.
fn without_words(text: &str, places: &[Range<usize>]) -> String {
    let mut next = 0;
    let is_kept = |piece: &&str| {
        let its = next..next + plain_words(piece).len();
        next = its.end;
        its.is_empty() || its.into_iter().any(|at| !places.iter().any(|some| some.contains(&at)))
    };
    text.split_whitespace().filter(is_kept).collect::<Vec<_>>().join(" ")
}

impl RecallIndex {
    /// What is searched for: what a long prompt asks, without its typos.
    pub(crate) fn searched(&self, prompt: &str, cells: &TextCells) -> String {
        if cells.by_meaning {
            self.without_typos(&prompt::asked(prompt)).into()
        } else {
            prompt.into()
        }
    }

    pub(crate) fn recall<'a>(&self, request: &Request<'a, '_>) -> Vec<Hit<'a>> {
        let Weights { signals, between_people, .. } = request.weights;
        // Those for people lean least on the word table.
        let is_by_words = self.is_between_people() || !request.cells.by_meaning;
        let weights = if is_by_words { between_people } else { signals };
        let text = self.searched(request.text, request.cells);
        let plain = plain_words(&text);
        let plain: Vec<_> = plain.iter().map(String::as_str).collect();
        let zone = Zone::new(request.zone);
        let is_name = |term: &str| self.speakers.is_name(term);
        let mut times = Times::read(&plain, request.prior.now, &self.era, &zone, is_name);
        if weights[Signal::OnDate] <= 0.0 {
            (times.spent, times.stand_alone) = (Vec::new(), false);
        }
        let timeless = (!times.spent.is_empty()).then(|| without_words(&text, &times.spent));
        let topic = timeless.as_deref().unwrap_or(&text);
        let mut words = query::words(topic, self.postings.language);
        words.retain(|word| !times.stand_alone || word.is_name(self));
        let meaning = request.meaning.as_ref().filter(|_| !times.stand_alone);
        let intent = if request.cells.by_meaning {
            let nameless = (!times.stand_alone).then(|| self.without_speakers(topic));
            Intent::of(&text, &plain, nameless.as_deref())
        } else {
            Intent::default()
        };
        let query = Query::new(self, &text, &plain, &words, (times.periods, zone), intent);
        let survey = Survey::new(self, &query, meaning, request.view);
        let prior = request.prior.weighted(&request.weights.prior);

        let rough = Rough::new(&survey, weights);
        let places =
            rough.leaders(&prior, request.view, request.leader_count(), request.with_repeats);
        let seeds = request.seeds(&survey, &rough, &places);
        let linked = survey.follow_rare_terms(&seeds);
        let mut leaders: Vec<_> =
            places.iter().map(|p| survey.examine(p.passage, &linked)).collect();
        request.read_closely(&survey, weights, &mut leaders);
        request.rank(&survey, weights, &prior, &leaders)
    }
}

impl<'a> Request<'a, '_> {
    fn leader_count(&self) -> usize {
        let per_hit = if self.weights.rrf_k.is_some() { RANKED_PER_HIT } else { 1 };
        self.limit.saturating_mul(per_hit).max(LEADERS)
    }

    fn seeds(&self, survey: &Survey<'_>, rough: &Rough<'_>, places: &[Place]) -> Vec<Seed> {
        let seed = |place: &Place| {
            let (text, span) = self.text_of(survey, place.passage)?;
            let terms = survey.index.postings.language.terms(text.get(span)?);
            let matched = rough.of(place.passage);
            Some(Seed { passage: place.passage, matched, terms })
        };
        let is_turn =
            |place: &&Place| !survey.index.passages[place.passage as usize].stands_alone();
        places.iter().take(SEEDS).filter(is_turn).filter_map(seed).collect()
    }

    /// Gives `nearest_words` to the leaders that are best without it.
    fn read_closely(&self, survey: &Survey<'_>, weights: &PerSignal, leaders: &mut [Leader]) {
        let Some(senses) = &survey.query.intent.senses else { return };
        let matched =
            |one: &Leader| -> f32 { one.values.0.iter().zip(weights.0).map(|(v, w)| v * w).sum() };
        let mut order: Vec<_> = leaders.iter().map(matched).zip(0..).collect();
        order.sort_by(|a: &(f32, usize), b| b.0.total_cmp(&a.0));
        for &(_, at) in order.iter().take(self.limit.max(READ_CLOSELY)) {
            if let Some((text, span)) = self.text_of(survey, leaders[at].passage) {
                leaders[at].values[Signal::NearestWords] = senses.nearest_in(&text[span]);
            }
        }
    }

    /// What each signal adds to each leader's match.
    fn fuse(&self, weights: &PerSignal, leaders: &[Leader]) -> Vec<[f64; COUNT]> {
        let mut shares = vec![[0.0; COUNT]; leaders.len()];
        for (signal, &weight) in weights.0.iter().enumerate() {
            let values = leaders.iter().map(|one| f64::from(one.values.0[signal]));
            let weigh = |(shares, value): (&mut [f64; COUNT], f64)| {
                shares[signal] = value * f64::from(weight);
            };
            match self.weights.rrf_k {
                None => shares.iter_mut().zip(values).for_each(weigh),
                Some(k) => {
                    let values: Vec<_> = values.collect();
                    shares.iter_mut().zip(fusion::reciprocal_ranks(&values, k)).for_each(weigh);
                }
            }
        }
        shares
    }

    fn rank(
        &self,
        survey: &Survey<'_>,
        weights: &PerSignal,
        prior: &WeightedPrior<'_>,
        leaders: &[Leader],
    ) -> Vec<Hit<'a>> {
        let (index, shares) = (survey.index, self.fuse(weights, leaders));
        let own: Vec<f64> = shares.iter().map(|shares| shares.iter().sum()).collect();
        let matches =
            if prior.favours_restatements() { survey.restated(leaders, &own) } else { own.clone() };
        let place = |(&Leader { passage, .. }, &score): (&Leader, &f64)| Place {
            score,
            passage,
            slot: index.passages[passage as usize].slot,
        };
        let mut places: Vec<_> = leaders.iter().zip(&matches).map(place).collect();
        prior.raise(&mut places);
        // A candidate may owe its place to a signal that has no weight.
        let counts = |&(at, _): &(usize, Place)| shares[at].iter().any(|&share| share != 0.0);
        let mut places: Vec<_> = places.into_iter().enumerate().filter(counts).collect();
        places.sort_by(|(_, a), (_, b)| page::best_first(a, b, index));

        let ranked: Vec<_> =
            places.iter().map(|(at, place)| (&leaders[*at], place.score)).collect();
        let relevance = Relevance::new(survey, &self.weights.calibration, &ranked);
        if self.telling < Telling::Grounds {
            places.retain(|(at, place)| relevance.is_a_hit(&leaders[*at], place.score));
        }
        places.truncate(self.limit);

        let mut surroundings = (self.telling >= Telling::Surroundings).then(|| {
            let passages: Vec<_> = places.iter().map(|(_, place)| place.passage).collect();
            self.surroundings(survey, &passages).into_iter()
        });
        let tell = |(at, Place { slot, score, passage }): (usize, Place)| {
            let mut hit = Hit {
                surroundings: surroundings.as_mut().and_then(Iterator::next),
                record: self.view.scored(slot as usize, score)?,
                span: 0..0,
                shares: Vec::new(),
                terms: Vec::new(),
                relevance: relevance.of(&leaders[at], score),
                grounds: (self.telling == Telling::Grounds).then(|| {
                    [relevance.grounds.clone(), relevance.grounds_of(&leaders[at], score)]
                }),
            };
            if self.telling >= Telling::Reasons {
                let (scale, prior_shares) = prior.explain(slot as usize, matches[at]);
                let all = shares[at].into_iter().chain([matches[at] - own[at]]);
                let all = all.map(|share| share * scale).chain(prior_shares).enumerate();
                let shown = survey.excerpt(passage, weights);
                hit.span = index.details[shown as usize].span();
                hit.shares = all.filter(|(_, share)| *share != 0.0).collect();
                hit.terms = survey.query.words_in(shown, survey.lexical.terms(shown));
            }
            Some(hit)
        };
        places.into_iter().filter_map(tell).collect()
    }
}
