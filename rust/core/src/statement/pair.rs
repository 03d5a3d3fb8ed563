//! How a later statement bears on an earlier one.

use multiversion::multiversion;

use super::network::{Heads, chances, directions, gate, pooled, squash, states};
use super::subject::Subject;
use super::tokens::Script;
use super::topic::direction;
use super::weights::{COMPARE, COMPARED, JUDGE, MANNER, RELATIONS, TO_MANNER, TOPIC};
use crate::meaning::SENSE;

/// Of a longer statement, only the start is compared.
const MOST_TOKENS: usize = 64;

/// Chances. What is left over is that both hold, or that they have nothing to do with each other.
#[derive(Debug, Clone, Copy)]
pub struct Relation {
    /// The later makes the earlier untrue or void.
    pub replaces: f32,
    /// The later says the same.
    pub repeats: f32,
}

struct Word {
    identity: Option<u64>,
    sense: [f32; SENSE],
    /// What it counts for anyway, if the other statement holds it, and if that comes near it.
    /// Last is what it lends to its twin there.
    worth: [f32; 4 * COMPARED],
}

/// A statement, read on its own.
pub struct Encoded {
    words: Vec<Word>,
    manner: [f32; MANNER],
    subjects: [f32; Subject::COUNT],
    topic: [f32; TOPIC],
}

impl Encoded {
    /// Takes a text that is not blank.
    pub fn of(text: &str, is_assistant: bool) -> Self {
        let mut tokens = Script::of(text, is_assistant).tokens;
        tokens.truncate(MOST_TOKENS);
        let states = states(&tokens);
        let whole = pooled(&states);
        let gist = whole.gist(&tokens, &whole);
        let word = |(token, state): (_, &[f32; _])| {
            let directions = directions(token);
            let sense = std::array::from_fn(|at| directions[at]);
            Word { identity: token.identity(), sense, worth: COMPARE.of(&[state]) }
        };
        Self {
            words: tokens.iter().zip(&states).map(word).collect(),
            subjects: Heads::of(&gist).subjects().map(gate),
            topic: direction(&tokens, &states, &gist),
            manner: TO_MANNER.of(&[&gist.learned]).map(squash),
        }
    }

    /// How many times likelier its best subject of a project is than its best of a life.
    pub fn lean_to_a_project(&self) -> f32 {
        let best = |is_of_a_project| {
            let subjects = Subject::all().filter(|it| it.is_of_a_project() == is_of_a_project);
            subjects.map(|it| self.subjects[usize::from(it.0)]).fold(f32::MIN_POSITIVE, f32::max)
        };
        best(true) / best(false)
    }

    /// Judges a statement that was made after this one.
    pub fn then(&self, later: &Self) -> Relation {
        let subjects: [f32; Subject::COUNT] =
            std::array::from_fn(|at| self.subjects[at] * later.subjects[at]);
        let cosine: f32 = self.topic.iter().zip(later.topic).map(|(a, b)| a * b).sum();
        let [our_nearest, their_nearest] = nearest(&self.words, &later.words);
        let (ours, theirs) =
            (self.compared(later, &our_nearest), later.compared(self, &their_nearest));
        let alike = [2.0 * subjects.iter().sum::<f32>(), 4.0 * cosine];
        let given = [&self.manner[..], &later.manner, &subjects, &alike, &ours, &theirs];
        let [_, replaces, repeats] =
            chances(RELATIONS.of(&[&JUDGE.of(&given).map(|x| x.max(0.0))]));
        Relation { replaces, repeats }
    }

    /// The largest and the sum of what its words count for beside the other's.
    fn compared(&self, other: &Self, nearest: &[f32]) -> [f32; 2 * COMPARED] {
        let mut found = [0.0f32; 2 * COMPARED];
        for (Word { identity, worth, .. }, near) in self.words.iter().zip(nearest) {
            let twin =
                other.words.iter().find(|one| identity.is_some() && one.identity == *identity);
            for at in 0..COMPARED {
                let held =
                    twin.map_or(0.0, |twin| worth[COMPARED + at] + twin.worth[3 * COMPARED + at]);
                let counted = (worth[at] + held + near * worth[2 * COMPARED + at]).max(0.0);
                found[at] = found[at].max(counted);
                found[COMPARED + at] += counted / 4.0;
            }
        }
        found
    }
}

/// For each word on each side, its highest cosine with a word on the other.
#[multiversion(targets("x86_64+avx2"))]
fn nearest(ours: &[Word], theirs: &[Word]) -> [[f32; MOST_TOKENS]; 2] {
    let mut nearest = [[0.0f32; MOST_TOKENS]; 2];
    for (row, a) in ours.iter().enumerate() {
        for (column, b) in theirs.iter().enumerate() {
            let mut lanes = [0.0; 8];
            for (a, b) in a.sense.as_chunks::<8>().0.iter().zip(b.sense.as_chunks::<8>().0) {
                for lane in 0..8 {
                    lanes[lane] += a[lane] * b[lane];
                }
            }
            let cosine: f32 = lanes.iter().sum();
            nearest[0][row] = nearest[0][row].max(cosine);
            nearest[1][column] = nearest[1][column].max(cosine);
        }
    }
    nearest
}
