//! What the index keeps of one chunk of an entry.
//!
//! It is in parts, so that a pass over every candidate reads only what it needs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cues::Marks;
use super::speakers::NOBODY;
use super::threads::NONE;

/// A turn of this many terms is not brief.
const FULL_TURN_TERMS: u8 = 16;

/// What every candidate is scored by.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Passage {
    /// The entry's slot; `NONE` while the passage is vacant.
    pub slot: u32,
    /// Its terms, with those of its speaker's name.
    pub length: u16,
    pub marks: Marks,
    /// How many terms it is short of a full turn.
    pub lacking: u8,
}

impl Passage {
    pub const VACANT: Self = Self { slot: NONE, length: 0, marks: Marks(0), lacking: 0 };

    /// A fact is never too brief.
    pub fn lacking(terms: usize, marks: Marks) -> u8 {
        let lacking = usize::from(FULL_TURN_TERMS).saturating_sub(terms);
        if marks.has(Marks::STANDS_ALONE) { 0 } else { lacking as u8 }
    }

    /// Whether the entry is a fact outside any conversation.
    #[inline(always)]
    pub fn stands_alone(&self) -> bool {
        self.marks.has(Marks::STANDS_ALONE)
    }

    /// 1 for a turn without terms.
    #[inline(always)]
    pub fn brevity(&self) -> f32 {
        let share = f32::from(self.lacking) / f32::from(FULL_TURN_TERMS);
        share * share
    }
}

/// Who said it, and where.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub speaker: u32,
    /// `NONE` for a fact of one chunk, which has no surroundings.
    pub thread: u32,
}

impl Setting {
    pub const BARE: Self = Self { speaker: NOBODY, thread: NONE };
}

/// Its place in its thread.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub previous: u32,
    pub next: u32,
    /// Terms in the passage and its two neighbours on each side.
    pub window_length: u16,
}

impl Link {
    pub const ALONE: Self = Self { previous: NONE, next: NONE, window_length: 0 };
}

/// What only the leaders are asked for.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Detail {
    /// Its entry's place in the order of arrival.
    pub serial: f64,
    /// Of its entry's whole text.
    pub text_hash: u64,
    /// Its number among the entry's chunks.
    pub chunk: u32,
    pub start: u32,
    pub first_token: u32,
    /// A chunk has at most 2,000 characters, so its sizes fit 16 bits.
    pub bytes: u16,
    pub tokens: u16,
}

impl Detail {
    /// Its bytes in the entry's text.
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.bytes)
    }

    pub fn token_range(&self) -> Range<usize> {
        self.first_token as usize..self.first_token as usize + usize::from(self.tokens)
    }
}
