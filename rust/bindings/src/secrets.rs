//! The secret scanner. Text crosses as bytes, so that a lone surrogate keeps its place.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ebbtide_core::secrets::{self, Thresholds};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Shorter texts are scanned in less time than it takes to get the GIL back.
const RELEASE_GIL_FROM_BYTES: usize = 16 * 1024;

type Verdict = (&'static str, String, Vec<(usize, usize)>);
type Redaction<'py> = (Bound<'py, PyAny>, BTreeMap<&'static str, usize>);

#[pyfunction]
fn scan_secrets(
    text: &Bound<'_, PyString>,
    thresholds: (usize, f64, usize),
    is_key: bool,
) -> PyResult<Option<Verdict>> {
    let bytes = utf8(text)?;
    Ok(run(text.py(), bytes.len(), || {
        let verdict = secrets::scan(&bytes, named(thresholds), is_key)?;
        Some((verdict.reason, verdict.detector, secrets::in_characters(&bytes, &verdict.spans)))
    }))
}

#[pyfunction]
fn redact_secrets<'py>(
    text: &Bound<'py, PyString>,
    thresholds: (usize, f64, usize),
) -> PyResult<Option<Redaction<'py>>> {
    let (py, bytes) = (text.py(), utf8(text)?);
    let Some(redaction) = run(py, bytes.len(), || secrets::redact(&bytes, named(thresholds)))
    else {
        return Ok(None);
    };
    let redacted = PyBytes::new(py, &redaction.text);
    Ok(Some((redacted.call_method1("decode", ("utf-8", "surrogatepass"))?, redaction.counts)))
}

fn named((entropy_length, entropy_bits, value_length): (usize, f64, usize)) -> Thresholds {
    Thresholds { entropy_length, entropy_bits, value_length }
}

fn utf8<'a>(text: &'a Bound<'_, PyString>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(valid) = text.to_str() {
        return Ok(Cow::Borrowed(valid.as_bytes()));
    }
    let encoded = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
    Ok(Cow::Owned(encoded.cast::<PyBytes>()?.as_bytes().to_vec()))
}

fn run<T: Ungil>(py: Python<'_>, size: usize, work: impl Ungil + FnOnce() -> T) -> T {
    if size < RELEASE_GIL_FROM_BYTES { work() } else { py.detach(work) }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(scan_secrets, module)?)?;
    module.add_function(wrap_pyfunction!(redact_secrets, module)?)
}
