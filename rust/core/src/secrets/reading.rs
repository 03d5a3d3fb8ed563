//! Small steps through bytes, shared by the detectors.

use super::Span;

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r' | 0x1C..=0x1F)
}

/// Whitespace within a line.
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

/// A character of a name such as `X-Api-Key`, or of URL-safe base64.
pub fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// The byte at `at`. Past the end, the text reads as line breaks.
pub fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(b'\n')
}

/// The byte before `at`. Before the start, the text reads as line breaks.
pub fn byte_before(text: &[u8], at: usize) -> u8 {
    byte_at(text, at.wrapping_sub(1))
}

/// At most `length` bytes that end at `at`.
pub fn window_before(text: &[u8], at: usize, length: usize) -> &[u8] {
    &text[at.saturating_sub(length)..at]
}

/// The end of the run of `wanted` bytes that starts at `from`.
pub fn run_end(text: &[u8], from: usize, wanted: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| wanted(byte)).count()
}

/// The start of the run of `wanted` bytes that ends at `to`.
pub fn run_start(text: &[u8], to: usize, wanted: impl Fn(u8) -> bool) -> usize {
    to - text[..to].iter().rev().take_while(|&&byte| wanted(byte)).count()
}

/// The offsets of bytes that are rare in prose. The test of a whole block is vectorised.
pub fn positions(text: &[u8], wanted: impl Fn(u8) -> bool + Copy) -> impl Iterator<Item = usize> {
    const BLOCK: usize = 64;
    text.chunks(BLOCK)
        .enumerate()
        .filter(move |(_, block)| block.iter().fold(0, |any, &b| any | u8::from(wanted(b))) != 0)
        .flat_map(move |(index, block)| {
            (index * BLOCK..index * BLOCK + block.len()).filter(move |&at| wanted(text[at]))
        })
}

/// Whether a word starts at `at`. An escape such as `\n` or `%20` parts words too.
pub fn starts_word(text: &[u8], at: usize) -> bool {
    !is_alphanumeric(byte_before(text, at))
        || matches!(text[..at], [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'9', _])
}

/// The end of `literal` if it starts at `from`, with any whitespace before and inside it.
pub fn spaced_end(text: &[u8], from: usize, literal: &str) -> Option<usize> {
    literal.bytes().try_fold(from, |at, wanted| {
        let at = run_end(text, at, is_space);
        (byte_at(text, at) == wanted).then_some(at + 1)
    })
}

/// The start of `literal` if it ends at `to`, with any whitespace inside and after it.
pub fn spaced_start(text: &[u8], to: usize, literal: &str) -> Option<usize> {
    literal.bytes().try_rfold(to, |at, wanted| {
        let at = run_start(text, at, is_space);
        (byte_before(text, at) == wanted).then(|| at - 1)
    })
}

/// The word that only blanks part from `at`. It is empty at the start of a clause.
pub fn word_before(text: &[u8], at: usize) -> Span {
    let end = run_start(text, at, is_blank);
    let start = run_start(text, end, |byte| is_alphanumeric(byte) || byte == b'\'');
    run_end(&text[..end], start, |byte| byte == b'\'')..end
}

/// The word that only blanks part from `at`. It is empty at the end of a clause.
pub fn word_after(text: &[u8], at: usize) -> Span {
    let start = run_end(text, at, is_blank);
    start..run_end(text, start, is_alphanumeric)
}

/// Whether `word` is in a list parted by spaces, in any case.
pub fn is_one_of(word: &[u8], list: &str) -> bool {
    let (list, Some(first)) = (list.as_bytes(), word.first()) else { return false };
    // Lists are in lower case. Looking for the first letter passes most of a long one.
    memchr::memchr_iter(first.to_ascii_lowercase(), list).any(|at| {
        let end = at + word.len();
        (at == 0 || list[at - 1] == b' ')
            && list.get(end).is_none_or(|&next| next == b' ')
            && list.get(at..end).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
    }) && !word.contains(&b' ')
}

/// A list for [`is_one_of`] that is long or often asked. It turns most words away at once.
pub struct WordList {
    pub list: &'static str,
    filter: [u64; 32],
}

impl WordList {
    pub const fn new(list: &'static str) -> Self {
        let (mut filter, mut rest) = ([0; 32], list.as_bytes());
        while !rest.is_empty() {
            let mut length = 0;
            while length < rest.len() && rest[length] != b' ' {
                length += 1;
            }
            let bit = Self::slot(rest.split_at(length).0);
            filter[bit / 64] |= 1 << (bit % 64);
            rest = rest.split_at(if length < rest.len() { length + 1 } else { length }).1;
        }
        Self { list, filter }
    }

    pub fn has(&self, word: &[u8]) -> bool {
        let bit = Self::slot(word);
        self.filter[bit / 64] >> (bit % 64) & 1 == 1 && is_one_of(word, self.list)
    }

    const fn slot(word: &[u8]) -> usize {
        let [first, .., last] = word else { return word.len() };
        let bytes = [*first | 0x20, word[word.len() / 2] | 0x20, *last | 0x20, word.len() as u8];
        (u32::from_le_bytes(bytes).wrapping_mul(0x9E37_79B1) >> 21) as usize
    }
}

/// The entries of a list parted by spaces.
pub fn entries(list: &str) -> impl Iterator<Item = &[u8]> {
    list.as_bytes().split(|&byte| byte == b' ')
}

pub fn contains(text: &[u8], literal: &[u8]) -> bool {
    memchr::memmem::find(text, literal).is_some()
}

pub fn characters(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

/// Decodes UTF-8 in which lone surrogates are allowed.
pub fn code_points(text: &[u8]) -> impl Iterator<Item = u32> {
    text.chunk_by(|_, next| next & 0xC0 == 0x80).map(|bytes| {
        let first = bytes[0] & (0x7F >> bytes[0].leading_ones().min(7));
        bytes[1..].iter().fold(u32::from(first), |code, byte| code << 6 | u32::from(byte & 0x3F))
    })
}
