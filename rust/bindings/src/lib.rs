//! `ebbtide._core`: converts values, releases the GIL and maps errors. The logic is in the core.

use pyo3::prelude::*;

mod errors;
mod secrets;
mod text;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    secrets::register(module)?;
    text::register(module)
}
