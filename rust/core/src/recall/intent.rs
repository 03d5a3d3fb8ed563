//! What kind of prompt a query is, and what it means.

use std::ops::Range;

use super::manner::chance;
use super::relative::place_among;
use crate::meaning::{Probe, Reading, Sum, WordSenses, Wording, known_share};
use crate::text::sentence_spans;

const YOU: &str = "you u ya your ur du tu vous";
const TOLD: &str = "said told gave suggested recommended mentioned wrote listed sent made \
    provided explained proposed found picked suggestion suggestions recommendation advice \
    empfohlen gesagt vorgeschlagen genannt conseille propose dit";
const YOU_TOLD: &str = "dijiste recomendaste sugeriste diste propusiste";
/// The model of wording has no opinion on a text unless it knows this share of the letters.
const LEAST_KNOWN: f32 = 0.5;
const LONG_PROMPT: f32 = 40.0;
/// A prompt of several sentences carries a conversation on, surely so at the end of these words.
const GOING_ON: Range<f32> = 20.0..50.0;

#[derive(Default)]
pub struct Intent {
    pub probe: Option<Probe>,
    pub senses: Option<WordSenses>,
    pub wording: Option<Wording>,
    pub is_only_a_time: bool,
    /// Whether it asks for what the assistant said.
    pub asks_assistant: bool,
    /// The chance that it gives a task, and does not ask for something that was said.
    pub is_task: f32,
    /// These two are from 0 to 1.
    pub length: f32,
    pub goes_on: f32,
}

impl Intent {
    /// `topic` is the text without its times and its speakers' names, unless it is only a time.
    pub fn of(text: &str, plain: &[&str], topic: Option<&str>) -> Self {
        let wording = (known_share(text) >= LEAST_KNOWN).then(|| Reading::of(text).wording);
        let is = |list, word: &&str| place_among(&[list], word).is_some();
        let told_by_you = |at: usize| {
            is(YOU_TOLD, &plain[at])
                || is(YOU, &plain[at])
                    && (plain[..at].last() == Some(&"did")
                        || plain[at + 1..].iter().take(4).any(|word| is(TOLD, word)))
        };
        let past_short = (plain.len() as f32 - GOING_ON.start) / (GOING_ON.end - GOING_ON.start);
        let goes_on = past_short > 0.0 && sentence_spans(text).len() > 2;
        Self {
            goes_on: if goes_on { past_short.min(1.0) } else { 0.0 },
            probe: topic.and_then(|topic| Probe::of(&Sum::of(topic))),
            is_only_a_time: topic.is_none(),
            senses: topic.map(WordSenses::of),
            asks_assistant: (0..plain.len()).any(told_by_you),
            is_task: wording.map_or(0.0, |wording| chance(-wording.recalls)),
            length: (plain.len() as f32 / LONG_PROMPT).min(1.0),
            wording,
        }
    }
}
