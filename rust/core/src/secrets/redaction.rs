//! Replaces secrets with markers.

use std::collections::BTreeMap;

use super::{DETECTORS, Span, Thresholds, View, merged};

/// A marker can uncover a secret that was glued to the one it replaced, so the text is scanned
/// again. A chain of such secrets must not cost a pass for each link.
const MAX_PASSES: usize = 6;

/// Text with a marker in place of each secret.
pub struct Redaction {
    /// The new text.
    pub text: Vec<u8>,
    /// The number of markers for each reason.
    pub counts: BTreeMap<&'static str, usize>,
}

/// Replaces each secret, so that the result scans clean. `None` means that the text is clean.
pub fn redact(text: &[u8], thresholds: Thresholds) -> Option<Redaction> {
    let mut found = find_all(text, thresholds);
    if found.is_empty() {
        return None;
    }
    let mut redaction = Redaction { text: text.to_vec(), counts: BTreeMap::new() };
    for _ in 0..MAX_PASSES {
        redaction.replace(&found);
        found = find_all(&redaction.text, thresholds);
        if found.is_empty() {
            return Some(redaction);
        }
    }
    redaction.replace(&[(0..redaction.text.len(), found[0].1)]);
    Some(redaction)
}

/// Every secret, with the index of the first detector that matched a part of it.
fn find_all(text: &[u8], thresholds: Thresholds) -> Vec<(Span, usize)> {
    let views = View::all(text);
    let ranked = DETECTORS.iter().enumerate().flat_map(|(rank, detector)| {
        detector.hits(&views, thresholds).into_iter().map(move |hit| (hit.span, rank))
    });
    merged(ranked.collect())
}

impl Redaction {
    fn replace(&mut self, secrets: &[(Span, usize)]) {
        let mut text = Vec::with_capacity(self.text.len());
        let mut copied = 0;
        for (span, rank) in secrets {
            let reason = DETECTORS[*rank].reason;
            text.extend(&self.text[copied..span.start]);
            text.extend(format!("[redacted:{reason}]").bytes());
            *self.counts.entry(reason).or_default() += 1;
            copied = span.end;
        }
        text.extend(&self.text[copied..]);
        self.text = text;
    }
}
