//! Asks a bank's mirror what holds now.

use serde::Deserialize;

use super::columns::Reading;
use super::{Mirror, Needs, Query, Scope};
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

const CONFIDENCE: (&str, Reading) = ("confidence", Reading::Float);

impl<T> Query for Asked<T> {
    fn needs(&self) -> Needs<'_> {
        Needs {
            scope: Some(&self.scope),
            members: Some(0),
            columns: vec![CONFIDENCE],
            index: None,
            statements: true,
        }
    }
}

impl Mirror {
    fn read<'a, T, R>(
        &'a self,
        asked: &Asked<T>,
        now: f64,
        answer: impl FnOnce(&Reader<'a, '_>) -> R,
    ) -> R {
        let (known, view) =
            (self.columns.values(self.column(CONFIDENCE)), self.view(&asked.needs(), now));
        let confidences = Confidences { known, initial: asked.initial_confidence };
        answer(&self.standing.reader(&self.records, &view, confidences, asked.guesses))
    }

    /// Takes keys, and whether they are the hits of one query.
    pub fn amended(&self, asked: &Asked<(Vec<String>, bool)>, now: f64) -> Vec<Amended<'_>> {
        self.read(asked, now, |reader| reader.amended(&asked.what.0, asked.what.1))
    }

    /// Takes the keys that the amendments should concern, if not all.
    pub fn guesses(&self, asked: &Asked<Option<Vec<String>>>, now: f64) -> Vec<Guess<'_>> {
        self.read(asked, now, |reader| reader.guesses(asked.what.as_deref()))
    }

    /// Takes a key and a limit.
    pub fn candidates(&self, asked: &Asked<(String, usize)>, now: f64) -> Vec<&str> {
        self.read(asked, now, |reader| reader.candidates(&asked.what.0, asked.what.1))
    }

    /// Takes the digest and its tokens.
    pub fn digest(&self, asked: &Asked<(Digest, usize)>, now: f64) -> Vec<Line<'_>> {
        self.read(asked, now, |reader| reader.digest(&asked.what.0, asked.what.1))
    }

    /// Takes a subject in words, and the bank's language.
    pub fn about(&self, asked: &Asked<(String, Language)>, now: f64) -> Vec<&str> {
        self.read(asked, now, |reader| reader.about(&asked.what.0, asked.what.1))
    }
}
