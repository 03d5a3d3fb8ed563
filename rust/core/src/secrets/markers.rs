//! Requests not to keep a text. The same words as a statement ("I don't remember") pass.

use memchr::{memchr2_iter, memmem};

use super::reading::*;
use super::{Hit, Span, Thresholds, View};

type Rule = fn(&[u8], &Span) -> bool;

/// The word to search for, the phrases that end in it, and when they are a request.
const PHRASES: [(&str, &[(&str, Rule)]); 5] = [
    (
        "record",
        &[
            ("off the record", is_idiom),
            ("off-the-record", is_label),
            ("no-record", is_label),
            ("no record", stands_alone),
            ("don't record", is_command),
            ("dont record", is_command),
            ("do not record", is_command),
        ],
    ),
    ("memory", &[("no-memory", is_label), ("no memory", stands_alone)]),
    (
        "remember",
        &[
            ("don't remember", asks_to_forget),
            ("dont remember", asks_to_forget),
            ("do not remember", asks_to_forget),
        ],
    ),
    (
        "this",
        &[
            ("don't save this", is_command),
            ("dont save this", is_command),
            ("do not save this", is_command),
        ],
    ),
    (
        "immediately",
        &[("forget this immediately", is_command), ("forget that immediately", is_command)],
    ),
];

const MARKUP: [&str; 5] =
    ["<!--no-memory-->", "<!--nomemory-->", "[[no-memory]]", "[[nomemory]]", "[[private]]"];

const ADVERBS: &str = "just really still also simply actually honestly even usually often always \
    probably definitely currently totally certainly sometimes generally";
const SUBJECTS: &str = "i we they you u who which that people children i'll i'd we'll they'll";

pub fn find_prose(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let mut hits = Vec::new();
    for (cue, phrases) in PHRASES {
        let ends = memmem::find_iter(text, cue).map(|at| at + cue.len());
        for end in ends.filter(|&end| !is_alphanumeric(byte_at(text, end))) {
            hits.extend(phrases.iter().find_map(|(phrase, is_request)| {
                let span = phrase_start(text, end, phrase)?..end;
                (!is_in_identifier(text, &span) && is_request(text, &span)).then(|| span.into())
            }));
        }
    }
    hits
}

pub fn find_markup(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let hit_at = |start| {
        let end = MARKUP.iter().find_map(|markup| spaced_end(text, start, markup))?;
        let inside = text[start..end].trim_ascii();
        let words = run_end(inside, 0, |byte| b"<!-[ ".contains(&byte))
            ..run_start(inside, inside.len(), |byte| b"->] ".contains(&byte));
        Some(Hit { span: start..end, split: inside[words].iter().copied().any(is_space) })
    };
    memchr2_iter(b'<', b'[', text).filter_map(hit_at).collect()
}

/// Where the whole words of `phrase` start, if they end at `end`.
fn phrase_start(text: &[u8], end: usize, phrase: &str) -> Option<usize> {
    let mut start = end;
    for word in phrase.rsplit(' ') {
        let word_end = run_start(text, start, is_space);
        start = text[..word_end].strip_suffix(word.as_bytes())?.len();
        if !starts_word(text, start) {
            return None;
        }
    }
    Some(start)
}

/// As in `no record_id`. An underscore with no word behind it is emphasis.
fn is_in_identifier(text: &[u8], phrase: &Span) -> bool {
    byte_at(text, phrase.end) == b'_' && is_alphanumeric(byte_at(text, phrase.end + 1))
}

/// Not "two seconds off the record" or "off the record player".
fn is_idiom(text: &[u8], phrase: &Span) -> bool {
    let (before, after) = (word_before(text, phrase.start), word_after(text, phrase.end));
    !is_one_of(&text[before], "second seconds minutes dust field fields read reads")
        && !is_one_of(&text[after], "player label high low pace books store shelf set")
}

/// Not an option (`--no-record`), a path or a part of a longer name (`no-memory-leak`).
fn is_label(text: &[u8], phrase: &Span) -> bool {
    let joined_before = match text[..phrase.start] {
        [.., b'!', b'-', b'-'] => false,
        [.., b'-', b'-'] => true,
        [.., letter, b'-' | b'/'] => is_alphanumeric(letter),
        _ => false,
    };
    let joined_after = matches!(text[phrase.end..], [b'-' | b'/' | b'.', b'a'..=b'z', ..]);
    !joined_before && !joined_after
}

/// "No memory, please", but not "no memory leak" or "there is no record".
fn stands_alone(text: &[u8], phrase: &Span) -> bool {
    let before = &text[word_before(text, phrase.start)];
    let after = word_after(text, phrase.end);
    let points_here = is_one_of(&text[after.clone()], "of for on")
        && is_one_of(&text[word_after(text, after.end)], "this these");
    (before.is_empty() || is_one_of(before, "please pls keep make leave so but and strictly"))
        && is_label(text, phrase)
        && (after.is_empty() || points_here || is_one_of(&text[after], "please pls here mode"))
}

/// A command has no subject: "don't record this", but not "we don't record metrics".
fn is_command(text: &[u8], phrase: &Span) -> bool {
    let mut before = word_before(text, phrase.start);
    for _ in 0..2 {
        if is_one_of(&text[before.clone()], ADVERBS) {
            before = word_before(text, before.start);
        }
    }
    let subject = &text[before.clone()];
    if subject == b"you" {
        return is_one_of(&text[word_before(text, before.start)], "sure that rather prefer ask");
    }
    let is_plural = matches!(subject, [_, _, .., last, b's'] if !b"isu'".contains(last));
    !is_one_of(subject, SUBJECTS) && (!is_plural || subject == b"thanks")
}

/// People drop the "I" of "I don't remember which port", so what follows counts too.
fn asks_to_forget(text: &[u8], phrase: &Span) -> bool {
    let after = word_after(text, phrase.end);
    let is_lapse = match &text[after.clone()] {
        b"what" => &text[word_after(text, after.end)] != b"i",
        b"anything" | b"everything" => false,
        word => {
            word.ends_with(b"ing")
                || is_one_of(word, "which where when why how who whether if much exactly offhand")
        }
    };
    &text[word_before(text, phrase.start)] == b"please" || (!is_lapse && is_command(text, phrase))
}
