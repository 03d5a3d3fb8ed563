//! The mirror and fusion. A query arrives as plain dicts and lists, in the shape that the Lua
//! scripts take, and the core's types say what it may hold.

use std::fs;
use std::path::PathBuf;

use ebbtide_core::mirror::{Key, Nonce};
use ebbtide_core::topk::Scored;
use ebbtide_core::{Line, fusion, graph::Spread, mirror, share_names};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString};
use serde::de::DeserializeOwned;

use crate::errors::{InvalidValue, corrupt};
use crate::names::Names;
use crate::wire::packed;

fn parse<T: DeserializeOwned>(query: &Bound<'_, PyAny>) -> PyResult<T> {
    rmp_serde::from_slice(&packed(query)?)
        .map_err(|error| InvalidValue::new_err(format!("bad query: {error}")))
}

fn found<'py>(py: Python<'py>, records: Vec<Scored<'_>>) -> PyResult<Bound<'py, PyList>> {
    PyList::new(py, records.iter().map(|r| (r.key, r.score, r.time, r.row.to_bytes())))
}

fn names_of_shares(py: Python<'_>) -> &[Py<PyString>] {
    static NAMES: PyOnceLock<Vec<Py<PyString>>> = PyOnceLock::new();
    let intern = |name| PyString::intern(py, name).unbind();
    NAMES.get_or_init(py, || share_names().map(intern).collect())
}

/// An entry, its newest amendment, and all of them at any remove.
type Amenders<'a> = (&'a str, Option<&'a str>, Vec<&'a str>);

/// One thread at a time may use it; the store holds a lock for each.
#[pyclass]
#[derive(Default)]
struct Mirror {
    copy: mirror::Mirror,
    nodes: Names,
}

#[pymethods]
impl Mirror {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn apply(&mut self, py: Python<'_>, changes: &[u8]) -> PyResult<()> {
        py.detach(|| self.copy.apply(changes)).map_err(corrupt)
    }

    fn size(&self) -> usize {
        self.copy.bytes() + self.nodes.bytes()
    }

    fn rows(&self) -> usize {
        self.copy.rows()
    }

    fn slow_parts(&self) -> usize {
        self.copy.slow_parts()
    }

    fn snapshot(
        &self,
        py: Python<'_>,
        note: &[u8],
        key: Key,
        nonce: Nonce,
        label: &str,
    ) -> Vec<u8> {
        py.detach(|| self.copy.snapshot(note, &key, &nonce, label.as_bytes()))
    }

    /// It reads the file itself, which saves a copy of it.
    #[staticmethod]
    fn restored(
        py: Python<'_>,
        file: PathBuf,
        key: Key,
        label: &str,
    ) -> PyResult<Option<(Self, Vec<u8>)>> {
        let found = py.detach(|| {
            fs::read(file).map(|it| mirror::Mirror::restored(it, &key, label.as_bytes()))
        })?;
        Ok(found.map(|(copy, note)| (Self { copy, nodes: Names::default() }, note)))
    }

    fn count(&mut self, query: &Bound<'_, PyAny>, now: f64) -> PyResult<usize> {
        let (py, query) = (query.py(), parse(query)?);
        Ok(py.detach(|| self.copy.count(&query, now)))
    }

    fn select<'py>(&mut self, query: &Bound<'py, PyAny>, now: f64) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        found(py, py.detach(|| self.copy.select(&query, now)))
    }

    fn rank<'py>(&mut self, query: &Bound<'py, PyAny>, now: f64) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        found(py, py.detach(|| self.copy.rank(&query, now)))
    }

    fn search<'py>(&mut self, query: &Bound<'py, PyAny>, now: f64) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        found(py, py.detach(|| self.copy.search(&query, now)))
    }

    fn amended(&mut self, query: &Bound<'_, PyAny>, now: f64) -> PyResult<Vec<Amenders<'_>>> {
        let (py, query) = (query.py(), parse(query)?);
        let found = py.detach(|| self.copy.amended(&query, now));
        Ok(found.into_iter().map(|one| (one.key, one.by, one.chain)).collect())
    }

    fn guesses(
        &mut self,
        query: &Bound<'_, PyAny>,
        now: f64,
    ) -> PyResult<Vec<(&str, &str, Option<f32>)>> {
        let (py, query) = (query.py(), parse(query)?);
        let found = py.detach(|| self.copy.guesses(&query, now));
        Ok(found.into_iter().map(|one| (one.later, one.earlier, one.chance)).collect())
    }

    fn candidates(&mut self, query: &Bound<'_, PyAny>, now: f64) -> PyResult<Vec<&str>> {
        let (py, query) = (query.py(), parse(query)?);
        Ok(py.detach(|| self.copy.candidates(&query, now)))
    }

    fn about(&mut self, query: &Bound<'_, PyAny>, now: f64) -> PyResult<Vec<&str>> {
        let (py, query) = (query.py(), parse(query)?);
        Ok(py.detach(|| self.copy.about(&query, now)))
    }

    fn digest<'py>(&mut self, query: &Bound<'py, PyAny>, now: f64) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        let lines = py.detach(|| self.copy.digest(&query, now));
        let told = lines.into_iter().map(|line| {
            let Line { key, row, span, is_alone, subject, amended_by, question, need } = line;
            (
                key,
                row.to_bytes(),
                (span.start, span.end),
                is_alone,
                subject,
                amended_by,
                question,
                need,
            )
        });
        PyList::new(py, told)
    }

    fn topic(&mut self, query: &Bound<'_, PyAny>, _now: f64) -> PyResult<String> {
        let (py, query) = (query.py(), parse(query)?);
        Ok(py.detach(|| self.copy.topic(&query)))
    }

    fn is_between_people(&mut self, query: &Bound<'_, PyAny>, _now: f64) -> PyResult<bool> {
        let (py, query) = (query.py(), parse(query)?);
        Ok(py.detach(|| self.copy.is_between_people(&query)))
    }

    fn spread<'py>(
        &mut self,
        query: &Bound<'py, PyAny>,
        _now: f64,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, query): (_, Spread) = (query.py(), parse(query)?);
        let reached = PyDict::new(py);
        for node in py.detach(|| self.copy.spread(&query)) {
            reached
                .set_item(self.nodes.string(py, node.id as usize, node.name)?, node.activation)?;
        }
        Ok(reached)
    }

    fn recalled<'py>(
        &mut self,
        query: &Bound<'py, PyAny>,
        now: f64,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        let hits = py.detach(|| self.copy.recall(&query, now));
        found(py, hits.into_iter().map(|hit| hit.record).collect())
    }

    fn recall<'py>(&mut self, query: &Bound<'py, PyAny>, now: f64) -> PyResult<Bound<'py, PyList>> {
        let (py, query) = (query.py(), parse(query)?);
        let names = names_of_shares(py);
        let hits = PyList::empty(py);
        for hit in py.detach(|| self.copy.recall(&query, now)) {
            let Scored { key, score, time, row } = hit.record;
            let shares = hit.shares.into_iter().map(|(number, share)| (&names[number], share));
            let (span, shares) = ((hit.span.start, hit.span.end), shares.into_py_dict(py)?);
            let around = hit.surroundings.map(|s| (s.question, s.title, s.times));
            let found = (key, score, time, row.to_bytes());
            hits.append((found, span, shares, hit.terms, hit.relevance, around, hit.grounds))?;
        }
        Ok(hits)
    }
}

#[pyfunction]
fn reciprocal_rank(py: Python<'_>, lists: Vec<(f64, Vec<String>)>, k: f64) -> PyResult<Py<PyAny>> {
    Ok(fusion::reciprocal_rank(&lists, k).into_pyobject(py)?.unbind())
}

#[pyfunction]
fn max_normalised(py: Python<'_>, lists: Vec<fusion::ScoredList>) -> PyResult<Py<PyAny>> {
    Ok(fusion::max_normalised(&lists).into_pyobject(py)?.unbind())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Filled now, since a fork could catch its lock held by the first recall.
    names_of_shares(module.py());
    module.add_class::<Mirror>()?;
    module.add_function(wrap_pyfunction!(max_normalised, module)?)?;
    module.add_function(wrap_pyfunction!(reciprocal_rank, module)?)
}
