//! Finds secrets in text, in linear time.
//!
//! Each detector jumps to a cheap cue, such as a digit or an `=`, and reads outwards from it.
//! Nothing is compiled, so the first scan costs as little as any other. To stay linear, a detector
//! either reads a bounded window or never returns to what it has read.
//!
//! Text is UTF-8, in which lone surrogates are allowed.

mod assignment;
mod command;
mod entropy;
mod markers;
mod names;
mod numbers;
mod pem;
mod prose;
mod reading;
mod redaction;
mod tokens;
mod url;
mod values;
mod view;
mod words;

use std::ops::Range;

pub use redaction::{Redaction, redact};
use view::View;

/// A range of byte offsets.
pub type Span = Range<usize>;

/// The limits that a user can tune.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// The shortest run whose entropy is scored.
    pub entropy_length: usize,
    /// The bits per character from which a run counts as random.
    pub entropy_bits: f64,
    /// The shortest value that a name such as `password` makes a secret.
    pub value_length: usize,
}

/// What the first detector to match found.
pub struct Verdict {
    /// The kind of secret.
    pub reason: &'static str,
    /// The rule that matched.
    pub detector: String,
    /// Its matches, in order and apart.
    pub spans: Vec<Span>,
}

struct Hit {
    span: Span,
    /// It matched only because whitespace was ignored.
    split: bool,
}

impl From<Span> for Hit {
    fn from(span: Span) -> Self {
        Self { span, split: false }
    }
}

struct Detector {
    reason: &'static str,
    name: &'static str,
    find: fn(&View, Thresholds) -> Vec<Hit>,
}

const fn detector(
    reason: &'static str,
    name: &'static str,
    find: fn(&View, Thresholds) -> Vec<Hit>,
) -> Detector {
    Detector { reason, name, find }
}

/// In order of precedence.
static DETECTORS: [Detector; 12] = [
    detector("off_the_record", "marker_prose", markers::find_prose),
    detector("off_the_record", "marker_markup", markers::find_markup),
    detector("private_key_block", "pem_header", pem::find),
    detector("credential_prefix", "vendor_token", tokens::find_vendor_tokens),
    detector("jwt", "jwt_triplet", tokens::find_jwts),
    detector("government_id", "us_ssn", numbers::find_ssns),
    detector("credential_assignment", "assignment", assignment::find),
    detector("url_userinfo", "url_userinfo", url::find),
    detector("payment_card", "luhn", numbers::find_cards),
    detector("high_entropy", "shannon", entropy::find),
    detector("credential_assignment", "command_line", command::find),
    detector("credential_assignment", "prose", prose::find),
];

impl Detector {
    /// Identifiers are often random or numeric by design.
    fn applies_to_keys(&self) -> bool {
        !matches!(self.reason, "payment_card" | "high_entropy")
    }

    /// The matches in all views, as offsets into the original text.
    fn hits(&self, views: &[View], thresholds: Thresholds) -> Vec<Hit> {
        let mut hits = Vec::new();
        for view in views {
            let found = (self.find)(view, thresholds).into_iter();
            hits.extend(found.map(|hit| Hit { span: view.original(hit.span), ..hit }));
        }
        hits
    }
}

/// The verdict of the first detector that matches.
pub fn scan(text: &[u8], thresholds: Thresholds, is_key: bool) -> Option<Verdict> {
    let views = View::all(text);
    DETECTORS.iter().filter(|detector| !is_key || detector.applies_to_keys()).find_map(|detector| {
        let hits = detector.hits(&views, thresholds);
        if hits.is_empty() {
            return None;
        }
        let suffix = if hits.iter().all(|hit| hit.split) { "_dewhitespaced" } else { "" };
        let spans = merged(hits.into_iter().map(|hit| (hit.span, 0)).collect());
        Some(Verdict {
            reason: detector.reason,
            detector: format!("{}{suffix}", detector.name),
            spans: spans.into_iter().map(|(span, _)| span).collect(),
        })
    })
}

/// Sorts ranked spans and joins those that overlap. A joined span takes the lowest rank.
fn merged(mut spans: Vec<(Span, usize)>) -> Vec<(Span, usize)> {
    spans.sort_by_key(|(span, _)| span.start);
    spans.dedup_by(|(span, rank), (kept, kept_rank)| {
        let overlaps = span.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(span.end);
            *kept_rank = (*kept_rank).min(*rank);
        }
        overlaps
    });
    spans
}

/// Turns the spans of a verdict into character offsets.
pub fn in_characters(text: &[u8], spans: &[Span]) -> Vec<(usize, usize)> {
    let (mut byte, mut character) = (0, 0);
    let mut advance = |to: usize| {
        character += reading::characters(&text[byte..to]);
        byte = to;
        character
    };
    spans.iter().map(|span| (advance(span.start), advance(span.end))).collect()
}
