//! The mirror and fusion. A query arrives as plain dicts and lists, in the shape that the Lua
//! scripts take, and the core's types say what it may hold.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ebbtide_core::mirror::{Key, Nonce, Query};
use ebbtide_core::topk::Scored;
use ebbtide_core::{Line, fusion, graph::Spread, mirror, share_names};
use pyo3::prelude::*;
use pyo3::sync::{MutexExt, PyOnceLock, RwLockExt};
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString};
use serde::de::DeserializeOwned;

use crate::errors::{InvalidValue, corrupt};
use crate::names::Names;
use crate::wire::packed;

type Listed<'py> = PyResult<Bound<'py, PyList>>;

fn parse<T: DeserializeOwned>(query: &Bound<'_, PyAny>) -> PyResult<T> {
    rmp_serde::from_slice(&packed(query)?)
        .map_err(|error| InvalidValue::new_err(format!("bad query: {error}")))
}

fn found<'py>(py: Python<'py>, records: Vec<Scored<'_>>) -> Listed<'py> {
    PyList::new(py, records.iter().map(|r| (r.key, r.score, r.time, r.row.to_bytes())))
}

fn names_of_shares(py: Python<'_>) -> &[Py<PyString>] {
    static NAMES: PyOnceLock<Vec<Py<PyString>>> = PyOnceLock::new();
    let intern = |name| PyString::intern(py, name).unbind();
    NAMES.get_or_init(py, || share_names().map(intern).collect())
}

/// Queries whose needs are met run side by side. No thread waits for the lock with the GIL.
#[pyclass(frozen)]
#[derive(Default)]
struct Mirror {
    copy: RwLock<mirror::Mirror>,
    /// Held for several queries, which must meet the same rows.
    pins: RwLock<()>,
    nodes: Mutex<Names>,
}

impl Mirror {
    fn shared(&self, py: Python<'_>) -> RwLockReadGuard<'_, mirror::Mirror> {
        self.copy.read_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn alone(&self, py: Python<'_>) -> RwLockWriteGuard<'_, mirror::Mirror> {
        self.copy.write_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn nodes(&self, py: Python<'_>) -> MutexGuard<'_, Names> {
        self.nodes.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `answer` the mirror, once that has what the query needs.
    fn read<Q: Query + DeserializeOwned + Sync, R>(
        &self,
        query: &Bound<'_, PyAny>,
        now: f64,
        answer: impl FnOnce(&mirror::Mirror, &Q) -> PyResult<R>,
    ) -> PyResult<R> {
        let (py, query): (_, Q) = (query.py(), parse(query)?);
        let copy = self.shared(py);
        if copy.has(&query.needs(), now) {
            return answer(&copy, &query);
        }
        drop(copy);
        let copy = &mut *self.alone(py);
        answer(py.detach(|| copy.ready_for(&query, now)), &query)
    }
}

#[pymethods]
impl Mirror {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn apply(&self, py: Python<'_>, changes: &[u8]) -> PyResult<()> {
        let _unpinned = self.pins.write_py_attached(py);
        let copy = &mut *self.alone(py);
        py.detach(|| copy.apply(changes)).map_err(corrupt)
    }

    /// No change is applied while `work` runs. Unlike a lock in Python, no signal can leave it held.
    fn pinned<'py>(&self, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let _pin = self.pins.read_py_attached(work.py());
        work.call0()
    }

    /// After a fork, a query that was under way in another thread will never end.
    fn is_idle(&self) -> bool {
        self.pins.try_write().is_ok() && self.copy.try_write().is_ok()
    }

    fn size(&self, py: Python<'_>) -> usize {
        let nodes = self.nodes(py).bytes();
        nodes + self.shared(py).bytes()
    }

    fn rows(&self, py: Python<'_>) -> usize {
        self.shared(py).rows()
    }

    fn slow_parts(&self, py: Python<'_>) -> usize {
        self.shared(py).slow_parts()
    }

    fn snapshot(
        &self,
        py: Python<'_>,
        note: &[u8],
        key: Key,
        nonce: Nonce,
        label: &str,
    ) -> Vec<u8> {
        let copy = &*self.shared(py);
        py.detach(|| copy.snapshot(note, &key, &nonce, label.as_bytes()))
    }

    /// It reads the file itself, which saves a copy of it.
    #[staticmethod]
    fn restored(
        py: Python<'_>,
        file: PathBuf,
        key: Key,
        label: &str,
    ) -> PyResult<Option<(Self, Vec<u8>)>> {
        let restore = |bytes| mirror::Mirror::restored(bytes, &key, label.as_bytes());
        let found = py.detach(|| fs::read(file).map(restore))?;
        Ok(found.map(|(copy, note)| (Self { copy: copy.into(), ..Self::default() }, note)))
    }

    fn count(&self, py: Python<'_>, query: &Bound<'_, PyAny>, now: f64) -> PyResult<usize> {
        self.read(query, now, |copy, query| Ok(py.detach(|| copy.count(query, now))))
    }

    fn select<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| found(py, py.detach(|| copy.select(query, now))))
    }

    fn rank<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let (py, query) = (query.py(), parse(query)?);
        let copy = &mut *self.alone(py);
        found(py, py.detach(|| copy.rank(&query, now)))
    }

    fn search<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let (py, query) = (query.py(), parse(query)?);
        let copy = &mut *self.alone(py);
        found(py, py.detach(|| copy.search(&query, now)))
    }

    /// Each entry, its newest amendment, and all of them at any remove.
    fn amended<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| {
            let found = py.detach(|| copy.amended(query, now));
            PyList::new(py, found.into_iter().map(|one| (one.key, one.by, one.chain)))
        })
    }

    fn guesses<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| {
            let found = py.detach(|| copy.guesses(query, now));
            PyList::new(py, found.into_iter().map(|one| (one.later, one.earlier, one.chance)))
        })
    }

    fn candidates<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, it| PyList::new(py, py.detach(|| copy.candidates(it, now))))
    }

    fn about<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| PyList::new(py, py.detach(|| copy.about(query, now))))
    }

    fn digest<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| {
            let told = py.detach(|| copy.digest(query, now)).into_iter().map(|line| {
                let Line { key, row, span, is_alone, subject, amended_by, question, need } = line;
                let span = (span.start, span.end);
                (key, row.to_bytes(), span, is_alone, subject, amended_by, question, need)
            });
            PyList::new(py, told)
        })
    }

    fn topic(&self, py: Python<'_>, query: &Bound<'_, PyAny>, now: f64) -> PyResult<String> {
        self.read(query, now, |copy, query| Ok(py.detach(|| copy.topic(query))))
    }

    fn is_between_people(&self, query: &Bound<'_, PyAny>, now: f64) -> PyResult<bool> {
        self.read(query, now, |copy, query| Ok(copy.is_between_people(query)))
    }

    fn spread<'py>(&self, query: &Bound<'py, PyAny>, _now: f64) -> PyResult<Bound<'py, PyDict>> {
        let (py, query): (_, Spread) = (query.py(), parse(query)?);
        let (copy, reached) = (&*self.shared(py), PyDict::new(py));
        let (found, mut nodes) = (py.detach(|| copy.spread(&query)), self.nodes(py));
        for node in found {
            reached.set_item(nodes.string(py, node.id as usize, node.name)?, node.activation)?;
        }
        Ok(reached)
    }

    fn recalled<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        self.read(query, now, |copy, query| {
            let hits = py.detach(|| copy.recall(query, now));
            found(py, hits.into_iter().map(|hit| hit.record).collect())
        })
    }

    fn recall<'py>(&self, query: &Bound<'py, PyAny>, now: f64) -> Listed<'py> {
        let py = query.py();
        let (names, hits) = (names_of_shares(py), PyList::empty(py));
        self.read(query, now, |copy, query| {
            for hit in py.detach(|| copy.recall(query, now)) {
                let Scored { key, score, time, row } = hit.record;
                let shares = hit.shares.into_iter().map(|(number, share)| (&names[number], share));
                let (span, shares) = ((hit.span.start, hit.span.end), shares.into_py_dict(py)?);
                let around = hit.surroundings.map(|s| (s.question, s.title, s.times));
                let found = (key, score, time, row.to_bytes());
                hits.append((found, span, shares, hit.terms, hit.relevance, around, hit.grounds))?;
            }
            Ok(hits)
        })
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
