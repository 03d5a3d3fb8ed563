//! The Python exceptions that the extension raises.

pyo3::import_exception!(ebbtide.exceptions, InvalidValue);
pyo3::import_exception!(ebbtide.exceptions, CorruptData);
