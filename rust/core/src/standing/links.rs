//! Guesses which later statements replace or repeat a statement, and remembers the guesses.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::doubts::{CROWDED, Doubts, LARGEST_CROWD, ON_TOPIC, PER_COSINE_BEHIND, least_in_doubt};
use super::said::Said;
use super::shared;
use super::statements::{Held, Statements};
use crate::heap;
use crate::mirror::Records;
use crate::statement::{Encoded, Topic, Voice, content_words};

/// Two statements whose topics have a lower cosine are never compared.
pub const LEAST_COSINE: f32 = 0.3;
/// A statement is compared with this many later ones.
const CANDIDATES: usize = 5;
const CANDIDATES_IN_A_CROWD: usize = 2;
/// Those are the first distinct wordings among this many.
const MOST_RANKED: usize = 64;
/// What being worded as a change adds to a candidate's cosine, so that repeats do not crowd it out.
const FOR_A_CHANGE: f32 = 0.1;
const SITTING_SECONDS: f64 = 1800.0;
const LEAST_REPEATS: f32 = 0.9;
/// After more changes than this, starting afresh is the smaller job.
const MOST_FOLLOWED: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// With the model's chance, unless a cue says so.
    Replaces(Option<f32>),
    /// Too unsure for a label, but enough to let the later one go first.
    MayReplace,
    Repeats,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub later: u32,
    pub verdict: Verdict,
}

/// A link, before it is known whether the later statement is nearer to another.
#[derive(Clone, Copy)]
struct Claim {
    link: Link,
    cosine: f32,
    margin: f32,
}

type Claims = SmallVec<[Claim; 1]>;

/// All that it keeps of a statement follows from the statements near it.
#[derive(Default)]
pub struct Links {
    claims: Known<Claims>,
    /// A statement's highest cosine with an earlier one.
    nearest: Known<f32>,
}

/// By statement. Queries that run side by side may each work out the same value.
#[derive(Default)]
struct Known<T>(Mutex<HashMap<u32, T>>);

impl<T: Clone> Known<T> {
    fn all(&self) -> MutexGuard<'_, HashMap<u32, T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_or(&self, id: u32, work_out: impl FnOnce() -> T) -> T {
        let known = self.all().get(&id).cloned();
        known.unwrap_or_else(|| {
            let value = work_out();
            self.all().insert(id, value.clone());
            value
        })
    }
}

/// People speak for themselves, but a project's rules are everyone's. An entry that was said again
/// may both precede and follow another.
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

/// The best candidates, how many statements crowd the topic, and how many could be compared.
fn candidates(statements: &Statements, id: u32) -> (Vec<Candidate>, usize, usize) {
    let (topic, topics) = (&statements.topics[id as usize], &statements.topics);
    let crowd = topic.some_near(topics, None, CROWDED, LARGEST_CROWD).len();
    // In the largest crowds, only news that is right on the topic could outweigh the doubts.
    let (mut near, most) = match crowd {
        LARGEST_CROWD => (
            topic.some_near(topics, Some(&statements.are_news), ON_TOPIC, usize::MAX),
            CANDIDATES_IN_A_CROWD,
        ),
        _ => (topic.near(topics, LEAST_COSINE), CANDIDATES),
    };
    let around = near.len().max(crowd);
    near.retain(|&(other, _)| {
        statements[other].may_amend && may_follow(&statements[id], &statements[other])
    });
    let rank = |&(other, cosine): &(u32, f32)| {
        let Held { statement, said, .. } = &statements[other];
        (cosine + FOR_A_CHANGE * statement.changes, *said, statement.span.start)
    };
    if near.len() > MOST_RANKED {
        let mut ranked: Vec<_> = near.iter().map(|one| (rank(one), *one)).collect();
        ranked.select_nth_unstable_by(MOST_RANKED, |a, b| {
            b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal)
        });
        near = ranked[..MOST_RANKED].iter().map(|&(_, one)| one).collect();
    }
    let mut best = Vec::new();
    while best.len() < most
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
    (best, crowd, around)
}

/// Those of the statements that are compared with one of these entries. Judging costs far more.
pub fn compared_with(statements: &Statements, ids: &[u32], slots: &HashSet<u32>) -> Vec<u32> {
    let is_given = |id: &u32| slots.contains(&statements[*id].slot);
    let kept = shared(ids, |&id| {
        candidates(statements, id).0.iter().any(|one| one.copies.iter().any(is_given)).then_some(id)
    });
    kept.into_iter().flatten().collect()
}

fn is_one_sitting(records: &Records, earlier: &Held, later: &Held) -> bool {
    let thread = |held: &Held| Said::at(records, held.slot)?.thread;
    !earlier.statement.subject.is_of_a_project()
        && (later.said.0 - earlier.said.0).abs() < SITTING_SECONDS
        && thread(earlier).is_some_and(|ours| Some(ours) == thread(later))
}

/// The rules of one file all hold, however much one reads as a change of another.
fn are_written_together(records: &Records, earlier: &Held, later: &Held) -> bool {
    let document =
        |held: &Held| Said::at(records, held.slot).filter(|it| it.is_of_a_document)?.thread;
    earlier.statement.subject.is_of_a_project()
        && earlier.said.0 == later.said.0
        && document(earlier).is_some_and(|ours| Some(ours) == document(later))
}

fn judged(statements: &Statements, records: &Records, id: u32) -> Claims {
    let encoded =
        |id| Encoded::of(statements.text(records, id), statements[id].voice == Voice::Assistant);
    let (earlier, mut ours, mut claims) = (&statements[id], None, Claims::new());
    let (candidates, crowd, around) = candidates(statements, id);
    let words = |id| content_words(statements.text(records, id));
    let own_words = LazyCell::new(|| words(id));
    for Candidate { copies: [other, first], cosine } in candidates {
        let later = &statements[other];
        let mut claim = |verdict, margin| {
            let copies = [other].into_iter().chain((first != other).then_some(first));
            claims.extend(copies.map(|later| Claim {
                link: Link { later, verdict },
                cosine,
                margin,
            }));
        };
        if later.wording == earlier.wording {
            claim(Verdict::Repeats, 0.0);
            continue;
        } else if are_written_together(records, earlier, later) {
            continue;
        } else if later.has_strong_cue {
            claim(Verdict::Replaces(None), 0.0);
        }
        let doubts = Doubts {
            cosine,
            crowd,
            around,
            share_a_word: words(other).iter().any(|it| own_words.iter().any(|own| own.0 == it.0)),
            is_one_sitting: is_one_sitting(records, earlier, later),
            is_of_a_fact: later.is_stored_as_such(),
        };
        if !earlier.statement.is_foreign && !later.statement.is_foreign {
            let relation = ours.get_or_insert_with(|| encoded(id)).then(&encoded(other));
            let margin = doubts.margin(relation.replaces, &earlier.statement, &later.statement);
            if relation.repeats >= LEAST_REPEATS {
                claim(Verdict::Repeats, 0.0);
            } else if margin >= least_in_doubt(&earlier.statement) {
                claim(Verdict::Replaces(Some(relation.replaces)), margin);
            }
        }
    }
    claims
}

/// Its highest cosine with an earlier statement of other words.
fn nearest_before(statements: &Statements, id: u32) -> f32 {
    let (later, mut nearest) = (&statements[id], 0.0);
    for (other, cosine) in statements.topics[id as usize].near(&statements.topics, LEAST_COSINE) {
        if cosine > nearest
            && statements[other].wording != later.wording
            && may_follow(&statements[other], later)
        {
            nearest = cosine;
        }
    }
    nearest
}

impl Links {
    pub fn of(&self, statements: &Statements, records: &Records, id: u32) -> SmallVec<[Link; 2]> {
        let settled = |&Claim { link, cosine, margin }: &Claim| {
            if link.verdict == Verdict::Repeats {
                return Some(link);
            }
            // Only a claim that could still hold is worth a scan for rivals.
            if margin < 0.0 && !statements[link.later].is_news() {
                return None;
            }
            let nearest =
                self.nearest.get_or(link.later, || nearest_before(statements, link.later));
            match margin - PER_COSINE_BEHIND * (nearest - cosine).max(0.0) {
                0.0.. => Some(link),
                left if left >= least_in_doubt(&statements[id].statement) => {
                    Some(Link { verdict: Verdict::MayReplace, ..link })
                }
                _ => None,
            }
        };
        let claims = self.claims.get_or(id, || judged(statements, records, id));
        claims.iter().filter_map(settled).collect()
    }

    /// Judges many at once, which is faster.
    pub fn prepare(&self, statements: &Statements, records: &Records, mut ids: Vec<u32>) {
        ids.retain(|id| !self.claims.all().contains_key(id));
        let found = shared(&ids, |&id| judged(statements, records, id));
        self.claims.all().extend(ids.into_iter().zip(found));
    }

    /// Forgets what may read otherwise, now that these statements have come or gone.
    pub fn forget_near(&mut self, changed: &[(u32, Topic)], statements: &Statements) {
        if changed.len() > MOST_FOLLOWED {
            *self = Self::default();
            return;
        }
        let (mut claims, mut nearest) = (self.claims.all(), self.nearest.all());
        for (id, topic) in changed {
            let near =
                topic.near(&statements.topics, LEAST_COSINE).into_iter().map(|(near, _)| near);
            for stale in near.chain([*id]) {
                claims.remove(&stale);
                nearest.remove(&stale);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let claims = heap::of_map(&self.claims.all());
        claims + heap::of_map(&self.nearest.all())
    }
}
