//! A linear model for the English wordings of a request that the grammar lacks.
//!
//! It scores the clause around a cue. `python -m benches.train_requests` fits its weights.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::passage::Passage;
use crate::secrets::Span;
use crate::secrets::cues::Cue;
use crate::secrets::reading::*;

/// A feature's hash, and how much of it there is.
pub type Features = Vec<(u32, f32)>;

/// Sorted pairs of a hash and a weight in thousandths, both big-endian.
static WEIGHTS: &[[u8; 6]] = include_bytes!("weights.bin").as_chunks().0;
/// Log odds. A wrong drop loses a message, so the model must be sure.
const SURE: f32 = 2.0;
/// People ask at the start or at the end of a long message.
const EDGE_BYTES: usize = 200;
const CLAUSE_WORDS: usize = 8;
const CONTEXT_WORDS: usize = 24;
const CONTEXT_WEIGHT: f32 = 1.5;

const fn class(name: &'static str, words: &'static str) -> (&'static [u8], WordList) {
    (name.as_bytes(), WordList::new(words))
}

/// The first two count only near one of `NEGATIONS`.
static CUES: [(&[u8], WordList); 4] = [
    class(
        "KEEP",
        "remember rember rmbr remembered remembering record recorded recording save saved saving \
         store stored storing keep kept keeping log logged logging memorize memorise memorized \
         memorised retain retained retaining retention note noted write written hold holding \
         persist persisted archive file learn carry storage stick",
    ),
    class("MEMORY", "memory memories records notes history profile books trace recollection brain"),
    class(
        "FORGET",
        "forget forgot forgotten erase erased wipe wiped purge delete deleted discard disappear \
         scrub scratch strike drop pretend",
    ),
    class(
        "PRIVATE",
        "incognito unrecorded unsaved unsaid ephemeral confidential confidence stays private",
    ),
];
static CLASSES: [(&[u8], WordList); 8] = [
    class(
        "NOT",
        "dont not never no without didnt doesnt isnt wont shouldnt wouldnt none nothing cant arent \
         wasnt werent",
    ),
    class("THIS", "this these following"),
    class("YOU", "you u ya youve youre your ur"),
    class("PLEASE", "please pls plz kindly"),
    class("I", "i im ive id"),
    class("TALK", "message chat conversation convo question part bit one session exchange msg"),
    class("SAID", "said say told tell asked mentioned shared telling saying typed"),
    class("AFTER", "after afterwards once later"),
];
/// The `t` is that of "don't".
const NEGATIONS: WordList = WordList::new(
    "t dont not never no without didnt doesnt isnt wont shouldnt wouldnt none nothing off out skip \
     avoid stop only from rather pause disable refrain",
);

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    CUES.iter().flat_map(|(_, words)| entries(words.list))
}

/// The clause of `cue`, if it is a request.
pub fn request(text: &[u8], cue: &Cue) -> Option<Span> {
    let (clause, features) = read(text, cue)?;
    let weight = |hash: u32| {
        let at = WEIGHTS
            .binary_search_by_key(&hash, |&[a, b, c, d, ..]| u32::from_be_bytes([a, b, c, d]))
            .ok()?;
        Some(f32::from(i16::from_be_bytes([WEIGHTS[at][4], WEIGHTS[at][5]])) / 1000.0)
    };
    let score: f32 = features.iter().filter_map(|&(hash, count)| Some(weight(hash)? * count)).sum();
    (score > SURE).then_some(clause)
}

/// The clause of `cue` and its features, if it is worth scoring.
pub fn read(text: &[u8], cue: &Cue) -> Option<(Span, Features)> {
    let at = &cue.span;
    let is_in_name = byte_before(text, at.start) == b'_' || byte_at(text, at.end) == b'_';
    if is_in_name || at.start.min(text.len() - at.end) > EDGE_BYTES {
        return None;
    }
    let kind = CUES.iter().position(|(_, words)| words.has(cue.word))?;
    let near = &text[at.start.saturating_sub(48)..text.len().min(at.end + 24)];
    if kind < 2 && !near.split(|byte| !byte.is_ascii_lowercase()).any(|word| NEGATIONS.has(word)) {
        return None;
    }
    let passage = Passage::around(text, at.start);
    let place = passage.own_word(at)?;
    let spelled = passage.spelled(text);
    let mut words: Vec<&[u8]> = spelled.split(|&byte| byte == b' ').take(passage.len()).collect();
    words[place] = cue.word;
    let clause = passage.clause(place, CLAUSE_WORDS);

    let mut hashes = vec![hash(&[]), hash(&[b"length", &[(text.len() / 120).min(4) as u8]])];
    let plain = [&[&b","[..]], &words[clause.clone()], &[b","]].concat();
    let classed: Vec<&[u8]> = plain.iter().map(|word| class_of(word)).collect();
    for reading in [&plain, &classed] {
        describe(reading, place - clause.start + 1, CUES[kind].0, &mut hashes);
    }
    let classes = || classed.iter().filter(|word| word.first().is_some_and(u8::is_ascii_uppercase));
    for first in classes() {
        hashes.extend(classes().filter(|&other| first < other).map(|to| hash(&[b"&", first, to])));
    }
    let around = place.saturating_sub(CONTEXT_WORDS)..words.len().min(place + CONTEXT_WORDS);
    let others = around.filter(|other| !clause.contains(other) && !passage.is_break(*other));
    let context = distinct(others.map(|other| hash(&[b"near", class_of(words[other])])).collect());
    let share = CONTEXT_WEIGHT / (context.len() as f32).sqrt();
    let own = distinct(hashes).into_iter().map(|hash| (hash, 1.0));
    Some((passage.span(clause), own.chain(context.into_iter().map(|one| (one, share))).collect()))
}

/// Each word by its side of the cue, each pair of words, and the cue's nearest words.
fn describe(words: &[&[u8]], cue: usize, kind: &[u8], hashes: &mut Vec<u32>) {
    for (place, word) in words.iter().enumerate() {
        let side = [place.cmp(&cue) as u8];
        hashes.extend([hash(&[&side, word]), hash(&[kind, &side, word])]);
    }
    hashes.extend(words.windows(2).map(hash));
    for count in [1, 2] {
        let before = &words[cue.saturating_sub(count)..cue];
        let after = &words[cue + 1..words.len().min(cue + 1 + count)];
        hashes.extend([hash(before) ^ hash(&[b"<", kind]), hash(after) ^ hash(&[b">", kind])]);
    }
}

fn class_of(word: &[u8]) -> &[u8] {
    CLASSES.iter().chain(&CUES).find(|(_, words)| words.has(word)).map_or(word, |(name, _)| name)
}

fn hash(parts: &[&[u8]]) -> u32 {
    parts.iter().fold(xxh3_64(b""), |seed, part| xxh3_64_with_seed(part, seed)) as u32
}

fn distinct(mut hashes: Vec<u32>) -> Vec<u32> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}
