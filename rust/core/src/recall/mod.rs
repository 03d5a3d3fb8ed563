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
mod leaders;
mod lexical;
mod order;
mod page;
mod passage;
mod prior;
mod query;
mod relative;
mod restatement;
mod shortlist;
mod signals;
mod speakers;
mod survey;
mod tally;
mod threads;
mod turn;
mod wording;
mod zone;

use std::ops::Range;

use serde::Deserialize;

pub(crate) use self::dense::Meaning;
pub use self::index::RecallIndex;
use self::leaders::{Leader, Seed};
use self::page::Place;
pub(crate) use self::prior::Prior;
use self::prior::{PriorWeights, WeightedPrior};
use self::query::Query;
use self::shortlist::Rough;
use self::signals::{COUNT, PerSignal, Signal};
pub use self::speakers::searchable;
use self::survey::Survey;
pub use self::turn::TextCells;
use self::zone::Zone;
use crate::fusion;
use crate::mirror::View;
use crate::topk::Scored;

/// The second pass examines this many candidates, or as many as are asked for.
const LEADERS: usize = 64;
/// Rank fusion ranks this many candidates for each hit that is asked for.
const RANKED_PER_HIT: usize = 10;
/// Rare terms are followed from this many of the best candidates.
const SEEDS: usize = 5;

/// How much each signal and each part of the prior counts, and how the signals are fused.
#[derive(Debug, Deserialize)]
pub struct Weights {
    signals: PerSignal,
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
    /// Whether hits may come without their span, shares and terms.
    pub unexplained: bool,
    /// Whether records with the same text are each a hit.
    pub with_repeats: bool,
    /// The TZif file of the zone that days are counted in.
    pub zone: &'r [u8],
}

impl RecallIndex {
    pub(crate) fn recall<'a>(&self, request: &Request<'a, '_>) -> Vec<Hit<'a>> {
        let lower = request.text.to_lowercase();
        let plain: Vec<_> =
            lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut words = query::words(request.text, self.postings.language);
        let mut meaning = request.meaning.as_ref();
        let zone = Zone::new(request.zone);
        let time = self.only_a_time(&plain, request.prior.now, &zone);
        let time = time.filter(|_| request.weights.signals[Signal::OnDate] > 0.0);
        if time.is_some() {
            // Its wording would only find the talk of other days.
            words.retain(|word| word.is_name(self));
            meaning = None;
        }
        let mut query = Query::new(self, request.text, &plain, &words, zone);
        query.periods.extend(time);
        let survey = Survey::new(self, &query, meaning, request.view);
        let prior = request.prior.weighted(&request.weights.prior);

        let rough = Rough::new(&survey, &request.weights.signals);
        let places =
            rough.leaders(&prior, request.view, request.leader_count(), request.with_repeats);
        let seeds = request.seeds(&survey, &rough, &places);
        let linked = survey.follow_rare_terms(&seeds);
        let leaders: Vec<_> = places.iter().map(|p| survey.examine(p.passage, &linked)).collect();
        request.rank(&survey, &prior, &leaders)
    }
}

impl<'a> Request<'a, '_> {
    fn leader_count(&self) -> usize {
        let per_hit = if self.weights.rrf_k.is_some() { RANKED_PER_HIT } else { 1 };
        self.limit.saturating_mul(per_hit).max(LEADERS)
    }

    fn seeds(&self, survey: &Survey<'_>, rough: &Rough<'_>, places: &[Place]) -> Vec<Seed> {
        let seed = |place: &Place| {
            let (index, id) = (survey.index, place.passage as usize);
            let text = self.cells.text(self.view.scored(place.slot as usize, 0.0)?.row)?;
            let terms = index.postings.language.terms(text.get(index.details[id].span())?);
            let matched = rough.of(place.passage);
            Some(Seed { passage: place.passage, matched, terms })
        };
        let is_turn =
            |place: &&Place| !survey.index.passages[place.passage as usize].stands_alone();
        places.iter().take(SEEDS).filter(is_turn).filter_map(seed).collect()
    }

    /// What each signal adds to each leader's match.
    fn fuse(&self, leaders: &[Leader]) -> Vec<[f64; COUNT]> {
        let mut shares = vec![[0.0; COUNT]; leaders.len()];
        for (signal, &weight) in self.weights.signals.0.iter().enumerate() {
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
        prior: &WeightedPrior<'_>,
        leaders: &[Leader],
    ) -> Vec<Hit<'a>> {
        let (index, shares) = (survey.index, self.fuse(leaders));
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

        let explain = |(at, place): (usize, Place)| {
            let slot = place.slot as usize;
            let record = self.view.scored(slot, place.score)?;
            if self.unexplained {
                return Some(Hit { record, span: 0..0, shares: Vec::new(), terms: Vec::new() });
            }
            let (scale, prior_shares) = prior.explain(slot, matches[at]);
            let all = shares[at].into_iter().chain([matches[at] - own[at]]);
            let all = all.map(|share| share * scale).chain(prior_shares).enumerate();
            let shown = survey.excerpt(place.passage, &self.weights.signals);
            Some(Hit {
                record,
                span: index.details[shown as usize].span(),
                shares: all.filter(|(_, share)| *share != 0.0).collect(),
                terms: survey.query.words_in(shown, survey.lexical.terms(shown)),
            })
        };
        places.into_iter().take(self.limit).filter_map(explain).collect()
    }
}
