//! Finds, in one pass, the words from which requests and labelled secrets are read.

use std::cell::OnceCell;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::reading::entries;
use super::{Span, labels, logins, requests, settings};

/// Words that count with a slip in them too. Shorter ones are a slip away from other words.
const OFTEN_MISTYPED: &str = "remember record memory memorize forget between conversation please \
    private password passphrase passcode contrasena passwort";

pub struct Cue {
    pub span: Span,
    /// As it should be spelled.
    pub word: &'static [u8],
    pub may_ask: bool,
    pub may_name: bool,
    /// What it names, once a detector has asked.
    pub label: OnceCell<Option<labels::Label>>,
}

pub struct Lexicon {
    /// By spelling: the word, whether requests hold it, and whether labels do.
    words: HashMap<Vec<u8>, (&'static [u8], bool, bool)>,
    /// A bit for the hash of each word's first eight letters, which turns most words away.
    filter: Box<[u64; 1024]>,
}

pub static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon { words: HashMap::default(), filter: Box::new([0; 1024]) };
    let requests = requests::cue_words().map(|word| (word, true));
    for (word, asks) in requests.chain(
        labels::cue_words()
            .chain(entries(logins::CUES))
            .chain(entries(settings::CUES))
            .map(|word| (word, false)),
    ) {
        for spelling in spellings(word) {
            let bit = slot(&[&spelling[..], &[0; 8]].concat());
            lexicon.filter[bit / 64] |= 1 << (bit % 64);
            let entry = lexicon.words.entry(spelling).or_insert((word, false, false));
            *(if asks { &mut entry.1 } else { &mut entry.2 }) = true;
        }
    }
    lexicon
});

/// A word, and for some the ways to drop, add or swap a letter inside it.
pub fn spellings(word: &[u8]) -> Vec<Vec<u8>> {
    static MISTYPED: LazyLock<Vec<&[u8]>> = LazyLock::new(|| entries(OFTEN_MISTYPED).collect());
    let mut all = vec![word.to_vec()];
    for at in if MISTYPED.contains(&word) { 1..word.len() - 1 } else { 0..0 } {
        let mut swapped = word.to_vec();
        swapped.swap(at, at + 1);
        all.extend([swapped, [&word[..at], &word[at + 1..]].concat()]);
        all.extend(
            word[at - 1..=at + 1]
                .iter()
                .map(|&added| [&word[..=at], &[added], &word[at + 1..]].concat()),
        );
    }
    all
}

pub fn find(lower: &[u8]) -> Vec<Cue> {
    let lexicon = &*LEXICON;
    let mut letters = Vec::with_capacity(lower.len() + 72);
    letters.extend(lower.iter().map(|&byte| if byte.is_ascii_lowercase() { byte } else { 0 }));
    letters.resize(lower.len() + 72, 0);
    let (mut cues, mut carry) = (Vec::new(), 0);
    for block in (0..lower.len()).step_by(64) {
        let is_letter = letter_bits(&letters[block..block + 64]);
        let mut starts = is_letter & !(is_letter << 1 | carry);
        carry = is_letter >> 63;
        while starts != 0 {
            let start = block + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            let bit = slot(&letters[start..]);
            if lexicon.filter[bit / 64] >> (bit % 64) & 1 == 1 {
                let length = letters[start..].iter().take_while(|&&byte| byte != 0).count();
                let span = start..start + length;
                let entry = lexicon.words.get(&letters[span.clone()]);
                cues.extend(entry.map(|&(word, may_ask, may_name)| Cue {
                    span,
                    word,
                    may_ask,
                    may_name,
                    label: OnceCell::new(),
                }));
            }
        }
    }
    cues
}

/// Each letter has this bit, and all other bytes have been cleared.
const LETTER_BITS: u64 = 0x4040_4040_4040_4040;

fn first_eight(letters: &[u8]) -> u64 {
    letters.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// A bit for each of 64 bytes. The product gathers eight of them in its top byte.
fn letter_bits(block: &[u8]) -> u64 {
    block.chunks(8).rev().fold(0, |bits, eight| {
        let spread = (first_eight(eight) & LETTER_BITS) >> 6;
        bits << 8 | spread.wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// A 16-bit hash of the word that `letters` starts with.
fn slot(letters: &[u8]) -> usize {
    let eight = first_eight(letters);
    let gaps = !eight & LETTER_BITS;
    let word = eight & (gaps & gaps.wrapping_neg()).wrapping_sub(1);
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
}
