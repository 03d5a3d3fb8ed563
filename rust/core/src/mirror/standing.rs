//! Asks a bank's mirror what holds now.

use serde::Deserialize;

use super::columns::Reading;
use super::{Mirror, Scope, View};
use crate::row::Row;
use crate::standing::{Amended, Confidences, Digest, Guess, Line, Reader};
use crate::text::Language;

/// What all these queries share, with what one kind adds.
#[derive(Debug, Deserialize)]
pub struct Asked<T> {
    scope: Scope,
    /// Whether the statement model may guess what amends what.
    guesses: bool,
    initial_confidence: f64,
    what: T,
}

impl Mirror {
    /// Ends what explicit swaps replace. Every query that looks at validity begins with this.
    pub(super) fn follow_swaps(&mut self) {
        for (key, row) in self.standing.swapped(&self.records) {
            let row = Row::parse(&row).expect("it was made from a sound row");
            let (slot, _) = self.records.insert(&key, row);
            self.columns.update(slot, Some(row));
        }
    }

    fn read<'a, T, R>(
        &'a mut self,
        asked: &Asked<T>,
        now: f64,
        answer: impl FnOnce(&mut Reader<'a, '_>) -> R,
    ) -> R {
        self.follow_swaps();
        let Self { columns, records, standing, .. } = self;
        let confidences = columns.require(records, "confidence", Reading::Float);
        let ids = asked.scope.require((columns, records), 0, now);
        let view = View::new(&asked.scope, &ids, (columns, records));
        let confidences =
            Confidences { known: columns.values(confidences), initial: asked.initial_confidence };
        answer(&mut standing.reader(records, &view, confidences, asked.guesses))
    }

    /// Takes keys, and whether they are the hits of one query.
    pub fn amended(&mut self, asked: &Asked<(Vec<String>, bool)>, now: f64) -> Vec<Amended<'_>> {
        self.read(asked, now, |reader| reader.amended(&asked.what.0, asked.what.1))
    }

    /// Takes the keys that the amendments should concern, if not all.
    pub fn guesses(&mut self, asked: &Asked<Option<Vec<String>>>, now: f64) -> Vec<Guess<'_>> {
        self.read(asked, now, |reader| reader.guesses(asked.what.as_deref()))
    }

    /// Takes a key and a limit.
    pub fn candidates(&mut self, asked: &Asked<(String, usize)>, now: f64) -> Vec<&str> {
        self.read(asked, now, |reader| reader.candidates(&asked.what.0, asked.what.1))
    }

    /// Takes the digest and its tokens.
    pub fn digest(&mut self, asked: &Asked<(Digest, usize)>, now: f64) -> Vec<Line<'_>> {
        self.read(asked, now, |reader| reader.digest(&asked.what.0, asked.what.1))
    }

    /// Takes a subject in words, and the bank's language.
    pub fn about(&mut self, asked: &Asked<(String, Language)>, now: f64) -> Vec<&str> {
        self.read(asked, now, |reader| reader.about(&asked.what.0, asked.what.1))
    }
}
