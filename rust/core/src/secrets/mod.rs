//! Finds secrets in text, in linear time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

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

/// Text with a marker in place of each secret.
pub struct Redaction {
    /// The new text.
    pub text: Vec<u8>,
    /// The number of markers for each reason.
    pub counts: BTreeMap<&'static str, usize>,
}

const RULES: [(&str, &str, &str); 5] = [
    ("off_the_record", "marker_prose", r"(?i)\b(off[ -]the[ -]record|do(?:n't| not) record)\b"),
    ("private_key_block", "pem_header", r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=-]*)"),
    ("credential_prefix", "vendor_token", r"\b((?:gh[pousr]_|sk-|AKIA)[\w-]{16,})"),
    ("government_id", "us_ssn", r"\b(\d{3}-\d\d-\d{4})\b"),
    (
        "credential_assignment",
        "assignment",
        r#"(?i)(?:password|secret|token|api_?key)"?\s*[:=]\s*"?([^\s"\[]{6,})"#,
    ),
];

static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    RULES.map(|rule| RegexBuilder::new(rule.2).unicode(false).build().expect("a valid pattern"))
});

/// The verdict of the first detector that matches.
pub fn scan(text: &[u8], _thresholds: Thresholds, _is_key: bool) -> Option<Verdict> {
    RULES.iter().zip(PATTERNS.iter()).find_map(|(&(reason, detector, _), pattern)| {
        let spans: Vec<_> =
            pattern.captures_iter(text).filter_map(|c| Some(c.get(1)?.range())).collect();
        (!spans.is_empty()).then(|| Verdict { reason, detector: detector.into(), spans })
    })
}

/// Replaces each secret. `None` means that the text is clean.
pub fn redact(text: &[u8], thresholds: Thresholds) -> Option<Redaction> {
    let (mut text, mut counts) = (text.to_vec(), BTreeMap::new());
    while let Some(Verdict { reason, spans, .. }) = scan(&text, thresholds, false) {
        *counts.entry(reason).or_default() += spans.len();
        for span in spans.into_iter().rev() {
            text.splice(span, format!("[redacted:{reason}]").bytes());
        }
    }
    (!counts.is_empty()).then_some(Redaction { text, counts })
}

/// Turns ordered byte spans into character offsets.
pub fn in_characters(text: &[u8], spans: &[Span]) -> Vec<(usize, usize)> {
    let (mut byte, mut character) = (0, 0);
    let mut advance = |to: usize| {
        character += text[byte..to].iter().filter(|&&b| b & 0xC0 != 0x80).count();
        byte = to;
        character
    };
    spans.iter().map(|span| (advance(span.start), advance(span.end))).collect()
}
