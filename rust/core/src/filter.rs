//! The conditions of a query, tested on one row.

use std::fmt;

use foldhash::HashSet;
use memchr::memmem;
use serde::{Deserialize, Deserializer, de};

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
    In(String, Vec<Operand>),
    Null(String),
    Gt(String, Operand),
    Gte(String, Operand),
    Lt(String, Operand),
    Lte(String, Operand),
    Startswith(String, String),
    Endswith(String, String),
    Contains(String, String),
    AnyTag(String, Vec<String>),
    AllTags(String, Vec<String>),
    /// A validity field and a time; without one, now.
    Valid(String, Option<f64>),
}

impl Filter {
    /// Whether the record meets the condition.
    pub fn matches(&self, key: &str, row: Row<'_>, now: f64) -> bool {
        self.holds(key, row, now, None)
    }

    fn holds(&self, key: &str, row: Row<'_>, now: f64, absent: Option<Cell<'_>>) -> bool {
        let get = |name: &str| row.get(name).or(absent);
        let present = |name: &str| get(name).filter(|cell| !cell.is_null());
        let order = |name: &str, operand: &Operand| {
            let cell = present(name)?;
            Some(SortKey::of(Some(cell)).compare(&SortKey::of(Some(operand.cell()))))
        };
        let string = |name: &str| get(name).and_then(Cell::string);
        let has_tag = |name: &str, tag: &String| {
            get(name).is_some_and(|cell| cell.tags().any(|held| held == tag.as_bytes()))
        };
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(key, row, now)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(key, row, now)),
            Self::Not(part) => !part.matches(key, row, now),
            Self::Defaulted(default, part) => part.holds(key, row, now, Some(default.cell())),
            Self::Keys(keys) => keys.contains(key),
            Self::In(name, operands) => {
                let cell = get(name).unwrap_or(Cell::Tagged(b"n"));
                operands.iter().any(|operand| cell.equals(operand.cell()))
            }
            Self::Null(name) => present(name).is_none(),
            Self::Gt(name, operand) => order(name, operand).is_some_and(|order| order.is_gt()),
            Self::Gte(name, operand) => order(name, operand).is_some_and(|order| order.is_ge()),
            Self::Lt(name, operand) => order(name, operand).is_some_and(|order| order.is_lt()),
            Self::Lte(name, operand) => order(name, operand).is_some_and(|order| order.is_le()),
            Self::Startswith(name, part) => {
                string(name).is_some_and(|text| text.starts_with(part.as_bytes()))
            }
            Self::Endswith(name, part) => {
                string(name).is_some_and(|text| text.ends_with(part.as_bytes()))
            }
            Self::Contains(name, part) => {
                string(name).is_some_and(|text| memmem::find(text, part.as_bytes()).is_some())
            }
            Self::AnyTag(name, tags) => tags.iter().any(|tag| has_tag(name, tag)),
            Self::AllTags(name, tags) => tags.iter().all(|tag| has_tag(name, tag)),
            Self::Valid(field, as_of) => {
                let side = |name: &str| row.float(name).unwrap_or(f64::NAN);
                validity::holds(side(field), side(&validity::end_cell(field)), as_of.unwrap_or(now))
            }
        }
    }
}
