//! Private keys in the PEM, OpenPGP and PuTTY formats.

use memchr::memchr_iter;

use super::reading::*;
use super::words::reads_as_words;
use super::{Hit, Thresholds, View};

const DASHES: &str = "-----";
const PUTTY: &str = "putty-user-key-file";
/// The most characters in a label such as `ENCRYPTED PRIVATE KEY`, or in a header's name.
const MAX_LABEL: usize = 64;
const HEADERS: &str = "proc-type dek-info version comment encryption public-lines private-lines \
    private-mac key-derivation argon2-memory argon2-passes argon2-parallelism argon2-salt";

pub fn find(view: &View, _: Thresholds) -> Vec<Hit> {
    let mut hits: Vec<Hit> = Vec::new();
    for dash in memchr_iter(b'-', &view.lower) {
        if hits.last().is_none_or(|hit| dash >= hit.span.end) {
            hits.extend(armoured(view, dash).or_else(|| putty(view, dash)));
        }
    }
    hits
}

fn armoured(view: &View, start: usize) -> Option<Hit> {
    let text = &view.lower[..];
    let body = boundary_end(text, start, "-----begin")?;
    let header = &text[start..body];
    let whole = header.starts_with(b"-----begin")
        && contains(header, b"private key")
        && header.ends_with(DASHES.as_bytes());
    let end = memchr_iter(b'-', &text[body..])
        .find(|dash| spaced_end(text, body + dash, DASHES).is_some())
        .and_then(|dash| boundary_end(text, body + dash, "-----end"))
        .unwrap_or_else(|| body_end(view, body));
    // Code that looks for the line has it alone in a string.
    let is_literal = matches!(text[body..], [b'"' | b'\'', b')', ..]);
    (!is_literal || end > body).then_some(Hit { span: start..end, split: !whole })
}

/// The end of a BEGIN or END line, if it is a private key's.
fn boundary_end(text: &[u8], start: usize, opening: &str) -> Option<usize> {
    let mut at = spaced_end(text, start, opening)?;
    for _ in 0..MAX_LABEL {
        if let Some(end) = spaced_end(text, at, "privatekey") {
            return spaced_end(text, spaced_end(text, end, "block").unwrap_or(end), DASHES);
        }
        at = run_end(text, at, is_space);
        if !is_alphanumeric(byte_at(text, at)) {
            break;
        }
        at += 1;
    }
    None
}

fn putty(view: &View, dash: usize) -> Option<Hit> {
    let text = &view.lower[..];
    let start = spaced_start(text, dash, "putty")?;
    let mut end = spaced_end(text, start, PUTTY)?;
    let split = end - start > PUTTY.len();
    if let [b'-', b'0'..=b'9', b':', ..] = text[end..] {
        end = run_end(text, run_end(text, end + 3, is_blank), is_name);
    }
    Some(Hit { span: start..body_end(view, end), split })
}

/// The end of the header lines and base64 of a key that has no END line.
fn body_end(view: &View, mut end: usize) -> usize {
    let text = &view.text[..];
    loop {
        let start = next_line(text, end);
        let name_end = run_end(&text[..text.len().min(start + MAX_LABEL)], start, is_name);
        if byte_at(text, name_end) == b':' && is_one_of(&text[start..name_end], HEADERS) {
            end = run_end(text, name_end, |byte| !b"\r\n\\".contains(&byte));
            continue;
        }
        let line_end = run_end(text, start, |byte| is_alphanumeric(byte) || b"+/=".contains(&byte));
        let line = &text[start..line_end];
        if line.len() < 4 || (line.len() < 32 && !line.ends_with(b"=") && reads_as_words(line)) {
            return end;
        }
        end = line_end;
    }
}

/// Skips what parts the lines of a key in a file, a quoted mail or a string literal.
fn next_line(text: &[u8], mut at: usize) -> usize {
    loop {
        at = run_end(text, at, |byte| is_space(byte) || b">\"'".contains(&byte));
        match text[at..] {
            [b'\\', b'n' | b'r', ..] | [b'+', b' ' | b'\n', ..] => at += 2,
            _ => return at,
        }
    }
}
