//! Words joined by punctuation or by case: paths, identifiers, versions and dates.
//!
//! Each level of a compound is a term, and so is each part. `auth/session_store.py` gives
//! `authsessionstorepy`, `auth`, `sessionstorepy`, `sessionstore`, `session`, `store` and `py`
//! before stemming. Joints are dropped, so that `get_user` is `getUser` and `e-mail` is `email`.

use super::words::{MAX_TERM_BYTES, Terms};

/// The joints of a compound, loosest first.
const LEVELS: [&[u8]; 4] = [b"/\\@", b":", b".", b"_-"];

/// Adds the terms of a compound, which has no joint at either end and no two in a row.
pub fn add(compound: &str, terms: &mut Terms) {
    if compound.bytes().all(|byte| byte.is_ascii_lowercase()) {
        terms.word(compound);
    } else {
        add_level(compound, &LEVELS, terms);
    }
}

fn add_level(text: &str, levels: &[&[u8]], terms: &mut Terms) {
    let Some((joints, tighter)) = levels.split_first() else {
        return add_camel_case(text, terms);
    };
    let bytes = text.as_bytes();
    let is_decimal_point = |at: usize| bytes[at] == b'.' && between_digits(bytes, at);
    let cuts = (0..bytes.len()).filter(|&at| joints.contains(&bytes[at]) && !is_decimal_point(at));
    let mut cuts = cuts.peekable();
    if cuts.peek().is_some() {
        add_whole(text, terms);
        if is_initialism(text) {
            return;
        }
    }
    let mut start = 0;
    for end in cuts.chain([text.len()]) {
        add_level(&text[start..end], tighter, terms);
        start = end + 1;
    }
}

/// Joints between digits stay, so that 3.11 is not 311. A comma only groups thousands.
fn add_whole(text: &str, terms: &mut Terms) {
    if text.len() > 2 * MAX_TERM_BYTES {
        return;
    }
    let is_kept = |&(at, c): &(usize, char)| match c {
        '/' | '\\' | '@' | ':' | '.' | '-' => between_digits(text.as_bytes(), at),
        _ => c != '_' && c != ',',
    };
    let whole: String = text.char_indices().filter(is_kept).map(|(_, c)| c).collect();
    if whole.len() <= MAX_TERM_BYTES {
        terms.word(&whole);
    }
}

pub fn between_digits(bytes: &[u8], at: usize) -> bool {
    at > 0 && bytes[at - 1].is_ascii_digit() && bytes.get(at + 1).is_some_and(u8::is_ascii_digit)
}

/// Single letters with dots between them, such as "U.S" or "e.g".
pub fn is_initialism(text: &str) -> bool {
    let is_letter = |part: &str| part.len() == 1 && part.as_bytes()[0].is_ascii_alphabetic();
    text.len() <= MAX_TERM_BYTES && text.contains('.') && text.split('.').all(is_letter)
}

fn add_camel_case(text: &str, terms: &mut Terms) {
    let mut humps = humps(text).peekable();
    if humps.peek().is_some() {
        add_whole(text, terms);
    }
    let mut start = 0;
    for end in humps.chain([text.len()]) {
        add_part(&text[start..end], terms);
        start = end;
    }
}

/// Where a capital starts a new word: parse|HTTP|Response, but not inside "URLs" or "5GB".
fn humps(text: &str) -> impl Iterator<Item = usize> {
    text.char_indices().zip(text.chars().skip(1)).filter_map(|((at, before), capital)| {
        let at = at + before.len_utf8();
        let mut after = text[at + capital.len_utf8()..].chars().map(|c| (c, c.is_lowercase()));
        let mut starts_a_word = || match after.next() {
            Some(('s', _)) => after.next().is_some_and(|(_, is_lower)| is_lower),
            next => next.is_some_and(|(_, is_lower)| is_lower),
        };
        (capital.is_uppercase() && (before.is_lowercase() || starts_a_word())).then_some(at)
    })
}

fn add_part(part: &str, terms: &mut Terms) {
    let is_acronym = |text: &&str| text.len() > 1 && text.bytes().all(|b| b.is_ascii_uppercase());
    if part.bytes().any(|byte| byte.is_ascii_digit()) {
        add_numbered(&part.replace(',', ""), terms);
    } else {
        // No stemmer takes "GPUs" for a plural.
        terms.word(part.strip_suffix('s').filter(is_acronym).unwrap_or(part));
    }
}

/// "python3.11" and "8GB" are also a word and a number. "S3" and hashes stay in one piece.
fn add_numbered(part: &str, terms: &mut Terms) {
    terms.word(part);
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let number = part.trim_matches(|c| !in_number(c));
    if !number.chars().all(in_number) {
        return;
    }
    let (name, unit) = (part.strip_suffix(number), part.strip_prefix(number));
    let word = match (name, unit) {
        (Some(""), _) => None,
        (Some(name), _) if name.len() > 2 || number.contains('.') => Some(name),
        (_, Some(unit)) => Some(unit),
        _ => return,
    };
    if let Some(word) = word {
        terms.literal(number);
        if word.len() > 1 && !["st", "nd", "rd", "th"].contains(&word) {
            terms.word(word);
        }
    }
    // Version 3.11.2 is also 3.11.
    if let Some((second_dot, _)) = number.match_indices('.').nth(1) {
        terms.literal(&number[..second_dot]);
    }
}
