//! Guesses which later statements replace or repeat a statement, and remembers the guesses.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::said::Said;
use super::shared;
use super::statements::{Held, Statements};
use crate::heap;
use crate::mirror::Records;
use crate::statement::{Encoded, Topic, Voice};

/// Two statements whose topics have a lower cosine are never compared.
pub const LEAST_COSINE: f32 = 0.3;
/// A statement is compared with this many later ones.
const CANDIDATES: usize = 5;
/// What being worded as a change adds to a candidate's cosine, so that repeats do not crowd it out.
const FOR_A_CHANGE: f32 = 0.1;
/// A change is about the earlier statement that is most like it, or one whose cosine is this near.
const AS_NEAR: f32 = 0.2;
const LEAST_REPLACES: f32 = 0.5;
/// What a person says of their life within one sitting mostly adds to itself.
const SITTING_SECONDS: f64 = 1800.0;
const LEAST_IN_A_SITTING: f32 = 0.9;
const LEAST_REPEATS: f32 = 0.9;
/// A statement that is less likely than this to last is believed that much less as a change.
const FULLY_LASTING: f32 = 0.3;
/// After more changes than this, starting afresh is the smaller job.
const MOST_FOLLOWED: usize = 64;

#[derive(Clone, Copy)]
pub struct Link {
    pub later: u32,
    /// The chance that it replaces the statement, or None if it repeats it.
    pub replaces: Option<f32>,
}

/// A link that holds unless the later statement is nearer to another than this cosine allows.
#[derive(Clone, Copy)]
struct Claim {
    link: Link,
    highest_rival: f32,
}

type Claims = SmallVec<[Claim; 1]>;

/// All that it keeps of a statement follows from the statements near it.
#[derive(Default)]
pub struct Links {
    claims: HashMap<u32, Claims>,
    /// A statement's highest cosine with an earlier one.
    nearest: HashMap<u32, f32>,
}

/// An entry that was said again may both precede and follow another. People speak for themselves, but a project's rules are everyone's.
fn may_follow(earlier: &Held, later: &Held) -> bool {
    let is_shared =
        earlier.statement.subject.is_of_a_project() && later.statement.subject.is_of_a_project();
    let is_own = earlier.person == later.person || earlier.person == 0 || later.person == 0;
    later.slot != earlier.slot && later.said > earlier.first && (is_own || is_shared)
}

/// The statements before this one that it may be about, each with its cosine.
pub fn earlier_than(statements: &Statements, later: &Held, topic: &Topic) -> Vec<(u32, f32)> {
    let mut near = topic.near(&statements.topics, LEAST_COSINE);
    near.retain(|&(id, _)| may_follow(&statements[id], later));
    near
}

/// A later statement to compare with.
struct Candidate {
    /// Of equal wordings, the last and the first stand for all.
    copies: [u32; 2],
    cosine: f32,
}

/// The best candidates, and how many statements they were chosen from.
fn candidates(statements: &Statements, id: u32) -> (Vec<Candidate>, usize) {
    let mut near = statements.topics[id as usize].near(&statements.topics, LEAST_COSINE);
    let count = near.iter().filter(|&&(_, cosine)| cosine >= 0.6).count();
    near.retain(|&(other, _)| {
        statements[other].may_amend && may_follow(&statements[id], &statements[other])
    });
    let rank = |&(other, cosine): &(u32, f32)| {
        let Held { statement, said, .. } = &statements[other];
        (cosine + FOR_A_CHANGE * statement.changes, *said, statement.span.start)
    };
    let mut best = Vec::new();
    while best.len() < CANDIDATES
        && let Some(&(last, cosine)) =
            near.iter().reduce(|a, b| if rank(b) > rank(a) { b } else { a })
    {
        let mut first = last;
        near.retain(|&(other, _)| {
            let is_copy = statements[other].wording == statements[last].wording;
            if is_copy && statements[other].first < statements[first].first {
                first = other;
            }
            !is_copy
        });
        best.push(Candidate { copies: [last, first], cosine });
    }
    (best, count)
}

fn least_to_replace(records: &Records, earlier: &Held, later: &Held) -> f32 {
    let thread = |held: &Held| Said::at(records, held.slot)?.thread;
    let is_one_sitting = !earlier.statement.subject.is_of_a_project()
        && later.said.0 - earlier.said.0 < SITTING_SECONDS
        && thread(earlier).is_some_and(|ours| Some(ours) == thread(later));
    if is_one_sitting { LEAST_IN_A_SITTING } else { LEAST_REPLACES }
}

fn judged(statements: &Statements, records: &Records, id: u32) -> Claims {
    let encoded =
        |id| Encoded::of(statements.text(records, id), statements[id].voice == Voice::Assistant);
    let (earlier, mut ours, mut claims) = (&statements[id], None, Claims::new());
    let (candidates, count) = candidates(statements, id);
    for Candidate { copies: [other, first], cosine } in candidates {
        let later = &statements[other];
        let mut claim = |replaces, slack: f32| {
            for later in [other].into_iter().chain((first != other).then_some(first)) {
                claims
                    .push(Claim { link: Link { later, replaces }, highest_rival: cosine + slack });
            }
        };
        if later.wording == earlier.wording {
            claim(None, f32::INFINITY);
            continue;
        } else if later.has_strong_cue {
            claim(Some(1.0), 0.0);
        }
        if !earlier.statement.is_foreign && !later.statement.is_foreign {
            let relation = ours.get_or_insert_with(|| encoded(id)).then(&encoded(other));
            if std::env::var("DUMP").is_ok() {
                eprintln!(
                    "D\t{:?}\t{:?}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}",
                    statements.text(records, id),
                    statements.text(records, other),
                    relation.replaces,
                    cosine,
                    earlier.statement.lasts,
                    later.statement.lasts,
                    later.statement.changes,
                    nearest_before(statements, other) - cosine,
                    count,
                    u8::from(earlier.statement.subject.is_of_a_project()),
                    u8::from(least_to_replace(records, earlier, later) > 0.8)
                );
            }
            let replaces = relation.replaces * (later.statement.lasts / FULLY_LASTING).min(1.0);
            if replaces >= LEAST_REPLACES && replaces >= least_to_replace(records, earlier, later) {
                claim(Some(replaces), AS_NEAR);
            } else if relation.repeats >= LEAST_REPEATS {
                claim(None, f32::INFINITY);
            }
        }
    }
    claims
}

fn nearest_before(statements: &Statements, id: u32) -> f32 {
    let earlier = earlier_than(statements, &statements[id], &statements.topics[id as usize]);
    let others = earlier
        .into_iter()
        .filter(|&(other, _)| statements[other].wording != statements[id].wording);
    others.map(|(_, cosine)| cosine).fold(0.0, f32::max)
}

impl Links {
    pub fn of(
        &mut self,
        statements: &Statements,
        records: &Records,
        id: u32,
    ) -> SmallVec<[Link; 2]> {
        let holds = |claim: &&Claim| {
            let later = claim.link.later;
            claim.link.replaces.is_none()
                || claim.highest_rival
                    >= *self
                        .nearest
                        .entry(later)
                        .or_insert_with(|| nearest_before(statements, later))
        };
        let claims = self.claims.entry(id).or_insert_with(|| judged(statements, records, id));
        claims.iter().filter(holds).map(|claim| claim.link).collect()
    }

    /// Judges many at once, which is faster.
    pub fn prepare(&mut self, statements: &Statements, records: &Records, mut ids: Vec<u32>) {
        ids.retain(|id| !self.claims.contains_key(id));
        let found = shared(&ids, |&id| judged(statements, records, id));
        self.claims.extend(ids.into_iter().zip(found));
    }

    /// Forgets what may read otherwise, now that these statements have come or gone.
    pub fn forget_near(&mut self, changed: &[(u32, Topic)], statements: &Statements) {
        if changed.len() > MOST_FOLLOWED {
            *self = Self::default();
            return;
        }
        for (id, topic) in changed {
            let near =
                topic.near(&statements.topics, LEAST_COSINE).into_iter().map(|(near, _)| near);
            for stale in near.chain([*id]) {
                self.claims.remove(&stale);
                self.nearest.remove(&stale);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        heap::of_map(&self.claims) + heap::of_map(&self.nearest)
    }
}
