//! Lets a later entry that restates an earlier one match at least as well.

use super::cues::Marks;
use super::dense::Dense;
use super::leaders::Leader;
use super::manner::share;
use super::signals::Signal;
use super::speakers::named;
use super::survey::Survey;
use super::wording::TermSet;

/// How many of the best matches a later entry may restate.
const RESTATED: usize = 5;
/// A restatement is about as near the query as the original: its cosine is at most this far below.
const COSINE_SLACK: f32 = 0.08;
/// What a restatement must show as much of as the original.
const EVIDENCE: [Signal; 8] = [
    Signal::RelatedForms,
    Signal::Speaker,
    Signal::OnDate,
    Signal::NearDate,
    Signal::MentionsDate,
    Signal::AnswersWhen,
    Signal::AnswersHowMany,
    Signal::AnswersWhich,
];

impl Survey<'_> {
    /// For each leader, the best match among those that it restates, or else its own. So a
    /// correction is not beaten by what it corrects, just for being longer or coming second.
    pub fn restated(&self, leaders: &[Leader], matches: &[f64]) -> Vec<f64> {
        let mut order: Vec<_> = (0..leaders.len()).collect();
        order.sort_by(|&a, &b| matches[b].total_cmp(&matches[a]));
        let mut raised = matches.to_vec();
        for &old in order.iter().take(RESTATED) {
            let words = self.index.tokens_of(leaders[old].passage);
            let known = TermSet::of(words);
            for (new, leader) in leaders.iter().enumerate() {
                if raised[new] < matches[old] && self.may_restate(leader, &leaders[old]) {
                    let tokens = self.index.tokens_of(leader.passage);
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
        let (has, had) = (new.terms, old.terms);
        if had & self.query.topic == 0 || had & !has != 0 || old.topic & !new.topic != 0 {
            return false;
        }
        let (index, manner) = (self.index, self.index.manner(new.passage));
        let speaker = |one: &Leader| named(index.setting(one.passage).speaker);
        let drifts =
            |dense: &Dense| dense.cosine(old.passage) - dense.cosine(new.passage) > COSINE_SLACK;
        index.said(new.passage) > index.said(old.passage)
            && speaker(new) == speaker(old)
            && manner.is_assistant == index.manner(old.passage).is_assistant
            && share(manner.declines.max(manner.requests)) < 0.5
            && !index.passages[new.passage as usize].marks.has(Marks::ASKS)
            && EVIDENCE.iter().all(|&signal| new.values[signal] >= old.values[signal])
            && !self.dense.as_ref().is_some_and(drifts)
    }
}
