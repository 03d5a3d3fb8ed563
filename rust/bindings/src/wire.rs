//! Python values to and from the msgpack that the Lua scripts read and write.

use ebbtide_core::wire::{Item, Malformed, Reader};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use rmp::encode::{self, ByteBuf};

use crate::errors::{InvalidValue, corrupt};

const MAX_DEPTH: usize = 200;

fn length(count: usize) -> PyResult<u32> {
    count.try_into().map_err(|_| InvalidValue::new_err("a value is too large to store"))
}

fn write_string(out: &mut ByteBuf, bytes: &[u8]) -> PyResult<()> {
    // Lua's msgpack rejects the bin type, and takes any bytes as a string.
    let _ = encode::write_str_len(out, length(bytes.len())?);
    out.as_mut_vec().extend_from_slice(bytes);
    Ok(())
}

// Writes to a `ByteBuf` cannot fail, so their results are dropped.
fn write(out: &mut ByteBuf, value: &Bound<'_, PyAny>, depth: usize) -> PyResult<()> {
    if depth > MAX_DEPTH {
        return Err(InvalidValue::new_err("a query is nested too deeply"));
    }
    if let Ok(number) = value.cast_exact::<PyFloat>() {
        let _ = encode::write_f64(out, number.value());
    } else if let Ok(text) = value.cast::<PyString>() {
        let refuse = |_| InvalidValue::new_err("text holds a lone surrogate");
        write_string(out, text.to_str().map_err(refuse)?.as_bytes())?;
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        write_string(out, bytes.as_bytes())?;
    } else if let Ok(flag) = value.cast::<PyBool>() {
        let _ = encode::write_bool(out, flag.is_true());
    } else if let Ok(dict) = value.cast::<PyDict>() {
        // Lua has no nil values, so `None` means that the entry is absent.
        let mut entries = Vec::with_capacity(dict.len());
        entries.extend(dict.iter().filter(|(_, item)| !item.is_none()));
        let _ = encode::write_map_len(out, length(entries.len())?);
        for (name, item) in entries {
            write(out, &name, depth + 1)?;
            write(out, &item, depth + 1)?;
        }
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let _ = encode::write_array_len(out, length(value.len()?)?);
        match value.cast::<PyTuple>() {
            Ok(items) => items.iter_borrowed().try_for_each(|item| write(out, &item, depth + 1))?,
            Err(_) => {
                value.cast::<PyList>()?.iter().try_for_each(|item| write(out, &item, depth + 1))?
            }
        }
    } else if value.is_instance_of::<PyInt>() {
        // Ints are counts and limits. Past 2^53 they mean "all", and Lua would round them.
        let whole = value.extract::<i64>().unwrap_or(i64::MAX);
        let _ = encode::write_sint(out, whole.min(1 << 53));
    } else if value.is_none() {
        let _ = encode::write_nil(out);
    } else {
        let _ = encode::write_f64(out, value.cast::<PyFloat>()?.value());
    }
    Ok(())
}

pub fn packed(value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let mut out = ByteBuf::with_capacity(512);
    write(&mut out, value, 0)?;
    Ok(out.into_vec())
}

#[pyfunction]
fn pack<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(value.py(), &packed(value)?))
}

fn read<'py>(
    py: Python<'py>,
    reader: &mut Reader<'_>,
    depth: usize,
) -> PyResult<Bound<'py, PyAny>> {
    if depth > MAX_DEPTH {
        return Err(corrupt(Malformed));
    }
    match reader.item().map_err(corrupt)? {
        Item::Nil => Ok(py.None().into_bound(py)),
        Item::Bool(flag) => flag.into_bound_py_any(py),
        Item::Int(number) => number.into_bound_py_any(py),
        Item::Float(number) => number.into_bound_py_any(py),
        Item::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Item::Array(count) => {
            let items = (0..count).map(|_| read(py, reader, depth + 1));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Item::Map(count) => {
            let dict = PyDict::new(py);
            for _ in 0..count {
                dict.set_item(reader.text().map_err(corrupt)?, read(py, reader, depth + 1)?)?;
            }
            Ok(dict.into_any())
        }
    }
}

/// Strings come back as bytes, but the names in a map as text.
#[pyfunction]
fn unpack<'py>(py: Python<'py>, packed: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    read(py, &mut Reader(packed), 0)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pack, module)?)?;
    module.add_function(wrap_pyfunction!(unpack, module)?)
}
