//! Python strings that are kept, since making and hashing them is most of what a result costs.

use pyo3::prelude::*;
use pyo3::types::PyString;

/// What CPython spends on a string, less its text.
const STRING_OVERHEAD: usize = 56;

/// The string last seen under each number.
#[derive(Default)]
pub struct Names {
    strings: Vec<Option<Py<PyString>>>,
    heap_bytes: usize,
}

impl Names {
    pub fn string<'py>(
        &mut self,
        py: Python<'py>,
        number: usize,
        name: &str,
    ) -> PyResult<&Bound<'py, PyString>> {
        if number >= self.strings.len() {
            self.strings.resize_with(number + 1, || None);
        }
        let kept = &mut self.strings[number];
        if let Some(old) = kept {
            let text = old.bind(py).to_str()?;
            if text != name {
                self.heap_bytes -= text.len() + STRING_OVERHEAD;
                *kept = None;
            }
        }
        let make = || {
            self.heap_bytes += name.len() + STRING_OVERHEAD;
            PyString::new(py, name).unbind()
        };
        Ok(kept.get_or_insert_with(make).bind(py))
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.strings.capacity() * size_of::<Option<Py<PyString>>>()
    }
}
