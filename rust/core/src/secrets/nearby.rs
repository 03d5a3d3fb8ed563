//! Words so like a chosen password that talk of one anywhere near them is enough.

use memchr::memmem;

use super::identifiers::is_called_public;
use super::labels::{Label, label_of};
use super::reading::*;
use super::shapes::{is_mixed, is_unmistakable};
use super::values::Value;
use super::words::reads_as_words;
use super::{Hit, Span, Thresholds, View};

/// How far from the talk the word may be, in bytes.
const REACH: usize = 96;
/// Cues that mostly mean something else.
const VAGUE: WordList = WordList::new(
    "passwords community admin root administrator strong secure opens unlock unlocks into ssh",
);
/// What follows these is a name, and not the password.
const NAMERS: WordList = WordList::new(
    "user username login account email id name ssid network wifi host server database db error code \
     version ticket order model router for on in at of by as called named about from the a an my \
     our your into me or than vs bought usuario benutzer utente utilisateur",
);
/// Talk of logging in points at a word with no symbol only after one of these.
const GIVERS: &str = "pass use using with and try tried / con mit avec com";

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let (mut found, mut read) = (Vec::new(), [0; 2]);
    for cue in view.cues.iter().filter(|cue| cue.may_name && !VAGUE.has(cue.word)) {
        let label = *cue.label.get_or_init(|| label_of(&view.lower, cue));
        let is_changed = cue.word == b"password"
            && is_one_of(&text[word_after(text, cue.span.end)], "reset change");
        let label = if is_changed { Some(Label::Password) } else { label };
        let is_in_prose = is_space(byte_before(text, cue.span.start))
            && b" \n,.?!:-".contains(&byte_at(text, cue.span.end));
        if is_in_prose && matches!(label, Some(Label::Password | Label::Login)) {
            let is_named = label == Some(Label::Password) && cue.word != b"pass";
            let read = &mut read[usize::from(is_named)];
            let near = (*read).max(cue.span.start.saturating_sub(REACH))
                ..text.len().min(cue.span.end + REACH);
            *read = near.end;
            found.extend(near.filter_map(|at| chosen_at(text, at, is_named)));
        }
    }
    // "admin / Quarry!12" needs no talk.
    let pairs = memmem::find_iter(text, " / ").filter_map(|at| chosen_at(text, at + 3, false));
    found.extend(pairs.filter(|span| has_symbol(&text[span.clone()])));
    found.retain(|span| Value::at(text, span.clone()).is_filled(thresholds.value_length));
    found.into_iter().map(Hit::from).collect()
}

fn chosen_at(text: &[u8], at: usize, is_named: bool) -> Option<Span> {
    if !is_space(byte_before(text, at)) || !is_alphanumeric(byte_at(text, at)) {
        return None;
    }
    let rest = &text[at..text.len().min(at + REACH)];
    let length = run_end(rest, 0, |byte| !is_space(byte));
    let word = rest[..length].strip_suffix(b"**").unwrap_or(&rest[..length]);
    let word = &word[..run_start(word, word.len(), |byte| b".,?):`".contains(&byte))];
    if !word.iter().any(u8::is_ascii_digit) || rest[..length].ends_with(b":") {
        return None;
    }
    let lead = window_before(text, at, REACH).trim_ascii_end();
    let previous = &lead[run_start(lead, lead.len(), |byte| !is_space(byte))..];
    let subject = &lead[word_before(lead, lead.len() - previous.len())];
    let namer = if previous == b"is" { subject } else { previous };
    let is_name = NAMERS.has(namer.strip_suffix(b":").unwrap_or(namer))
        && (!has_symbol(word) || word.contains(&b'@'));
    let is_pointed_at = is_named || has_symbol(word) || is_one_of(previous, GIVERS);
    let is_given = is_named && previous.ends_with(b":") && could_be_any(word);
    let span = at..at + word.len();
    ((is_given || is_chosen(word))
        && is_pointed_at
        && !is_name
        && !is_called_public(text, span.clone()))
    .then_some(span)
}

fn has_symbol(word: &[u8]) -> bool {
    word.iter().any(|byte| b"!@#$%^&*".contains(byte))
}

fn could_be_any(word: &[u8]) -> bool {
    (10..=32).contains(&word.len()) && is_mixed(word) && !word.iter().any(|b| b"=:/_-(".contains(b))
}

/// `Gandalf1954!`, and also `Attic.Box.2021`, `Gr4nite-Otter` and `dashb0ards4days`.
fn is_chosen(word: &[u8]) -> bool {
    // `acme/api#412` and `react@18` name an issue and a release.
    let is_reference = word[0].is_ascii_lowercase()
        && word[..run_start(word, word.len(), |byte| byte.is_ascii_digit())]
            .last()
            .is_some_and(|mark| b"#@".contains(mark));
    if is_reference || word.iter().any(|byte| b"\"'`<>()[]{}".contains(byte)) {
        return false;
    }
    let links = || word.split(|byte| b".-_".contains(byte));
    let is_linked = links().all(|link| link.len() > 2 && !link[0].is_ascii_lowercase())
        && is_unmistakable(&links().collect::<Vec<_>>().concat());
    is_unmistakable(word) || is_linked || is_respelled(word)
}

/// Small letters that make words once their digits are read as vowels.
fn is_respelled(word: &[u8]) -> bool {
    let vowel = |byte| b"o..ea".get(usize::from(byte - b'0')).filter(|&&vowel| vowel != b'.');
    let letters: Option<Vec<u8>> = word
        .iter()
        .map(|&byte| if byte.is_ascii_digit() { vowel(byte).copied() } else { Some(byte) })
        .collect();
    word.len() >= 10
        && word.iter().filter(|byte| byte.is_ascii_digit()).count() >= 2
        && is_mixed(word)
        && letters.is_some_and(|all| all.iter().all(u8::is_ascii_lowercase) && reads_as_words(&all))
}
