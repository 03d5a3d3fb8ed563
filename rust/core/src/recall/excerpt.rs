//! Picks the chunk of a long entry that a hit shows.

use super::signals::{PerSignal, Signal};
use super::survey::Survey;

impl Survey<'_> {
    /// The chunk that is itself nearest the query, by its words if they count and by its meaning.
    /// The one that ranked the entry may owe its score to its neighbours, and lack the answer.
    pub fn excerpt(&self, ranked: u32, weights: &PerSignal) -> u32 {
        let words_count = weights[Signal::Text] > 0.0;
        let nearness = |id: u32| {
            let (words, dense) = (self.lexical.terms(id), self.dense.as_ref());
            let cosine = dense.map_or(0.0, |dense| dense.cosine(id).max(0.0));
            cosine + if words_count { self.query.coverage(words) } else { 0.0 }
        };
        let slot = self.index.passages[ranked as usize].slot as usize;
        let nearer = |best, id| if id != best && nearness(id) > nearness(best) { id } else { best };
        self.index.passages_of(slot).fold(ranked, nearer)
    }
}
