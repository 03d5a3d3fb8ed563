//! Rows as Python values, and as instances of a model.

use ebbtide_core::row::{self, Cell, Row};
use ebbtide_core::wire::{Malformed, Reader};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple, PyType};

use crate::errors::corrupt;
use crate::wire::packed;

fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, bytes).map_err(|_| corrupt(Malformed))
}

/// Whether the server keeps the cell. A metadata name is the user's own text.
fn is_state(name: &[u8]) -> bool {
    name.contains(&b'#') && !name.starts_with(b"metadata.")
}

/// `decode` turns the cells that are not floats or strings.
fn value<'py>(cell: Cell<'_>, decode: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = decode.py();
    match cell {
        Cell::Number(number) => Ok(PyFloat::new(py, number).into_any()),
        Cell::Tagged([b's', body @ ..]) => Ok(text(py, body)?.into_any()),
        Cell::Tagged(bytes) => decode.call1((PyBytes::new(py, bytes),)),
    }
}

/// A row's fields as Python values. With `state`, the server's own cells are there too, as floats
/// and bytes.
#[pyfunction]
#[pyo3(signature = (row, decode, state = false))]
fn row_values<'py>(
    row: &[u8],
    decode: &Bound<'py, PyAny>,
    state: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, values) = (decode.py(), PyDict::new(decode.py()));
    for (name, cell) in Row::parse(row).map_err(corrupt)?.cells() {
        let value = match (is_state(name), cell) {
            (true, _) if !state => continue,
            (true, Cell::Tagged(bytes)) => PyBytes::new(py, bytes).into_any(),
            _ => value(cell, decode)?,
        };
        values.set_item(text(py, name)?, value)?;
    }
    Ok(values)
}

/// An instance for each table and found record. Each starts as a copy of `blank`, whose names are
/// hashed already, so nothing is made but the values.
#[pyfunction]
fn instances<'py>(
    model: &Bound<'py, PyType>,
    blank: &Bound<'py, PyDict>,
    located: &Bound<'py, PyList>,
    decode: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyList>> {
    let (py, blank) = (model.py(), blank.copy()?);
    let names = blank.iter().map(|(name, _)| name.cast_into::<PyString>());
    let names = names.collect::<Result<Vec<_>, _>>()?;
    let spellings = names.iter().map(|name| name.to_str()).collect::<PyResult<Vec<_>>>()?;
    let (table_name, key_name) = (intern!(py, "_table"), intern!(py, "_stored_key"));
    let row_name = intern!(py, "_stored");
    for name in [table_name, key_name, row_name, intern!(py, "was_saved")] {
        blank.set_item(name, true)?;
    }
    let (new, made) = (model.getattr(intern!(py, "__new__"))?, PyList::empty(py));
    // A model's own `__setattr__` is for its users' assignments.
    let assign = py.get_type::<PyAny>().getattr(intern!(py, "__setattr__"))?;
    for item in located {
        let item = item.cast::<PyTuple>()?;
        let (found, own) = (item.get_item(1)?.cast_into::<PyTuple>()?, blank.copy()?);
        let row = found.get_item(3)?;
        let mut reader = Reader(row.cast::<PyBytes>()?.as_bytes());
        for _ in 0..reader.map().map_err(corrupt)? {
            let name = reader.bytes().map_err(corrupt)?;
            let cell = Cell::read(&mut reader).map_err(corrupt)?;
            match spellings.iter().position(|known| known.as_bytes() == name) {
                Some(at) => own.set_item(&names[at], value(cell, decode)?)?,
                None if is_state(name) => {}
                None => own.set_item(text(py, name)?, value(cell, decode)?)?,
            }
        }
        own.set_item(table_name, item.get_item(0)?)?;
        own.set_item(key_name, found.get_item(0)?)?;
        own.set_item(row_name, &row)?;
        let instance = new.call1((model,))?;
        assign.call1((&instance, intern!(py, "__dict__"), own))?;
        made.append(instance)?;
    }
    Ok(made)
}

/// The positions of the rows, in the order of one cell, which is `absent` where a row lacks it.
#[pyfunction]
fn sort_order(
    rows: Vec<Bound<'_, PyBytes>>,
    name: &str,
    descending: bool,
    absent: Option<Bound<'_, PyAny>>,
) -> PyResult<Vec<usize>> {
    let packed = absent.as_ref().map(packed).transpose()?;
    let absent = packed.as_ref().map(|cell| Cell::read(&mut Reader(cell))).transpose();
    let rows = rows.iter().map(|row| Row::parse(row.as_bytes()));
    let rows: Vec<_> = rows.collect::<Result<_, _>>().map_err(corrupt)?;
    Ok(row::sort_order(&rows, name, descending, absent.map_err(corrupt)?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(instances, module)?)?;
    module.add_function(wrap_pyfunction!(sort_order, module)?)?;
    module.add_function(wrap_pyfunction!(row_values, module)?)
}
