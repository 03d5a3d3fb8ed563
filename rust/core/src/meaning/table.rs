//! Finds a word's row in the table, which is read in place.

pub const SENSE: usize = 128;
pub const SUBJECT: usize = 64;
pub const DIMENSIONS: usize = SENSE + SUBJECT;
pub const LONGEST_WORD: usize = 24;

/// An open hash table of slots, and then the rows, the most frequent word first.
static FILE: &[u8] = include_bytes!("words.bin");
const SLOTS: usize = 1 << 18;
/// A slot has a row's number, from 1, in these low bits. The others tell its word from others.
const ROW_BITS: u32 = 17;
const SHORTEST_PIECE: usize = 4;

/// Signed components, then the weight of the sense and that of the subject.
pub type Row = [u8; DIMENSIONS + 2];

#[inline]
pub fn mixed(state: u64) -> u64 {
    (state ^ state >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline]
pub fn hash(word: &[u8]) -> u64 {
    let step = |state: u64, &byte: &u8| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    mixed(word.iter().fold(0xCBF2_9CE4_8422_2325, step))
}

/// The number of the row of the word with that hash.
#[inline]
pub fn find(hash: u64) -> Option<usize> {
    let (mut slot, mark) = ((hash >> 46) as usize, (hash >> 31) as u32 & 0x7FFF);
    loop {
        let held = u32::from_le_bytes(FILE.as_chunks().0[slot]);
        let number = (held as usize % (1 << ROW_BITS)).checked_sub(1)?;
        if held >> ROW_BITS == mark {
            return Some(number);
        }
        slot = (slot + 1) % SLOTS;
    }
}

#[inline]
pub fn row(number: usize) -> &'static Row {
    &FILE[4 * SLOTS..].as_chunks().0[number]
}

/// The row of a known word, else those of the longest known words that it starts with. That reads
/// most inflections, and compounds such as "Zahnarzttermin".
#[inline]
pub fn for_each_piece(word: &[u8], whole: u64, mut visit: impl FnMut(usize)) {
    if let Some(number) = find(whole) {
        return visit(number);
    }
    let mut rest = if word.len() > LONGEST_WORD { &[] } else { word };
    let longest = |text: &[u8]| {
        let known = |length: usize| Some((length, find(hash(&text[..length]))?));
        (SHORTEST_PIECE..=text.len()).rev().find_map(known)
    };
    while let Some((length, number)) = longest(rest) {
        visit(number);
        rest = &rest[length..];
    }
}
