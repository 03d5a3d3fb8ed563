//! Guesses how many tokens a language model would count.

/// `0.2 L + 0.85 O + 3.7 U + 0.75 B`, rounded half to even.
///
/// U counts literal `\uXXXX` escapes, B the bytes of non-ASCII characters, L lower-case ASCII
/// letters and whitespace (as Python's `isspace` has it), and O all other ASCII.
pub fn estimate_tokens(text: &str) -> usize {
    let (mut lower, mut other, mut escapes, mut wide) = (0usize, 0usize, 0usize, 0usize);
    let mut rest = text.as_bytes();
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'\\' if is_escape(after) => {
                escapes += 1;
                rest = &after[5..];
            }
            b'a'..=b'z' | b' ' | b'\t'..=b'\r' | 0x1c..=0x1f => lower += 1,
            0x80.. => wide += 1,
            _ => other += 1,
        }
    }
    let tokens =
        0.2 * lower as f64 + 0.85 * other as f64 + 3.7 * escapes as f64 + 0.75 * wide as f64;
    tokens.round_ties_even() as usize
}

fn is_escape(after_backslash: &[u8]) -> bool {
    matches!(after_backslash.get(..5), Some([b'u', hex @ ..]) if hex.iter().all(u8::is_ascii_hexdigit))
}
