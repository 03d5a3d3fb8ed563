//! Cuts a long text into overlapping windows of words.

use std::ops::Range;

/// The default number of words in a chunk.
pub const WINDOW: usize = 64;
/// The default number of words that a chunk shares with the one before.
pub const OVERLAP: usize = 8;
/// The most characters in a chunk, however few its words.
pub const MAX_CHUNK_CHARS: usize = 2000;

/// The characters shared across a cut made for length. Any term fits in them.
const CUT_OVERLAP_CHARS: usize = 100;

/// The byte ranges of the chunks of `text`. Starts and ends both increase.
///
/// A chunk holds `window` words and starts `overlap` words before the last one ended. A window of
/// 0 counts as 1, and an overlap of the whole window as one word less.
pub fn chunk_spans(text: &str, window: usize, overlap: usize) -> Vec<Range<usize>> {
    let window = window.max(1);
    let stride = window.saturating_sub(overlap).max(1);
    let text = text.trim_end();
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    while start < text.len() {
        start = text.len() - text[start..].trim_start().len();
        let (length, advance) = first_chunk(&text[start..], window, stride);
        let end = start + length;
        if spans.last().is_none_or(|last| last.end < end) {
            spans.push(start..end);
        }
        start = if end == text.len() { end } else { start + advance };
    }
    spans
}

/// The length of the chunk at the start of `text`, and how far on the next one starts.
fn first_chunk(text: &str, window: usize, stride: usize) -> (usize, usize) {
    // Most texts are one chunk, which a count of the bytes that could be spaces shows at once.
    let spaces = || text.bytes().map(|byte| u16::from(byte.cast_signed() <= 0x20)).sum::<u16>();
    if text.len() <= MAX_CHUNK_CHARS && usize::from(spaces()) < window {
        return (text.len(), text.len());
    }
    let (mut words, mut word_end, mut stride_end) = (0, 0, 0);
    let mut in_word = true;
    for (count, (at, c)) in text.char_indices().enumerate() {
        let is_space = c.is_whitespace();
        if in_word && is_space {
            (words, word_end) = (words + 1, at);
            if words == stride {
                stride_end = at;
            }
            if words == window {
                return (at, stride_end);
            }
        }
        if count == MAX_CHUNK_CHARS {
            // Split a word only if stopping before it would waste half of the chunk.
            let splits_a_word = in_word && !is_space && word_end < at / 2;
            let end = if splits_a_word { at } else { word_end };
            return (end, restart(&text[..end], splits_a_word));
        }
        in_word = !is_space;
    }
    (text.len(), text.len())
}

/// Where the next chunk starts after a cut for length: a little before it, between words if it can.
fn restart(chunk: &str, splits_a_word: bool) -> usize {
    let back = chunk.char_indices().rev().nth(CUT_OVERLAP_CHARS - 1).map_or(0, |(at, _)| at);
    match chunk[back..].find(char::is_whitespace) {
        Some(space) => back + space,
        None if splits_a_word => back,
        None => chunk.len(),
    }
}
