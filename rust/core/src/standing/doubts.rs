//! Weighs the model's verdict on two statements against what it cannot see: the rest of the bank.
//!
//! All weights are log odds. They were chosen on sets that the model was not trained on, for the
//! most changes found and the fewest false links. benches/standing_quality.py measures both.

use crate::statement::{Statement, Subject};

/// Statements whose topics have at least this cosine are each other's crowd.
pub const CROWDED: f32 = 0.6;
/// A change is mostly about the earlier statement that is nearest to it.
pub const PER_COSINE_BEHIND: f32 = 10.0;

pub const ON_TOPIC: f32 = 0.76;
const PER_COSINE_OFF_TOPIC: f32 = 4.4;
/// The share of that which counts where nothing else is on the topic.
const ALONE: f32 = 0.2;
/// The fact "backups are kept for a month" adds to "backups run nightly". One that replaces another
/// without saying so mostly repeats the rest of the sentence, and so has at least this cosine.
const RESTATED: f32 = 0.85;
const PER_COSINE_NOT_RESTATED: f32 = 7.0;
const PER_ODDS_OF_PASSING: f32 = 0.65;
/// The more is said on a topic, the more chances there are for a false link. What is worded as a
/// change loses less by that. Each is for a crowd that is e times as large.
const PER_CROWD: [f32; 2] = [0.35, 1.1];
pub const LARGEST_CROWD: usize = 100;
/// The model is often sure of two statements that are only of one shape. Where more than a few can be
/// compared, a change must also be on the topic or share a word. People tell of lives more obliquely.
const FEW: f32 = 3.0;
const AMONG_MANY_OFF_TOPIC: f32 = 10.0;
const AMONG_MANY_NO_WORD: f32 = 2.5;
const AMONG_MANY_IN_A_LIFE: f32 = 0.2;
/// What a person says of their life within one sitting mostly adds to itself.
const IN_ONE_SITTING: f32 = 2.2;
/// A part of a life has a crowd as soon as it has a few details, so that is forgiven at first.
const FOR_A_LIFE: f32 = 1.0;
/// In a life, what is not worded as a change is mostly one more detail.
const UNMARKED_IN_A_LIFE: f32 = 0.8;
/// Allergies seldom end, and a false link does the most harm there.
const OF_AN_ALLERGY: f32 = 1.2;

pub struct Doubts {
    pub cosine: f32,
    pub crowd: usize,
    /// How many statements are near enough to be compared at all.
    pub around: usize,
    pub share_a_word: bool,
    pub is_one_sitting: bool,
    /// Whether the later statement was remembered, and not said in a conversation.
    pub is_of_a_fact: bool,
}

fn odds(chance: f32) -> f32 {
    let chance = chance.clamp(0.002, 0.998);
    (chance / (1.0 - chance)).ln()
}

impl Doubts {
    /// Above 0, the later statement is taken to replace the earlier.
    pub fn margin(&self, replaces: f32, earlier: &Statement, later: &Statement) -> f32 {
        let crowd = (self.crowd.clamp(2, LARGEST_CROWD) as f32 / 2.0).ln();
        let is_life = !earlier.subject.is_of_a_project();
        let unmarked = f32::from(self.is_of_a_fact && !is_life) * (1.0 - later.changes);
        let off_topic = (ON_TOPIC - self.cosine).max(0.0);
        let among_many = (self.around as f32 / FEW).ln().clamp(0.0, 1.0)
            * (AMONG_MANY_OFF_TOPIC * off_topic
                + AMONG_MANY_NO_WORD * f32::from(!self.share_a_word));
        odds(replaces) + PER_ODDS_OF_PASSING * odds(later.seems_to_last).min(0.0)
            - PER_COSINE_OFF_TOPIC * off_topic * crowd.clamp(ALONE, 1.0)
            - among_many * if is_life { AMONG_MANY_IN_A_LIFE } else { 1.0 }
            - PER_COSINE_NOT_RESTATED * (RESTATED - self.cosine).max(0.0) * unmarked
            - crowd * (PER_CROWD[0] + PER_CROWD[1] * (1.0 - later.changes))
            - UNMARKED_IN_A_LIFE * f32::from(is_life) * (1.0 - later.changes)
            - OF_AN_ALLERGY * f32::from(earlier.subjects.has(Subject::ALLERGY))
            - IN_ONE_SITTING * f32::from(self.is_one_sitting)
            + FOR_A_LIFE * f32::from(is_life) * crowd.min(1.0)
    }
}

/// From this margin up to 0, a later statement may replace this one. People tell of their lives
/// more obliquely than of rules, so the model misses more there.
pub fn least_in_doubt(earlier: &Statement) -> f32 {
    if earlier.subject.is_of_a_project() { -2.0 } else { -5.0 }
}
