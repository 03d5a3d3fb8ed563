//! The Python exceptions that the extension raises.

pyo3::import_exception!(ebbtide.exceptions, InvalidValue);
pyo3::import_exception!(ebbtide.exceptions, CorruptData);

pub fn corrupt(_: ebbtide_core::wire::Malformed) -> pyo3::PyErr {
    CorruptData::new_err("stored bytes are not in ebbtide's format")
}
