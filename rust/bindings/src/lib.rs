//! `ebbtide._core`: converts values, releases the GIL and maps errors. The logic is in the core.

use include_dir::{Dir, include_dir};
use pyo3::prelude::*;

mod errors;
mod mirror;
mod names;
mod rows;
mod secrets;
mod stats;
mod text;
mod vectors;
mod wire;

static LUA: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../lua");

/// The text of a file under lua/.
#[pyfunction]
fn lua_source(path: &str) -> Option<&'static str> {
    LUA.get_file(path)?.contents_utf8()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(lua_source, module)?)?;
    mirror::register(module)?;
    rows::register(module)?;
    secrets::register(module)?;
    stats::register(module)?;
    text::register(module)?;
    vectors::register(module)?;
    wire::register(module)
}
