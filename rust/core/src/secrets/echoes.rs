//! Finds a secret again in a later text, when only its fingerprint was kept.
//!
//! Fingerprints are stored, so nothing here may change what a value hashes to.

use super::reading::code_points;

/// A value's length in characters, and 24 bits: two for its class and the rest from its hash.
pub type Fingerprint = (usize, u32);

const BASE: u64 = 0x9E37_79B9_7F4A_7C15;
const HASH_BITS: usize = 22;

/// Sums over the text so far. The difference of two describes what lies between them.
#[derive(Clone, Copy, Default)]
struct Prefix {
    hash: u64,
    digits: u32,
    spaces: u32,
}

/// The fingerprint of `value`, whatever its case and the whitespace around it.
pub fn fingerprint(value: &[u8], seed: u64) -> Fingerprint {
    let characters = folded(value.trim_ascii());
    let (length, prefixes) = (characters.len(), prefixes(&characters));
    (length, digest(prefixes[0], prefixes[length], length, 0, seed))
}

/// Each recurrence as its start and end in characters, and its fingerprint's index. They are in
/// order and apart: the earliest wins, then the longest.
pub fn find_echoes(text: &[u8], known: &[Fingerprint], seed: u64) -> Vec<(usize, usize, usize)> {
    let characters = folded(text);
    let prefixes = prefixes(&characters);
    let mut sought: Vec<_> = (known.iter().enumerate())
        .filter(|(_, (length, _))| (1..=characters.len()).contains(length))
        .map(|(index, &(length, hash))| (length, hash, BASE.wrapping_pow(length as u32), index))
        .collect();
    sought.sort_by_key(|&(length, ..)| std::cmp::Reverse(length));
    let mut echoes: Vec<(usize, usize, usize)> = Vec::new();
    for start in (0..characters.len()).filter(|&at| can_start(&characters, at)) {
        if echoes.last().is_none_or(|&(_, end, _)| start >= end) {
            echoes.extend(sought.iter().find_map(|&(length, hash, power, index)| {
                let end = start + length;
                (can_end(&characters, end)
                    && digest(prefixes[start], prefixes[end], length, power, seed) == hash)
                    .then_some((start, end, index))
            }));
        }
    }
    echoes
}

fn folded(text: &[u8]) -> Vec<char> {
    let fold = |code| match char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER) {
        space if space.is_whitespace() => ' ',
        other => other.to_lowercase().next().unwrap_or(other),
    };
    code_points(text).map(fold).collect()
}

fn prefixes(characters: &[char]) -> Vec<Prefix> {
    let sums = characters.iter().scan(Prefix::default(), |sum, &character| {
        sum.hash = sum.hash.wrapping_mul(BASE).wrapping_add(u64::from(character));
        sum.digits = sum.digits.wrapping_add(u32::from(character.is_ascii_digit()));
        sum.spaces = sum.spaces.wrapping_add(u32::from(character == ' '));
        Some(*sum)
    });
    std::iter::once(Prefix::default()).chain(sums).collect()
}

/// The class keeps ordinary words and phrases from ever matching a password by chance. A number
/// gets two bits for each digit, since more would single out a PIN among the few that there are.
fn digest(from: Prefix, to: Prefix, length: usize, power: u64, seed: u64) -> u32 {
    let digits = to.digits.wrapping_sub(from.digits) as usize;
    let (class, bits) = match digits {
        _ if to.spaces != from.spaces => (3, HASH_BITS),
        0 => (2, HASH_BITS),
        _ if digits < length => (1, HASH_BITS),
        _ => (0, HASH_BITS.min(2 * length)),
    };
    let hash = to.hash.wrapping_sub(from.hash.wrapping_mul(power));
    let mixed = xxhash_rust::xxh3::xxh3_64_with_seed(&hash.to_le_bytes(), seed);
    class << HASH_BITS | (mixed >> (64 - bits)) as u32
}

/// Scripts from Thai on, Chinese and Japanese among them, need no space between words.
fn joins(character: char) -> bool {
    character < '\u{E00}' && character.is_alphanumeric()
}

/// Also after an option such as `-p`, and an escape such as `\n` or `%3D`.
fn can_start(text: &[char], at: usize) -> bool {
    text[at] != ' '
        && match text[..at] {
            [] | [.., ' ', '-', _] | ['-', _] | [.., '\\', 'n' | 'r' | 't'] => true,
            [.., '%', '0'..='9', _] => true,
            [.., last] => !joins(last) || !joins(text[at]),
        }
}

fn can_end(text: &[char], at: usize) -> bool {
    match text[(at - 1).min(text.len())..] {
        [] | [' ', ..] => false,
        [_] => true,
        [last, next, ..] => !joins(last) || !joins(next),
    }
}
