//! Finds what a long prompt asks, among what was pasted into it.

use std::borrow::Cow;

use crate::meaning::Reading;
use crate::text::{is_fence, sentence_spans};

/// A prompt up to this long is searched as it is.
const SHORT_BYTES: usize = 300;
/// Of a longer one, this much prose is searched. If it has more, some of that was pasted too.
const ALL_PROSE_BYTES: usize = 1500;
const CHOSEN_BYTES: usize = 500;
const FAULT_BYTES: usize = 120;
const FAULTS: [&str; 5] = ["rror", "xception", "panic", "FATAL", "ERROR"];

/// Whether a line is made of plain words, unlike one of a log, a table or a program.
fn is_prose(line: &str) -> bool {
    let is_plain = |word: &&str| {
        let letters = word.trim_matches(|c: char| "\"'“”‘’()*,.;:!?¿¡-".contains(c));
        letters.chars().all(|c| c.is_alphabetic() || !c.is_ascii() || "'-".contains(c))
    };
    let words: Vec<_> = line.split_whitespace().collect();
    let first = words.first().unwrap_or(&"").trim_start_matches('[');
    let is_stamped = first.len() > 7 && first.starts_with(|c: char| c.is_ascii_digit())
        || ["INFO", "WARN", "ERROR", "DEBUG", "TRACE"].iter().any(|level| first.starts_with(level));
    let is_code = line.starts_with(['\t']) || line.starts_with("  ") || line.ends_with(['{', ';']);
    !is_stamped && !is_code && 3 * words.iter().copied().filter(is_plain).count() >= 2 * words.len()
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..(0..=bytes).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}

/// The person's own words. A pasted log lends only a line that names its fault.
pub fn asked(prompt: &str) -> Cow<'_, str> {
    if prompt.len() <= SHORT_BYTES {
        return prompt.into();
    }
    let (mut sentences, mut fault, mut in_fence) = (Vec::new(), None, false);
    for line in prompt.lines().filter(|line| !line.trim().is_empty()) {
        let is_fence = is_fence(line);
        in_fence ^= is_fence;
        if !in_fence && !is_fence && (is_prose(line) || line.trim_end().ends_with('?')) {
            sentences.extend(sentence_spans(line).into_iter().map(|span| &line[span]));
        } else if FAULTS.iter().any(|word| line.contains(word)) {
            fault = Some(cut(line.trim(), FAULT_BYTES));
        }
    }
    if sentences.is_empty() {
        return prompt.into();
    }
    if sentences.iter().map(|sentence| sentence.len()).sum::<usize>() > ALL_PROSE_BYTES {
        sentences = requests_among(&sentences);
    }
    // Where a few words only point at the paste, as in "fix this", the fault is the topic.
    let points_at_it = sentences.iter().flat_map(|one| one.split_whitespace()).nth(6).is_none();
    sentences.extend(fault.filter(|_| points_at_it));
    sentences.join("\n").into()
}

/// People put their request before or after what they paste, so the ends count for most.
fn requests_among<'t>(sentences: &[&'t str]) -> Vec<&'t str> {
    let worth = |(at, sentence): (usize, &&str)| {
        let depth = at.min(sentences.len() - 1 - at) as f32;
        (Reading::of(sentence).wording.requests + 4.0 / (1.0 + depth), at)
    };
    let mut ranked: Vec<_> = sentences.iter().enumerate().map(worth).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut chosen, mut bytes) = (Vec::new(), 0);
    for (worth, at) in ranked {
        if chosen.is_empty() || worth > 0.0 && bytes + sentences[at].len() <= CHOSEN_BYTES {
            bytes += sentences[at].len();
            chosen.push(at);
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|at| sentences[at]).collect()
}
