//! The terms of each passage in order, at two bytes each, for the signals that compare wording.

use serde::{Deserialize, Serialize};

use super::cues::Sentence;

/// A hash of a term, and the kind of sentence that it stands in.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Token(u16);

const QUESTION: u16 = 1 << 15;
const FIRST_PERSON: u16 = 1 << 14;
const HASHES: usize = 1 << 14;

impl Token {
    pub fn new(term: &str, sentence: &Sentence) -> Self {
        let kind = u16::from(sentence.is_question) * QUESTION
            + u16::from(sentence.is_first_person) * FIRST_PERSON;
        Self(Self::hash_of(term) | kind)
    }

    /// FNV-1a, folded. It is the same on every machine, so scores are too.
    pub fn hash_of(term: &str) -> u16 {
        let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let hash = term.bytes().fold(0x811c_9dc5, step);
        ((hash ^ hash >> 14) as usize % HASHES) as u16
    }

    #[inline]
    pub fn hash(self) -> u16 {
        self.0 % HASHES as u16
    }

    pub fn in_question(self) -> bool {
        self.0 & QUESTION != 0
    }

    pub fn in_first_person(self) -> bool {
        self.0 & FIRST_PERSON != 0
    }
}

/// The terms of one passage, to look others up in.
pub struct TermSet([u64; HASHES / 64]);

impl TermSet {
    pub fn of(tokens: &[Token]) -> Self {
        let mut bits = [0; HASHES / 64];
        for hash in tokens.iter().map(|token| usize::from(token.hash())) {
            bits[hash / 64] |= 1 << (hash % 64);
        }
        Self(bits)
    }

    /// How many of the tokens have a term of the set.
    pub fn count(&self, tokens: &[Token]) -> usize {
        let hashes = tokens.iter().map(|token| usize::from(token.hash()));
        hashes.filter(|hash| self.0[hash / 64] >> (hash % 64) & 1 == 1).count()
    }
}
