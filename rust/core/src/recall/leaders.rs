//! The second pass: the signals that only the leading candidates can afford.

use foldhash::HashMap;

use super::dense::Dense;
use super::index::Passage;
use super::query::{TermBits, each_bit};
use super::signals::{PerSignal, Signal};
use super::survey::Survey;
use super::threads::NONE;
use super::wording::{TermSet, Token};

/// A turn's topic is what it and this many turns before it hold.
const TOPIC_TURNS: usize = 4;
/// Terms are near each other if they are at most this many terms apart.
const NEAR: usize = 3;
/// A term is rare if at most this many passages hold it.
const RARE: usize = 10;
/// How many of the best matches a later entry may restate.
const RESTATED: usize = 5;
/// A restatement is about as near the query as the original: its cosine is at most this far below.
const COSINE_SLACK: f32 = 0.08;
/// What a restatement must show as much of as the original.
const EVIDENCE: [Signal; 9] = [
    Signal::RelatedForms,
    Signal::Proximity,
    Signal::Speaker,
    Signal::OnDate,
    Signal::NearDate,
    Signal::MentionsDate,
    Signal::AnswersWhen,
    Signal::AnswersWhere,
    Signal::AnswersWhich,
];

pub struct Leader {
    pub passage: u32,
    pub values: PerSignal,
    /// The terms of the query that it and the turns just before it hold.
    topic: TermBits,
}

/// A leading turn, whose rare terms lead to others.
pub struct Seed {
    pub passage: u32,
    pub matched: f32,
    pub terms: Vec<String>,
}

impl Survey<'_> {
    /// All the signals of a candidate. `linked` is what `follow_rare_terms` gave.
    pub fn examine(&self, id: u32, linked: &HashMap<u32, f32>) -> Leader {
        let (passage, found) = (&self.index.passages[id as usize], self.lexical.of(id));
        let mut values = PerSignal::ZERO;
        self.signals(found, |signal, value| values[signal] = value);

        let previous = |&id: &u32| Some(self.index.passages.get(id as usize)?.previous);
        let recent = std::iter::successors(Some(id), previous).take(1 + TOPIC_TURNS);
        let topic = recent.fold(0, |terms, id| terms | self.lexical.of(id).terms);
        values[Signal::Coverage] = self.query.coverage(topic) * self.query.breadth;
        if passage.thread != NONE {
            let windows = self.index.window(id).map(|id| self.lexical.of(id).window);
            values[Signal::Nearby] =
                (windows.into_iter().fold(0.0, f32::max) * self.scales.window).min(1.0);
        }
        if let Some(before) = self.question_before(passage) {
            values[Signal::Asked] = self.coverage_where(before, Token::in_question);
        }
        values[Signal::Proximity] = self.proximity(id);
        if passage.stands_alone {
            values[Signal::FirstPerson] = self.query.coverage(found.terms);
        } else {
            values[Signal::FirstPerson] = self.coverage_where(id, Token::in_first_person);
            values[Signal::Echo] = self.echo(passage);
            values[Signal::Opening] = (self.index.window(id)[0] == NONE).into();
            values[Signal::RareTerms] = linked.get(&id).copied().unwrap_or(0.0);
        }
        Leader { passage: id, values, topic }
    }

    fn tokens(&self, id: u32) -> &[Token] {
        self.index.tokens_of(&self.index.passages[id as usize])
    }

    /// The share of the topic that stands in one kind of the passage's sentences.
    fn coverage_where(&self, id: u32, in_kind: fn(Token) -> bool) -> f32 {
        let tokens = self.tokens(id);
        let stands = |&at: &usize| tokens.iter().any(|&t| in_kind(t) && self.query.terms[at].is(t));
        let held = each_bit(self.lexical.of(id).terms).filter(stands);
        self.query.coverage(held.map(|at| 1 << at).sum())
    }

    /// ln(1 + the topic's terms that first appear soon after another of them).
    fn proximity(&self, id: u32) -> f32 {
        let mut unseen = self.lexical.of(id).terms & self.query.topic;
        if unseen.count_ones() < 2 {
            return 0.0;
        }
        let (mut last, mut near) = (None, 0u8);
        for (place, &token) in self.tokens(id).iter().enumerate() {
            if let Some(at) = each_bit(unseen).find(|&at| self.query.terms[at].is(token)) {
                unseen &= !(1 << at);
                near += u8::from(last.replace(place).is_some_and(|last| place - last <= NEAR));
            }
        }
        f32::from(near).ln_1p()
    }

    /// The share of its terms that the turn before already had.
    fn echo(&self, passage: &Passage) -> f32 {
        let before = self.index.passages.get(passage.previous as usize);
        before.filter(|before| before.slot != passage.slot).map_or(0.0, |before| {
            let earlier = TermSet::of(self.index.tokens_of(before));
            earlier.count(self.index.tokens_of(passage)) as f32 / f32::from(passage.tokens.max(1))
        })
    }

    /// One hop: for each passage, how much of the seeds' rare terms it shares, from 0 to 1.
    /// The query's own terms do not count, and a better seed counts for more.
    pub fn follow_rare_terms(&self, seeds: &[Seed]) -> HashMap<u32, f32> {
        let corpus = self.index.passage_corpus;
        let best = seeds.iter().map(|seed| seed.matched).fold(f32::MIN, f32::max);
        let say = |seed: &Seed| ((seed.matched - best) / 2.0).exp();
        let total: f32 = seeds.iter().map(say).sum();
        let is_asked = |term: &String| self.query.terms.iter().any(|t| t.word.forms.contains(term));
        let mut linked = HashMap::default();
        for seed in seeds {
            let mut shared = HashMap::<u32, f32>::default();
            for term in &seed.terms {
                let holders = self.index.postings.holders(term);
                if holders.len() <= RARE && !is_asked(term) && !self.index.speakers.is_name(term) {
                    let rarity = (corpus.rarity(holders.len()) / corpus.rarity(1)) as f32;
                    holders.iter().for_each(|p| *shared.entry(p.document).or_default() += rarity);
                }
            }
            for (id, rarity) in shared.into_iter().filter(|&(id, _)| id != seed.passage) {
                *linked.entry(id).or_default() += rarity.min(1.0) * say(seed) / total;
            }
        }
        linked
    }

    /// For each leader, the best match among those that it restates, or else its own. So a
    /// correction is not beaten by what it corrects, just for being longer or coming second.
    pub fn restated(&self, leaders: &[Leader], matches: &[f64]) -> Vec<f64> {
        let mut order: Vec<_> = (0..leaders.len()).collect();
        order.sort_by(|&a, &b| matches[b].total_cmp(&matches[a]));
        let mut raised = matches.to_vec();
        for &old in order.iter().take(RESTATED) {
            let words = self.tokens(leaders[old].passage);
            let known = TermSet::of(words);
            for (new, leader) in leaders.iter().enumerate() {
                if raised[new] < matches[old] && self.may_restate(leader, &leaders[old]) {
                    let tokens = self.tokens(leader.passage);
                    if 4 * known.count(tokens).min(words.len()) >= words.len() + tokens.len() {
                        raised[new] = matches[old];
                    }
                }
            }
        }
        raised
    }

    /// Whether the same speaker said `new` later, and it answers the query as fully as `old`.
    fn may_restate(&self, new: &Leader, old: &Leader) -> bool {
        let [has, had] = [new, old].map(|one| self.lexical.of(one.passage).terms);
        if had & self.query.topic == 0 || had & !has != 0 || old.topic & !new.topic != 0 {
            return false;
        }
        let passages = [new, old].map(|one| &self.index.passages[one.passage as usize]);
        let [later, earlier] = passages.map(|passage| &self.index.entries[passage.slot as usize]);
        let drifts =
            |dense: &Dense| dense.cosine(old.passage) - dense.cosine(new.passage) > COSINE_SLACK;
        later.said > earlier.said
            && later.speaker == earlier.speaker
            && !passages[0].cues.asks
            && EVIDENCE.iter().all(|&signal| new.values[signal] >= old.values[signal])
            && !self.dense.as_ref().is_some_and(drifts)
    }
}
