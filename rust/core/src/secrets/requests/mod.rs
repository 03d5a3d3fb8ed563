//! A person's request not to keep what they are saying.
//!
//! "Don't save this" is one. The same words about something else ("don't save this file as CSV"),
//! as a statement ("I don't remember") or from somebody else ("she said don't save this") are not.

mod gates;
mod grammar;
mod model;
mod passage;

use std::sync::LazyLock;

use grammar::Grammar;
pub use model::Features;
use passage::Passage;

use super::cues::Cue;
use super::{Hit, Thresholds, View, markers};

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    Grammar::parse(&[
        include_str!("english.grammar"),
        include_str!("other_languages.grammar"),
        include_str!("requests.grammar"),
    ])
});

pub fn prepare() {
    LazyLock::force(&GRAMMAR);
    LazyLock::force(&gates::ROLES);
}

pub fn cue_words() -> impl Iterator<Item = &'static [u8]> {
    gates::cue_words().chain(model::cue_words())
}

pub fn find(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let (mut hits, mut read) = (Vec::new(), 0);
    for cue in asking(view) {
        hits.extend(markers::label_ending_at(text, cue.span.end).map(Hit::from));
        if cue.span.start >= read && gates::is_promising(text, cue) {
            hits.extend(
                Passage::around(text, cue.span.start).requests(text, &GRAMMAR).map(Hit::from),
            );
            read = cue.span.end + gates::NEAR / 2;
        }
    }
    if hits.is_empty() {
        hits.extend(asking(view).filter_map(|cue| model::request(text, cue)).map(Hit::from));
    }
    hits
}

/// What the model sees of each clause that it would score.
pub fn request_features(text: &[u8]) -> Vec<Features> {
    let view = &View::all(text)[0];
    asking(view).filter_map(|cue| Some(model::read(&view.lower, cue)?.1)).collect()
}

fn asking(view: &View) -> impl Iterator<Item = &Cue> {
    view.cues.iter().filter(|cue| cue.may_ask)
}
