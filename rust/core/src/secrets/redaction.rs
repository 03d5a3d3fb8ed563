//! Replaces secrets with markers, and cuts what is private.

use std::collections::BTreeMap;

use super::reading::{is_blank, is_space, run_end, run_start};
use super::{DETECTORS, Options, PRIVATE, REQUEST, Span, View, answers, merged, private};

/// A marker can uncover a secret that was glued to the one it replaced, so the text is scanned
/// again. A chain of such secrets must not cost a pass for each link.
const MAX_PASSES: usize = 6;

/// Text with a marker in place of each secret.
#[derive(Default)]
pub struct Redaction {
    /// The new text.
    pub text: Vec<u8>,
    /// The number of markers and cuts for each reason.
    pub counts: BTreeMap<&'static str, usize>,
    /// The reason of the first detector that matched.
    pub reason: &'static str,
    /// That detector's name.
    pub detector: String,
    /// What was taken out, with its reason. A secret inside a private span is listed too.
    pub values: Vec<(&'static str, Vec<u8>)>,
}

/// Replaces each secret, so that the result scans clean. `None` means that the text is clean.
///
/// A secret that lies within one of the spans in `keep` is left alone.
pub fn redact(text: &[u8], options: Options, keep: &[Span]) -> Option<Redaction> {
    let mut keep: Vec<Span> = keep.to_vec();
    keep.sort_by_key(|span| span.start);
    keep.dedup_by(|later, kept| later.end <= kept.end);
    let mut redaction = Redaction::default();
    let mut found = redaction.find(text, options, &keep);
    if found.is_empty() {
        return None;
    }
    redaction.text = text.to_vec();
    for _ in 0..MAX_PASSES {
        redaction.replace(&found, &mut keep);
        let text = std::mem::take(&mut redaction.text);
        found = redaction.find(&text, options, &keep);
        redaction.text = text;
        if found.is_empty() {
            return Some(redaction);
        }
    }
    redaction.replace(&[(0..redaction.text.len(), found[0].1)], &mut []);
    Some(redaction)
}

/// Replaces the secret in a reply to a question that asked for one.
pub fn redact_answer(text: &[u8]) -> Option<Redaction> {
    let reason = "credential_assignment";
    let found: Vec<_> = answers::find(text).into_iter().map(|span| (span, reason)).collect();
    (!found.is_empty()).then(|| {
        let values = found.iter().map(|(span, _)| (reason, text[span.clone()].to_vec())).collect();
        let (text, detector) = (text.to_vec(), "answer".to_owned());
        let mut redaction = Redaction { text, reason, detector, values, ..Redaction::default() };
        redaction.replace(&found, &mut []);
        redaction
    })
}

/// Whether `span` is inside one of `spans`, whose starts and ends are both in order.
fn is_within(span: &Span, spans: &[Span]) -> bool {
    let started = &spans[..spans.partition_point(|outer| outer.start <= span.start)];
    started.last().is_some_and(|outer| span.end <= outer.end)
}

impl Redaction {
    /// Every secret, with the reason of the first detector that matched a part of it.
    fn find(&mut self, text: &[u8], options: Options, keep: &[Span]) -> Vec<(Span, &'static str)> {
        let views = View::all(text);
        let (mut ranked, mut cuts, mut split) = (Vec::new(), Vec::new(), [true; DETECTORS.len()]);
        for (rank, detector) in DETECTORS.iter().enumerate() {
            for hit in detector.hits(&views, options) {
                if detector.reason == PRIVATE {
                    cuts.push((hit.span, rank));
                } else if detector.reason == REQUEST || !is_within(&hit.span, keep) {
                    ranked.push((hit.span, rank));
                } else {
                    continue;
                }
                split[rank] &= hit.split;
            }
        }
        let cuts = merged(cuts);
        let spans: Vec<Span> = cuts.iter().map(|(span, _)| span.clone()).collect();
        // A request inside a private span is met by cutting the span.
        ranked
            .retain(|(span, rank)| DETECTORS[*rank].reason != REQUEST || !is_within(span, &spans));
        let mut ranked = merged(ranked);
        let inside = |span: &Span| (PRIVATE, private::inside(&text[span.clone()]).to_vec());
        self.values.extend(spans.iter().map(inside));
        for (span, rank) in &ranked {
            self.values.push((DETECTORS[*rank].reason, text[span.clone()].to_vec()));
        }
        ranked.extend(cuts);
        if let Some(first) = ranked.iter().map(|&(_, rank)| rank).min()
            && (self.reason.is_empty() || DETECTORS[first].reason == REQUEST)
        {
            self.reason = DETECTORS[first].reason;
            self.detector = DETECTORS[first].label(split[first]);
        }
        merged(ranked).into_iter().map(|(span, rank)| (span, DETECTORS[rank].reason)).collect()
    }

    /// Also moves the spans in `keep` to where their text is afterwards.
    fn replace(&mut self, secrets: &[(Span, &'static str)], keep: &mut [Span]) {
        let mut text = Vec::with_capacity(self.text.len());
        // Each stretch that stays: where it was, and where it starts now.
        let mut stretches = Vec::with_capacity(secrets.len() + 1);
        let mut copied = 0;
        for (span, reason) in secrets {
            stretches.push((copied..span.start.max(copied), text.len()));
            text.extend(&self.text[copied..span.start.max(copied)]);
            copied = span.end;
            if *reason != PRIVATE {
                text.extend(format!("[redacted:{reason}]").bytes());
            } else if text.last().is_none_or(|&last| is_space(last)) {
                let is_gap = if text.last().is_some_and(|&last| is_blank(last)) {
                    is_blank
                } else {
                    is_space
                };
                copied = run_end(&self.text, copied, is_gap);
                if copied == self.text.len() {
                    text.truncate(run_start(&text, text.len(), is_space));
                }
            }
            *self.counts.entry(reason).or_default() += 1;
        }
        stretches.push((copied..self.text.len(), text.len()));
        text.extend(&self.text[copied..]);
        let moved = |at: usize| {
            let (was, now) = &stretches[stretches.partition_point(|(was, _)| was.start <= at) - 1];
            now + (at.min(was.end) - was.start)
        };
        keep.iter_mut().for_each(|span| *span = moved(span.start)..moved(span.end));
        self.text = text;
    }
}
