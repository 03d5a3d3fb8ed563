//! Remembers the terms of short pieces of text, since stemming is most of a tokenizer's work.
//!
//! Each thread has one cache for all its indexes, so that a mirror holds none.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::language::Language;
use super::tokenizer::scan;
use super::words::Terms;

const MAX_PIECE_BYTES: usize = 32;
const MAX_PIECES: usize = 14_000;
const MAX_TEXT_BYTES: usize = 1 << 19;

thread_local!(static CACHE: Cell<Option<Box<Cache>>> = const { Cell::new(None) });

/// Where a piece stands in the cache's text. Its terms follow it.
#[derive(Clone, Copy)]
struct Known {
    start: u32,
    language: Language,
    piece_bytes: u8,
    terms_bytes: u16,
}

impl Known {
    fn piece(self, text: &str) -> &[u8] {
        &text.as_bytes()[self.start as usize..][..self.piece_bytes.into()]
    }

    fn terms(self, text: &str) -> &str {
        let start = self.start as usize + usize::from(self.piece_bytes);
        &text[start..start + usize::from(self.terms_bytes)]
    }
}

#[derive(Default)]
pub struct Cache {
    known: HashTable<Known>,
    hasher: RandomState,
    /// Pieces and terms, end to end. Before each term stands its length, which fits in ASCII.
    text: String,
}

impl Cache {
    /// Lends out this thread's cache.
    pub fn with(work: impl FnOnce(&mut Self)) {
        let mut cache = CACHE.take().unwrap_or_default();
        work(&mut cache);
        CACHE.set(Some(cache));
    }

    /// Calls `emit` with each term of a piece. They never depend on what is around it.
    #[inline]
    pub fn for_each_term(&mut self, language: Language, piece: &str, emit: &mut impl FnMut(&str)) {
        if piece.len() > MAX_PIECE_BYTES {
            return scan(piece, &mut Terms { language, emit });
        }
        let hash = self.hasher.hash_one(piece.as_bytes());
        let is_it = |k: &Known| k.language == language && k.piece(&self.text) == piece.as_bytes();
        let known = self.known.find(hash, is_it).copied();
        let known = known.unwrap_or_else(|| self.learn(language, piece, hash));
        let mut rest = known.terms(&self.text);
        while let Some(&length) = rest.as_bytes().first() {
            let term;
            (term, rest) = rest[1..].split_at(length.into());
            emit(term);
        }
    }

    fn learn(&mut self, language: Language, piece: &str, hash: u64) -> Known {
        let Self { known, hasher, text } = self;
        if known.len() >= MAX_PIECES || text.len() >= MAX_TEXT_BYTES {
            known.clear();
            text.clear();
        }
        let start = text.len();
        text.push_str(piece);
        let emit = &mut |term: &str| {
            text.push(char::from(term.len() as u8));
            text.push_str(term);
        };
        scan(piece, &mut Terms { language, emit });
        let new = Known {
            start: start as u32,
            language,
            piece_bytes: piece.len() as u8,
            terms_bytes: (text.len() - start - piece.len()) as u16,
        };
        known.insert_unique(hash, new, |other| hasher.hash_one(other.piece(text)));
        new
    }
}
