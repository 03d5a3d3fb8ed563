use ebbtide_core::Encoded;
use ebbtide_core::text::{self, Language};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::InvalidValue;

/// The language of that name, or an error that lists the known ones.
pub fn language_named(name: &str) -> PyResult<Language> {
    Language::from_name(name).ok_or_else(|| {
        let known = Language::NAMES.join(", ");
        InvalidValue::new_err(format!("unknown language {name:?}; choose one of: {known}"))
    })
}

#[pyfunction]
#[pyo3(signature = (text, language = "english"))]
fn tokenize(py: Python<'_>, text: &str, language: &str) -> PyResult<Vec<String>> {
    let language = language_named(language)?;
    Ok(py.detach(|| language.tokenize(text)))
}

/// Converts increasing byte offsets to the character offsets that Python slices by.
fn character_offsets(text: &str) -> impl FnMut(usize) -> usize {
    let (mut bytes, mut characters) = (0, 0);
    move |offset| {
        characters += text[bytes..offset].chars().count();
        bytes = offset;
        characters
    }
}

#[pyfunction]
#[pyo3(signature = (text, window = text::WINDOW, overlap = text::OVERLAP))]
fn chunk_spans(
    py: Python<'_>,
    text: &str,
    window: usize,
    overlap: usize,
) -> PyResult<Vec<(usize, usize)>> {
    if overlap >= window {
        let message = format!("overlap must be less than window, but {overlap} >= {window}");
        return Err(InvalidValue::new_err(message));
    }
    Ok(py.detach(|| {
        let (mut start, mut end) = (character_offsets(text), character_offsets(text));
        let spans = text::chunk_spans(text, window, overlap);
        spans.into_iter().map(|span| (start(span.start), end(span.end))).collect()
    }))
}

#[pyfunction]
fn split_sentences<'a>(py: Python<'_>, text: &'a str) -> Vec<&'a str> {
    py.detach(|| text::sentence_spans(text).into_iter().map(|span| &text[span]).collect())
}

/// The start and the end of each heading or sentence that leads to the line of a character.
#[pyfunction]
fn leads_before(text: &str, at: usize) -> Vec<(usize, usize)> {
    let byte = text.char_indices().nth(at).map_or(text.len(), |(byte, _)| byte);
    let mut offset = character_offsets(text);
    text::leads_before(text, byte).iter().map(|it| (offset(it.start), offset(it.end))).collect()
}

/// The start, the end and the worth of each sentence.
#[pyfunction]
fn best_sentences(
    py: Python<'_>,
    query: &str,
    text: &str,
    language: &str,
) -> PyResult<Vec<(usize, usize, f32)>> {
    let language = language_named(language)?;
    Ok(py.detach(|| {
        let mut offset = character_offsets(text);
        let weighed = ebbtide_core::best_sentences(query, text, language).into_iter();
        weighed.map(|(at, worth)| (offset(at.start), offset(at.end), worth)).collect()
    }))
}

/// Each sentence that is the speaker's own, with the statement model's chance of each kind.
#[pyfunction]
fn kinds_of_sentences<'a>(
    py: Python<'_>,
    text: &'a str,
    is_assistant: bool,
) -> Vec<(&'a str, Vec<f32>)> {
    let found = py.detach(|| ebbtide_core::kinds_of_sentences(text, is_assistant));
    found.into_iter().map(|(span, kinds)| (&text[span], kinds.into())).collect()
}

/// The chances that the later statement replaces the earlier, and that it repeats it.
#[pyfunction]
fn relation(earlier: &str, later: &str) -> (f32, f32) {
    let found = Encoded::of(earlier, false).then(&Encoded::of(later, false));
    (found.replaces, found.repeats)
}

/// How many times likelier a statement is to be about a project than about a life.
#[pyfunction]
fn lean_to_a_project(text: &str) -> f32 {
    Encoded::of(text, false).lean_to_a_project()
}

#[pyfunction]
fn asks_of_the_past(prompt: &str) -> bool {
    ebbtide_core::asks_of_the_past(prompt)
}

#[pyfunction]
fn span_named(text: &str, now: f64, zone: &[u8]) -> Option<(f64, f64)> {
    ebbtide_core::span_named(text, now, zone).map(|span| (span.start, span.end))
}

#[pyfunction]
fn estimate_tokens(text: &str) -> usize {
    text::estimate_tokens(text)
}

#[pyclass(frozen)]
struct Phrases(text::Phrases);

#[pymethods]
impl Phrases {
    #[new]
    fn new(phrases: Vec<String>) -> Self {
        Self(text::Phrases::new(&phrases))
    }

    fn find(&self, text: &str) -> Vec<(usize, usize, usize)> {
        self.0.find(text).into_iter().map(|(number, at)| (number, at.start, at.end)).collect()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("LANGUAGES", PyTuple::new(module.py(), Language::NAMES)?)?;
    module.add_class::<Phrases>()?;
    module.add_function(wrap_pyfunction!(tokenize, module)?)?;
    module.add_function(wrap_pyfunction!(chunk_spans, module)?)?;
    module.add_function(wrap_pyfunction!(leads_before, module)?)?;
    module.add_function(wrap_pyfunction!(best_sentences, module)?)?;
    module.add_function(wrap_pyfunction!(kinds_of_sentences, module)?)?;
    module.add_function(wrap_pyfunction!(relation, module)?)?;
    module.add_function(wrap_pyfunction!(lean_to_a_project, module)?)?;
    module.add_function(wrap_pyfunction!(asks_of_the_past, module)?)?;
    module.add_function(wrap_pyfunction!(span_named, module)?)?;
    module.add_function(wrap_pyfunction!(split_sentences, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_tokens, module)?)
}
