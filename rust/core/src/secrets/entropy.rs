//! Long random runs that no other detector knows.

use super::identifiers::{has_public_form, is_called_public};
use super::reading::*;
use super::shapes::is_uuid;
use super::values::is_elided;
use super::words::is_identifier;
use super::{Hit, Span, Thresholds, View};

/// How far back the start of a URL is looked for.
const URL_WINDOW: usize = 256;

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut hits = Vec::new();
    let mut read = 0;
    for number in &view.numbers {
        if number.start >= read {
            let token =
                run_start(text, number.start, is_token)..run_end(text, number.end, is_token);
            read = token.end;
            if token.len() >= thresholds.entropy_length {
                hits.extend(secret_in(view, token, thresholds).map(Hit::from));
            }
        }
    }
    hits
}

fn is_token(byte: u8) -> bool {
    is_name(byte) || matches!(byte, b'+' | b'/' | b'=')
}

/// The token without a leading `NAME=`, if it is random.
fn secret_in(view: &View, mut token: Span, thresholds: Thresholds) -> Option<Span> {
    let text = &view.text[..];
    if byte_before(text, token.start) == b'\\' && b"nrt".contains(&text[token.start]) {
        token.start += 1;
    }
    let mut start = token.start;
    for field in text[token.clone()].split(|&byte| byte == b'=') {
        let is_assigned = start > token.start;
        let mut pieces = field.split(|&byte| !is_alphanumeric(byte));
        let is_key = |piece: &[u8]| !is_short_hex(piece) || (is_assigned && piece == field);
        if pieces.any(|piece| is_key(piece) && is_random(piece, thresholds))
            || (is_base64(field) && is_random(field, thresholds))
        {
            let is_harmless = is_uuid(field)
                || is_elided(field)
                || has_public_form(text, start..start + field.len())
                || is_called_public(text, start..token.end)
                || is_in_address(&view.lower, &token);
            return (!is_harmless).then_some(start..token.end);
        }
        start += field.len() + 1;
    }
    None
}

/// The few symbols of base64 can cut a key into pieces that are each too short to score.
fn is_base64(field: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| field.iter().filter(|byte| class(byte)).count();
    field.len() >= 32
        && count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 5 >= field.len()
        && count(u8::is_ascii_punctuation) * 10 <= field.len()
}

fn is_random(run: &[u8], thresholds: Thresholds) -> bool {
    let is_number = |digits: &[u8]| {
        digits.len() <= 40
            && digits.iter().all(|&byte| byte.is_ascii_hexdigit() || b"iu".contains(&byte))
    };
    run.len() >= thresholds.entropy_length.max(1)
        && !run.strip_prefix(b"0x").is_some_and(is_number)
        && bits_per_character(run) >= thresholds.entropy_bits
        && !is_alphabet(run)
        && !is_identifier(run)
}

/// As a git commit is written.
fn is_short_hex(run: &[u8]) -> bool {
    (7..=40).contains(&run.len())
        && run.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Characters in order, as in `0123456789abcdefABCDEF`, have high entropy and no surprise.
fn is_alphabet(run: &[u8]) -> bool {
    run.windows(2).filter(|pair| pair[0] + 1 == pair[1]).count() * 4 >= run.len() * 3
}

/// The Shannon entropy of ASCII text.
fn bits_per_character(run: &[u8]) -> f64 {
    let mut counts = [0_usize; 128];
    run.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|&&count| count > 0).map(|&n| n as f64 / run.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

/// Random text in URLs, file names and mail headers is public, but a webhook's path is its key.
fn is_in_address(lower: &[u8], token: &Span) -> bool {
    let window = window_before(lower, token.start, URL_WINDOW);
    let lead = &window[run_start(window, window.len(), |b| !is_space(b) && !b"\"'".contains(&b))..];
    if contains(lead, b"://") || (lead.ends_with(b":") && lower[token.start..].starts_with(b"//")) {
        let url = &lower[token.start - lead.len()..token.end];
        return !contains(url, b"hooks.") && !contains(url, b"/webhook");
    }
    let is_dotted = matches!(lead, [.., last, b'.'] if is_name(*last));
    let is_path = is_dotted && lower[token.clone()].contains(&b'/');
    let has_suffix = matches!(lower[token.end..], [b'.' | b'@', next, ..] if is_alphanumeric(next));
    let is_encoded_header = lead.ends_with(b"?b?") || lead.ends_with(b"?q?");
    is_path || has_suffix || is_encoded_header || lead.ends_with(b";base64,")
}
