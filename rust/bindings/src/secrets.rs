//! The secret scanner. Text crosses as bytes, so that a lone surrogate keeps its place.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ebbtide_core::secrets::{self, Fingerprint, Options, Thresholds};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Shorter texts are scanned in less time than it takes to get the GIL back.
const RELEASE_GIL_FROM_BYTES: usize = 16 * 1024;

type Verdict = (&'static str, String, Vec<(usize, usize)>);
type Redaction<'py> =
    (Bound<'py, PyAny>, BTreeMap<&'static str, usize>, &'static str, String, Values<'py>);
type Values<'py> = Vec<(&'static str, Bound<'py, PyAny>)>;

#[pyfunction]
fn scan_secrets(
    text: &Bound<'_, PyString>,
    thresholds: (usize, f64, usize),
    is_key: bool,
) -> PyResult<Option<Verdict>> {
    let bytes = utf8(text)?;
    let options = Options { thresholds: named(thresholds), is_key, requests: true };
    Ok(run(text.py(), bytes.len(), || {
        let verdict = secrets::scan(&bytes, options)?;
        Some((verdict.reason, verdict.detector, secrets::in_characters(&bytes, &verdict.spans)))
    }))
}

#[pyfunction]
fn redact_secrets<'py>(
    text: &Bound<'py, PyString>,
    thresholds: (usize, f64, usize),
    is_key: bool,
    requests: bool,
    keep: Vec<(usize, usize)>,
) -> PyResult<Option<Redaction<'py>>> {
    let (py, bytes) = (text.py(), utf8(text)?);
    let options = Options { thresholds: named(thresholds), is_key, requests };
    let work = || secrets::redact(&bytes, options, &secrets::in_bytes(&bytes, &keep));
    run(py, bytes.len(), work).map(|redaction| to_python(py, redaction)).transpose()
}

#[pyfunction]
fn request_features(text: &str) -> Vec<secrets::Features> {
    secrets::request_features(text.as_bytes())
}

#[pyfunction]
fn asks_for_secret(text: &Bound<'_, PyString>) -> PyResult<bool> {
    Ok(secrets::asks_for_secret(&utf8(text)?))
}

#[pyfunction]
fn redact_answer<'py>(text: &Bound<'py, PyString>) -> PyResult<Option<Redaction<'py>>> {
    secrets::redact_answer(&utf8(text)?).map(|found| to_python(text.py(), found)).transpose()
}

#[pyfunction]
fn fingerprint(value: &Bound<'_, PyString>, seed: u64) -> PyResult<Fingerprint> {
    Ok(secrets::fingerprint(&utf8(value)?, seed))
}

#[pyfunction]
fn find_echoes(
    text: &Bound<'_, PyString>,
    known: Vec<Fingerprint>,
    seed: u64,
) -> PyResult<Vec<(usize, usize, usize)>> {
    let bytes = utf8(text)?;
    Ok(run(text.py(), bytes.len(), || secrets::find_echoes(&bytes, &known, seed)))
}

fn to_python(py: Python<'_>, found: secrets::Redaction) -> PyResult<Redaction<'_>> {
    let decode = |text| PyBytes::new(py, text).call_method1("decode", ("utf-8", "surrogatepass"));
    let values = found.values.iter().map(|(reason, value)| Ok((*reason, decode(value)?)));
    let values = values.collect::<PyResult<_>>()?;
    Ok((decode(&found.text)?, found.counts, found.reason, found.detector, values))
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
    secrets::prepare();
    module.add_function(wrap_pyfunction!(scan_secrets, module)?)?;
    module.add_function(wrap_pyfunction!(request_features, module)?)?;
    module.add_function(wrap_pyfunction!(asks_for_secret, module)?)?;
    module.add_function(wrap_pyfunction!(redact_answer, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprint, module)?)?;
    module.add_function(wrap_pyfunction!(find_echoes, module)?)?;
    module.add_function(wrap_pyfunction!(redact_secrets, module)?)
}
