use ebbtide_core::{mirror::PIECE_CHUNKS, searchable, vectors};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::InvalidValue;

/// The stored form of a vector.
#[pyfunction]
fn pack_vector(py: Python<'_>, vector: Vec<f64>) -> PyResult<Bound<'_, PyBytes>> {
    let components = vectors::quantize(&vector)
        .ok_or_else(|| InvalidValue::new_err("a vector holds a number that is not finite"))?;
    let bytes: Vec<_> = components.into_iter().flat_map(i16::to_le_bytes).collect();
    Ok(PyBytes::new(py, &bytes))
}

/// Whether a speaker has a name, rather than a role such as "user".
#[pyfunction]
fn is_named(speaker: &str) -> bool {
    !searchable(speaker).is_empty()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("PIECE_CHUNKS", PIECE_CHUNKS)?;
    module.add_function(wrap_pyfunction!(is_named, module)?)?;
    module.add_function(wrap_pyfunction!(pack_vector, module)?)
}
