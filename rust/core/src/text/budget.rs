//! Guesses how many tokens a language model would count.

use memchr::memchr_iter;

/// `0.2 L + 0.85 O + 3.7 U + 0.75 B`, rounded half to even.
///
/// U counts literal `\uXXXX` escapes, B the bytes of non-ASCII characters, L lower-case ASCII
/// letters and whitespace (as Python's `isspace` has it), and O all other ASCII.
pub fn estimate_tokens(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_lower = |byte: &u8| matches!(byte, b'a'..=b'z' | b' ' | b'\t'..=b'\r' | 0x1c..=0x1f);
    let (mut lower, mut escapes) = (count(bytes, is_lower), 0);
    for at in memchr_iter(b'\\', bytes).filter(|at| is_escape(&bytes[at + 1..])) {
        (lower, escapes) = (lower - count(&bytes[at..at + 6], is_lower), escapes + 1);
    }
    let wide = count(bytes, |byte| !byte.is_ascii());
    let other = bytes.len() - lower - wide - 6 * escapes;
    let tokens =
        0.2 * lower as f64 + 0.85 * other as f64 + 3.7 * escapes as f64 + 0.75 * wide as f64;
    tokens.round_ties_even() as usize
}

/// Sums that fit in a byte vectorise well.
fn count(bytes: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    let in_block = |block: &[u8]| block.iter().map(|byte| u8::from(test(byte))).sum::<u8>();
    bytes.chunks(128).map(|block| usize::from(in_block(block))).sum()
}

fn is_escape(after_backslash: &[u8]) -> bool {
    matches!(after_backslash.get(..5), Some([b'u', hex @ ..]) if hex.iter().all(u8::is_ascii_hexdigit))
}
