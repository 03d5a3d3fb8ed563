use ebbtide_core::{sketch, stats};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::InvalidValue;
use crate::text::language_named;

#[pyfunction]
fn sketch_digests<'py>(
    py: Python<'py>,
    text: &str,
    language: &str,
) -> PyResult<Bound<'py, PyBytes>> {
    let language = language_named(language)?;
    Ok(PyBytes::new(py, &py.detach(|| sketch::digests(text, language))))
}

fn impossible(successes: f64, total: f64, place: &str) -> PyErr {
    let rule = "successes must be from 0 to a finite total";
    InvalidValue::new_err(format!("{rule}, not {successes} of {total}{place}"))
}

#[pyfunction]
fn wilson_lower(successes: f64, total: f64, z: f64) -> PyResult<f64> {
    if !stats::are_counts(successes, total) {
        return Err(impossible(successes, total, ""));
    }
    Ok(stats::wilson_lower(successes, total, z))
}

#[pyfunction]
fn wilson_lower_each<'py>(
    py: Python<'py>,
    successes: PyReadonlyArray1<'py, f64>,
    totals: PyReadonlyArray1<'py, f64>,
    z: f64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (successes, totals) = (successes.as_slice()?, totals.as_slice()?);
    if successes.len() != totals.len() {
        return Err(InvalidValue::new_err("successes and totals differ in length"));
    }
    let array = PyArray1::zeros(py, totals.len(), false);
    let mut writable = array.readwrite();
    let bounds = writable.as_slice_mut()?;
    py.detach(|| stats::wilson_lower_each(successes, totals, z, bounds))
        .map_err(|at| impossible(successes[at], totals[at], &format!(" (pair {at})")))?;
    Ok(array)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sketch_digests, module)?)?;
    module.add_function(wrap_pyfunction!(wilson_lower, module)?)?;
    module.add_function(wrap_pyfunction!(wilson_lower_each, module)?)
}
