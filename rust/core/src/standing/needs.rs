//! Finds the statements that a request calls for, whether or not it shares a word with them.

use std::cmp::Ordering;

use super::Reader;
use super::digest::SURE;
use super::page::Page;
use crate::meaning::{Probe, Reading, Sum};
use crate::statement::{Request, Subject, Topic};

/// A rule must be this near a request in topic, and no more than so many are brought.
const LEAST_FOR_A_RULE: f32 = 0.7;
const RULES: usize = 2;
const LEAST_NEED: f32 = 0.7;
/// The most lines that a request brings on an allergy, and on each other subject.
const ALLERGIES: usize = 4;
const PER_NEED: usize = 2;
/// Beyond allergy, medication and diet, a statement must be this near the request in subject.
const LEAST_BEARING: f32 = 0.3;

impl<'a> Reader<'a, '_> {
    /// The rules on a request's topics. In a large bank, recall finds much other talk of those too.
    fn fill_rules(&self, page: &mut Page<'a>, topics: &[Topic]) {
        let statements = self.statements;
        let mut near: Vec<_> = topics
            .iter()
            .flat_map(|topic| topic.near(&statements.topics, LEAST_FOR_A_RULE))
            .collect();
        near.retain(|&(id, _)| {
            let held = &statements[id];
            held.qualifies()
                && held.statement.lasts >= SURE
                && held.statement.subject.is_of_a_project()
                && self.view.admits(held.slot as usize)
        });
        let worth = |&(id, cosine): &(u32, f32)| {
            (cosine * statements[id].statement.lasts.sqrt(), statements[id].said)
        };
        near.sort_by(|a, b| worth(b).partial_cmp(&worth(a)).unwrap_or(Ordering::Equal));
        for (id, cosine) in near {
            let first = page.lines.len();
            if first < RULES {
                self.add(page, id);
                page.lines[first..].iter_mut().for_each(|line| line.need = cosine.min(1.0).powi(3));
            }
        }
    }

    pub(super) fn fill_needs(&self, page: &mut Page<'a>, request: &str) {
        let reading = Reading::of(request);
        if reading.wording.social > 0.0 {
            return;
        }
        let probe = Probe::of(&reading.sum);
        let Request { needs, topics } = Request::read(request);
        self.fill_rules(page, &topics);
        for (subject, need) in Subject::all().zip(needs).filter(|&(_, need)| need >= LEAST_NEED) {
            let mut ranked = self.ranked(SURE, |held| held.statement.subjects.has(subject));
            if !matches!(subject, Subject::ALLERGY | Subject::MEDICATION | Subject::DIET) {
                let bearing = |id: u32| {
                    let (_, its) = Sum::of(self.statements.text(self.records, id)).parts();
                    probe.as_ref().map_or(0.0, |probe| probe.subject(&its))
                };
                let mut near: Vec<_> = ranked.iter().map(|&id| (bearing(id), id)).collect();
                near.retain(|&(bearing, _)| bearing >= LEAST_BEARING);
                near.sort_by(|a, b| b.0.total_cmp(&a.0));
                ranked = near.into_iter().map(|(_, id)| id).collect();
            }
            let first = page.lines.len();
            let most = first + if subject == Subject::ALLERGY { ALLERGIES } else { PER_NEED };
            for id in ranked {
                if page.lines.len() < most {
                    self.add(page, id);
                }
            }
            page.lines[first..].iter_mut().for_each(|line| line.need = need);
        }
    }
}
