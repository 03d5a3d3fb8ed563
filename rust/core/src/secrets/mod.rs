//! Finds secrets in text, in linear time.
//!
//! Each detector jumps to a cheap cue, such as a digit or an `=`, and reads outwards from it.
//! To stay linear, a detector either reads a bounded window or never returns to what it has read.
//!
//! Text is UTF-8, in which lone surrogates are allowed.

mod answers;
mod assignment;
mod calls;
mod command;
mod cues;
mod echoes;
mod entropy;
mod identifiers;
mod labels;
mod logins;
mod markers;
mod names;
mod nearby;
mod numbers;
mod pem;
mod private;
mod prose;
mod reading;
mod redaction;
mod requests;
mod scripts;
mod settings;
mod shapes;
mod tables;
mod tokens;
mod url;
mod values;
mod view;
mod words;

use std::ops::Range;
use std::sync::LazyLock;

pub use answers::asks_for_secret;
pub use echoes::{Fingerprint, find_echoes, fingerprint};
pub(crate) use reading::is_one_of;
pub use redaction::{Redaction, redact, redact_answer};
pub use requests::{Features, request_features};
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

/// What to look for.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The limits to apply.
    pub thresholds: Thresholds,
    /// The text is an identifier, and those are often random or numeric by design.
    pub is_key: bool,
    /// The text is a person's own message, so it can ask not to be recorded.
    pub requests: bool,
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

const REQUEST: &str = "off_the_record";
const PRIVATE: &str = "private";

/// In order of precedence.
const DETECTORS: [Detector; 22] = [
    detector(REQUEST, "marker_prose", requests::find),
    detector(REQUEST, "marker_markup", markers::find_markup),
    detector(REQUEST, "marker_prose", scripts::find_requests),
    detector(PRIVATE, "private_tag", private::find),
    detector("private_key_block", "pem_header", pem::find),
    detector("credential_prefix", "vendor_token", tokens::find_vendor_tokens),
    detector("jwt", "jwt_triplet", tokens::find_jwts),
    detector("government_id", "us_ssn", numbers::find_ssns),
    detector("credential_assignment", "assignment", assignment::find),
    detector("url_userinfo", "url_userinfo", url::find),
    detector("payment_card", "luhn", numbers::find_cards),
    detector("high_entropy", "shannon", entropy::find),
    detector("credential_assignment", "command_line", command::find),
    detector("credential_assignment", "prose", settings::find),
    detector("credential_assignment", "prose", prose::find_credentials),
    detector("credential_assignment", "prose", scripts::find_secrets),
    detector("credential_assignment", "call", calls::find),
    detector("credential_assignment", "login", logins::find),
    detector("credential_assignment", "table", tables::find),
    detector("credential_assignment", "prose", nearby::find),
    detector("government_id", "named_id", prose::find_ids),
    detector("payment_card", "named_card", prose::find_cards),
];

impl Detector {
    fn applies(&self, options: Options) -> bool {
        match self.reason {
            "payment_card" | "high_entropy" => !options.is_key,
            REQUEST => options.requests,
            _ => true,
        }
    }

    fn label(&self, is_split: bool) -> String {
        format!("{}{}", self.name, if is_split { "_dewhitespaced" } else { "" })
    }

    /// The matches in all views, as offsets into the original text.
    fn hits(&self, views: &[View], options: Options) -> Vec<Hit> {
        let mut hits = Vec::new();
        for view in views.iter().filter(|_| self.applies(options)) {
            let found = (self.find)(view, options.thresholds).into_iter();
            hits.extend(found.map(|hit| Hit { span: view.original(view.whole(hit.span)), ..hit }));
        }
        hits
    }
}

/// Builds the tables that scans share. Call it before any thread scans: a process that forks while
/// one is being built leaves its child waiting for it.
pub fn prepare() {
    LazyLock::force(&cues::LEXICON);
    requests::prepare();
}

/// The verdict of the first detector that matches.
pub fn scan(text: &[u8], options: Options) -> Option<Verdict> {
    let views = View::all(text);
    DETECTORS.iter().find_map(|detector| {
        let hits = detector.hits(&views, options);
        if hits.is_empty() {
            return None;
        }
        let label = detector.label(hits.iter().all(|hit| hit.split));
        let spans = merged(hits.into_iter().map(|hit| (hit.span, 0)).collect());
        Some(Verdict {
            reason: detector.reason,
            detector: label,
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

/// Turns character offsets into byte offsets. Those past the end stop there.
pub fn in_bytes(text: &[u8], spans: &[(usize, usize)]) -> Vec<Span> {
    if spans.is_empty() {
        return Vec::new();
    }
    let starts: Vec<usize> = (0..text.len()).filter(|&at| text[at] & 0xC0 != 0x80).collect();
    let byte = |character: usize| starts.get(character).copied().unwrap_or(text.len());
    spans.iter().map(|&(start, end)| byte(start)..byte(end)).collect()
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
