//! The conditions of a query, tested on one row.

use std::cell::{Cell as Counter, OnceCell};
use std::fmt;

use foldhash::{HashMap, HashSet};
use memchr::memmem;
use serde::{Deserialize, Deserializer, de};
use smallvec::SmallVec;

use crate::row::{Cell, Row, SortKey};
use crate::validity;

/// A value that a query compares cells with.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Operand {
    Number(f64),
    Tagged(Vec<u8>),
}

impl Operand {
    /// The value as a row would hold it.
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Self::Number(number) => Cell::Number(*number),
            Self::Tagged(bytes) => Cell::Tagged(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Operand {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Operand;
            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a cell")
            }
            fn visit_f64<E>(self, number: f64) -> Result<Operand, E> {
                Ok(Operand::Number(number))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Operand, E> {
                Ok(Operand::Tagged(bytes.into()))
            }
            fn visit_str<E>(self, text: &str) -> Result<Operand, E> {
                Ok(Operand::Tagged(text.into()))
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// Up to this many operands, or cells of one row, a search through them all is the quickest.
const FEW: usize = 16;

/// The values that a cell may equal. A test of one cell costs the same however many there are.
#[derive(Debug, Deserialize)]
#[serde(from = "Vec<Operand>")]
pub enum Choices {
    /// Each is compared.
    Few(Vec<Operand>),
    /// Cells that differ in their bytes can be equal only if they have one magnitude.
    Many {
        /// The tagged values.
        exact: HashSet<Vec<u8>>,
        /// For each magnitude, one value of each type.
        by_magnitude: HashMap<u64, Vec<Operand>>,
    },
}

fn magnitude_bits(cell: Cell<'_>) -> Option<u64> {
    // Adding zero turns -0.0 into 0.0.
    cell.magnitude().map(|magnitude| (magnitude + 0.0).to_bits())
}

impl From<Vec<Operand>> for Choices {
    fn from(operands: Vec<Operand>) -> Self {
        if operands.len() <= FEW {
            return Self::Few(operands);
        }
        let tag = |operand: &Operand| match operand {
            Operand::Number(_) => None,
            Operand::Tagged(bytes) => bytes.first().copied(),
        };
        let mut exact = HashSet::default();
        let mut by_magnitude = HashMap::<_, Vec<_>>::default();
        for operand in operands {
            if let Operand::Tagged(bytes) = &operand {
                exact.insert(bytes.clone());
            }
            if let Some(bits) = magnitude_bits(operand.cell()) {
                let alike = by_magnitude.entry(bits).or_default();
                if alike.iter().all(|other| tag(other) != tag(&operand)) {
                    alike.push(operand);
                }
            }
        }
        Self::Many { exact, by_magnitude }
    }
}

impl Choices {
    fn include(&self, cell: Cell<'_>) -> bool {
        let among = |operands: &Vec<Operand>| operands.iter().any(|one| cell.equals(one.cell()));
        match self {
            Self::Few(operands) => among(operands),
            Self::Many { exact, by_magnitude } => {
                matches!(cell, Cell::Tagged(bytes) if exact.contains(bytes))
                    || magnitude_bits(cell).and_then(|at| by_magnitude.get(&at)).is_some_and(among)
            }
        }
    }
}

/// The tags that a condition names, sorted, and each once.
#[derive(Debug, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Tags(Vec<String>);

impl From<Vec<String>> for Tags {
    fn from(mut tags: Vec<String>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        Self(tags)
    }
}

impl Tags {
    /// The place in this list of each tag of the cell that is in it.
    fn held_in(&self, cell: Option<Cell<'_>>) -> impl Iterator<Item = usize> {
        let place = |held| self.0.binary_search_by(|tag| tag.as_bytes().cmp(held)).ok();
        cell.into_iter().flat_map(Cell::tags).filter_map(place)
    }

    fn are_all_in(&self, cell: Option<Cell<'_>>) -> bool {
        let mut places: SmallVec<[usize; FEW]> = self.held_in(cell).collect();
        places.sort_unstable();
        places.dedup();
        places.len() == self.0.len()
    }
}

/// The record under test. A row is searched from its start, so one that is asked often gets a map.
struct Subject<'a> {
    key: &'a str,
    row: Row<'a>,
    now: f64,
    searches: Counter<usize>,
    cells: OnceCell<HashMap<&'a [u8], Cell<'a>>>,
}

impl<'a> Subject<'a> {
    fn get(&self, name: &str) -> Option<Cell<'a>> {
        if self.searches.replace(self.searches.get() + 1) < FEW {
            return self.row.get(name);
        }
        self.cells.get_or_init(|| self.row.cells().collect()).get(name.as_bytes()).copied()
    }
}

/// A condition. Where a variant starts with a string, that names a cell.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// What an absent cell stands for, and a condition on that cell.
    Defaulted(Operand, Box<Filter>),
    Keys(HashSet<String>),
    In(String, Choices),
    Null(String),
    Gt(String, Operand),
    Gte(String, Operand),
    Lt(String, Operand),
    Lte(String, Operand),
    /// A number, or any of the big-endian doubles in a cell, is between two others or one of them.
    AnyWithin(String, f64, f64),
    Startswith(String, String),
    Endswith(String, String),
    Contains(String, String),
    AnyTag(String, Tags),
    AllTags(String, Tags),
    /// A validity field and a time; without one, now.
    Valid(String, Option<f64>),
}

impl Filter {
    /// Whether the record meets the condition.
    pub fn matches(&self, key: &str, row: Row<'_>, now: f64) -> bool {
        let (searches, cells) = (Counter::new(0), OnceCell::new());
        self.holds(&Subject { key, row, now, searches, cells }, None)
    }

    /// Whether it cannot be met by any record, once its tests of one cell give `fails`.
    pub fn is_ruled_out(&self, cell: &str, fails: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().any(|part| part.is_ruled_out(cell, fails)),
            Self::Any(parts) => parts.iter().all(|part| part.is_ruled_out(cell, fails)),
            Self::In(name, _) | Self::Endswith(name, _) => name == cell && fails(self),
            _ => false,
        }
    }

    fn holds(&self, subject: &Subject<'_>, absent: Option<Cell<'_>>) -> bool {
        let get = |name: &str| subject.get(name).or(absent);
        let present = |name: &str| get(name).filter(|cell| !cell.is_null());
        let order = |name: &str, operand: &Operand| {
            let cell = present(name)?;
            Some(SortKey::of(Some(cell)).compare(&SortKey::of(Some(operand.cell()))))
        };
        let string = |name: &str| get(name).and_then(Cell::string);
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(subject, None)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(subject, None)),
            Self::Not(part) => !part.holds(subject, None),
            Self::Defaulted(default, part) => part.holds(subject, Some(default.cell())),
            Self::Keys(keys) => keys.contains(subject.key),
            Self::In(name, choices) => choices.include(get(name).unwrap_or(Cell::Tagged(b"n"))),
            Self::Null(name) => present(name).is_none(),
            Self::Gt(name, operand) => order(name, operand).is_some_and(|order| order.is_gt()),
            Self::Gte(name, operand) => order(name, operand).is_some_and(|order| order.is_ge()),
            Self::Lt(name, operand) => order(name, operand).is_some_and(|order| order.is_lt()),
            Self::Lte(name, operand) => order(name, operand).is_some_and(|order| order.is_le()),
            Self::AnyWithin(name, low, high) => {
                let is_within = |number: f64| (*low..=*high).contains(&number);
                get(name).is_some_and(|cell| match cell {
                    Cell::Number(number) => is_within(number),
                    Cell::Tagged(packed) => {
                        packed.as_chunks().0.iter().copied().map(f64::from_be_bytes).any(is_within)
                    }
                })
            }
            Self::Startswith(name, part) => {
                string(name).is_some_and(|text| text.starts_with(part.as_bytes()))
            }
            Self::Endswith(name, part) => {
                string(name).is_some_and(|text| text.ends_with(part.as_bytes()))
            }
            Self::Contains(name, part) => {
                string(name).is_some_and(|text| memmem::find(text, part.as_bytes()).is_some())
            }
            Self::AnyTag(name, tags) => tags.held_in(get(name)).next().is_some(),
            Self::AllTags(name, tags) => tags.are_all_in(get(name)),
            Self::Valid(field, as_of) => {
                let side = |name: &str| subject.row.float(name).unwrap_or(f64::NAN);
                let time = as_of.unwrap_or(subject.now);
                validity::holds(side(field), side(&validity::end_cell(field)), time)
            }
        }
    }
}
