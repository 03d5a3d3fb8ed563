//! The second pass: the signals that only the leading candidates can afford.

use foldhash::HashMap;

use super::cues::Marks;
use super::manner::share;
use super::query::{TRACKED_TERMS, TermBits, each_bit};
use super::signals::{PerSignal, Signal};
use super::speakers::NOBODY;
use super::survey::Survey;
use super::threads::NONE;
use super::wording::{TermSet, Token};

/// A turn's topic is what it and this many turns before it hold.
const TOPIC_TURNS: usize = 4;
/// An answer comes at most this many messages after its question.
const ANSWER_TURNS: usize = 4;
/// How far a term is felt, and the share of it that outlasts each turn. A topic lingers for
/// longer than it is foreshadowed.
const FROM_BEFORE: (usize, f32) = (8, 0.85);
const FROM_AFTER: (usize, f32) = (4, 0.7);
/// A term is rare if at most this many passages hold it.
const RARE: usize = 10;

pub struct Leader {
    pub passage: u32,
    pub values: PerSignal,
    /// The terms of the query that it holds.
    pub terms: TermBits,
    /// Those that it and the turns just before it hold.
    pub topic: TermBits,
}

/// A leading turn, whose rare terms lead to others.
pub struct Seed {
    pub passage: u32,
    pub matched: f32,
    pub terms: Vec<String>,
}

impl Survey<'_> {
    /// All the signals of a candidate, but for `nearest_words`. `linked` is what `follow_rare_terms` gave.
    pub fn examine(&self, id: u32, linked: &HashMap<u32, f32>) -> Leader {
        let (passage, terms) = (&self.index.passages[id as usize], self.lexical.terms(id));
        let mut values = PerSignal::ZERO;
        let [text, window, thread] = self.keywords(id);
        values[Signal::Text] = text * self.query.emphasis;
        values[Signal::LongText] = text * self.query.intent.length;
        values[Signal::Window] = window;
        values[Signal::Thread] = thread * self.query.breadth;
        values[Signal::RelatedForms] = self.related_forms(id).unwrap_or(0.0);
        values[Signal::Brevity] = passage.brevity();
        let mut note = |signal, value| values[signal] = value;
        self.meaning_signals(id, &mut note);
        self.table_signals(id, &mut note);
        self.speaker_signals(id, &mut note);
        self.date_signals(id, &mut note);
        self.wording_signals(passage.marks, note);

        let recent = self.index.before(id).take(TOPIC_TURNS);
        let topic = recent.fold(terms, |terms, id| terms | self.lexical.terms(id));
        values[Signal::Coverage] = self.query.coverage(topic) * self.query.breadth;
        values[Signal::Nearby] = self.nearby(id, terms);
        let manner = self.index.manner(id);
        let sense = self.sense(id);
        let around =
            self.index.window(id).into_iter().filter(|&other| other != id && other != NONE);
        values[Signal::WindowSense] = around.map(|other| self.sense(other)).fold(sense, f32::max);
        values[Signal::SameQuestion] = self.asks_the_same(id);
        if !manner.is_assistant {
            // An assistant spells out what a person has only hinted at.
            let reply = self.reply_to(id).unwrap_or(id);
            values[Signal::ReplySense] = self.sense(reply);
            values[Signal::ReplySubject] = self.subject(reply);
            values[Signal::ReplyMeaning] =
                self.dense.as_ref().and_then(|dense| dense.passage(reply)).unwrap_or(0.0);
        }
        if let Some(question) = self.question_before(id) {
            if manner.is_assistant {
                // What an old copy of the question loses, its answer gains.
                values[Signal::SameQuestion] =
                    (share(manner.declines) - 1.0) * self.asks_the_same(question);
            }
            values[Signal::AskedSense] = self.sense(question);
            let asked = self.coverage_where(question, Token::in_question);
            values[Signal::Asked] = asked;
            values[Signal::AskedMeaning] =
                self.dense.as_ref().map_or(0.0, |dense| dense.passage(question).unwrap_or(asked));
        }
        if passage.stands_alone() {
            values[Signal::FirstPerson] = self.query.coverage(terms);
        } else {
            values[Signal::FirstPerson] = self.coverage_where(id, Token::in_first_person);
            values[Signal::Echo] = self.echo(id);
            values[Signal::RareTerms] = linked.get(&id).copied().unwrap_or(0.0);
        }
        Leader { passage: id, values, terms, topic }
    }

    fn asks_the_same(&self, id: u32) -> f32 {
        share(self.index.manner(id).requests) * (2.0 * self.sense(id) - 1.0).max(0.0)
    }

    /// The start of the assistant's turn that follows this one.
    fn reply_to(&self, id: u32) -> Option<u32> {
        let mut following = self.index.after(id).take(ANSWER_TURNS);
        following.find(|&next| self.index.manner(next).is_assistant)
    }

    /// The question that a passage may answer. People send several messages in a row, so it is
    /// the last one in the run of messages before the speaker's own.
    fn question_before(&self, id: u32) -> Option<u32> {
        let index = self.index;
        let is_one_run = |a: u32, b: u32| {
            let [first, second] = [a, b].map(|id| index.setting(id).speaker);
            index.passages[a as usize].slot == index.passages[b as usize].slot
                || first == second && first != NOBODY
        };
        let earlier = index.before(id).take(ANSWER_TURNS);
        let mut others = earlier.skip_while(|&other| is_one_run(id, other)).peekable();
        let last = *others.peek()?;
        let asks = |&other: &u32| index.passages[other as usize].marks.has(Marks::ASKS);
        others.take_while(|&other| is_one_run(last, other)).find(asks)
    }

    /// The share of the topic in and around a passage. Each term counts where it is felt most.
    fn nearby(&self, id: u32, held: TermBits) -> f32 {
        if self.index.setting(id).thread == NONE {
            return self.query.coverage(held);
        }
        let mut felt = [0f32; TRACKED_TERMS];
        let lacking = self.query.topic & !held;
        let mut feel = |turns: &mut dyn Iterator<Item = u32>, (reach, kept): (usize, f32)| {
            let mut strength = 1.0;
            for id in turns.take(reach) {
                strength *= kept;
                for at in each_bit(self.lexical.terms_among(id, lacking)) {
                    felt[at] = felt[at].max(strength);
                }
            }
        };
        feel(&mut self.index.before(id), FROM_BEFORE);
        feel(&mut self.index.after(id), FROM_AFTER);
        let shares = each_bit(lacking).map(|at| felt[at] * self.query.coverage(1 << at));
        self.query.coverage(held) + shares.sum::<f32>()
    }

    /// The share of the topic that stands in one kind of the passage's sentences.
    fn coverage_where(&self, id: u32, in_kind: fn(Token) -> bool) -> f32 {
        let tokens = self.index.tokens_of(id);
        let stands = |&at: &usize| tokens.iter().any(|&t| in_kind(t) && self.query.terms[at].is(t));
        let held = each_bit(self.lexical.terms_among(id, self.query.topic)).filter(stands);
        self.query.coverage(held.map(|at| 1 << at).sum())
    }

    /// The share of its terms that the turn before already had.
    fn echo(&self, id: u32) -> f32 {
        let (index, slot) = (self.index, |id: u32| self.index.passages[id as usize].slot);
        index.before(id).next().filter(|&before| slot(before) != slot(id)).map_or(0.0, |before| {
            let tokens = index.tokens_of(id);
            TermSet::of(index.tokens_of(before)).count(tokens) as f32 / tokens.len().max(1) as f32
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
                if holders.has_at_most(RARE)
                    && !is_asked(term)
                    && !self.index.speakers.is_name(term)
                {
                    let rarity = (corpus.rarity(holders.len()) / corpus.rarity(1)) as f32;
                    holders.documents().for_each(|id| *shared.entry(id).or_default() += rarity);
                }
            }
            for (id, rarity) in shared.into_iter().filter(|&(id, _)| id != seed.passage) {
                *linked.entry(id).or_default() += rarity.min(1.0) * say(seed) / total;
            }
        }
        linked
    }
}
