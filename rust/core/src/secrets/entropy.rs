//! Long random runs that no other detector knows.

use super::reading::*;
use super::words::reads_as_words;
use super::{Hit, Span, Thresholds, View};

const DIGEST_LABELS: &str = "md5 sha sha1 sha224 sha256 sha384 sha512 blake2b blake2s blake3 \
    commit rev revision checksum h1";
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

/// The token without a leading `NAME=`, if one of its pieces is random.
fn secret_in(view: &View, token: Span, thresholds: Thresholds) -> Option<Span> {
    let text = &view.text[..];
    let mut piece = token.start..token.start;
    let mut start = token.start;
    if byte_before(text, start) == b'\\' && b"nrt".contains(&text[start]) {
        start += 1;
        piece = start..start;
    }
    while piece.end < token.end {
        let next = run_end(&text[..token.end], piece.end, |byte| !is_alphanumeric(byte));
        if text[piece.end..next].contains(&b'=') {
            start = run_start(text, next, |byte| byte != b'=');
        }
        piece = next..run_end(text, next, is_alphanumeric);
        if is_random(text, &piece, thresholds) {
            let is_harmless = is_uuid(&text[start..token.end])
                || is_labelled_digest(text, start)
                || is_in_address(&view.lower, &token);
            return (!is_harmless).then_some(start..token.end);
        }
    }
    None
}

fn is_random(text: &[u8], piece: &Span, thresholds: Thresholds) -> bool {
    let run = &text[piece.clone()];
    if run.len() < thresholds.entropy_length.max(1) {
        return false;
    }
    let is_commit = (7..=40).contains(&run.len())
        && run.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && byte_before(text, piece.start) != b'=';
    !is_commit && bits_per_character(run) >= thresholds.entropy_bits && !reads_as_words(run)
}

/// The Shannon entropy of ASCII text.
fn bits_per_character(run: &[u8]) -> f64 {
    let mut counts = [0_usize; 128];
    run.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|&&count| count > 0).map(|&n| n as f64 / run.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

fn is_uuid(token: &[u8]) -> bool {
    token.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
        && token.split(|&byte| byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12])
}

/// As in `sha256:...`, `"commit": "..."` and a lock file's `sha512-...`.
fn is_labelled_digest(text: &[u8], start: usize) -> bool {
    let label_end = run_start(text, start, |byte| b":=\"' ".contains(&byte));
    let label = &text[run_start(text, label_end, is_alphanumeric)..label_end];
    let first_piece = &text[start..run_end(text, start, is_alphanumeric)];
    is_one_of(first_piece, DIGEST_LABELS)
        || (is_one_of(label, DIGEST_LABELS)
            && text[label_end..start].iter().any(|byte| b":=".contains(byte)))
}

/// Random ids in URLs, file names and mail addresses are public, but a webhook's path is its key.
fn is_in_address(lower: &[u8], token: &Span) -> bool {
    let window = window_before(lower, token.start, URL_WINDOW);
    let lead = &window[run_start(window, window.len(), |b| !is_space(b) && !b"\"'".contains(&b))..];
    if contains(lead, b"://") || (lead.ends_with(b":") && lower[token.start..].starts_with(b"//")) {
        let url = &lower[token.start - lead.len()..token.end];
        return !contains(url, b"hooks.") && !contains(url, b"/webhook");
    }
    let is_dotted = matches!(lead, [.., last, b'.'] if is_name(*last));
    let has_suffix = matches!(lower[token.end..], [b'.' | b'@', next, ..] if is_alphanumeric(next));
    is_dotted || has_suffix || lead.ends_with(b";base64,")
}
