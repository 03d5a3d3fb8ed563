//! Picks the chunk of a long entry that a hit shows, and the sentences that matter in a text.

use std::ops::Range;

use super::signals::{PerSignal, Signal};
use super::survey::Survey;
use super::{manner::chance, prompt, query};
use crate::meaning::{Probe, Reading, Sum};
use crate::text::{Language, sentence_spans};

impl Survey<'_> {
    /// The chunk that is itself nearest the query, by its words if they count and by its meaning.
    /// The one that ranked the entry may owe its score to its neighbours, and lack the answer.
    pub fn excerpt(&self, ranked: u32, weights: &PerSignal) -> u32 {
        let words_count = weights[Signal::Text] > 0.0;
        let nearness = |id: u32| {
            let (words, dense) = (self.lexical.terms(id), self.dense.as_ref());
            let cosine = dense.map_or_else(|| self.sense(id), |dense| dense.cosine(id)).max(0.0);
            cosine + if words_count { self.query.coverage(words) } else { 0.0 }
        };
        let slot = self.index.passages[ranked as usize].slot as usize;
        let nearer = |best, id| if id != best && nearness(id) > nearness(best) { id } else { best };
        self.index.passages_of(slot).fold(ranked, nearer)
    }
}

/// The sentences of a text, each with how much it bears on the query. Only the order and the
/// ratios mean anything.
pub fn best_sentences(query: &str, text: &str, language: Language) -> Vec<(Range<usize>, f32)> {
    let query = prompt::asked(query);
    let (probe, words) = (Probe::of(&Sum::of(&query)), query::words(&query, language));
    let spans = sentence_spans(text);
    let terms: Vec<_> = spans.iter().map(|span| language.terms(&text[span.clone()])).collect();
    // A term that every sentence has tells none of them apart.
    let (mut held, mut total) = (vec![0.0; spans.len()], 0.0);
    for word in &words {
        let holds = |at: &usize| word.forms.iter().any(|f| terms[*at].binary_search(f).is_ok());
        let holders: Vec<_> = (0..spans.len()).filter(holds).collect();
        let worth = (holders.len().max(1) as f32).sqrt().recip();
        holders.iter().for_each(|&at| held[at] += worth);
        total += if holders.is_empty() { 0.0 } else { worth };
    }
    let worth = |(span, held): (Range<usize>, f32)| {
        let Reading { sum, wording, .. } = Reading::of(&text[span.clone()]);
        let (sense, subject) = sum.parts();
        let like = |probe: &Probe| probe.sense(&sense).max(0.0) + probe.subject(&subject).max(0.0);
        let matched = held / f32::max(total, 1.0) + probe.as_ref().map_or(0.0, like);
        let is_empty = chance(wording.offers.max(wording.declines).max(wording.requests));
        (span, (0.1 + matched) * (1.0 + chance(wording.tells) / 2.0 - is_empty / 2.0))
    };
    spans.into_iter().zip(held).map(worth).collect()
}
