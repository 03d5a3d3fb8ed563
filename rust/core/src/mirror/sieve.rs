//! Conditions that columns answer, so that a query for a few records reads no other row.

use serde::Deserialize;

use super::columns::{Columns, Reading};
use super::records::Records;

/// A condition on cells. Each cell that it names costs a column from then on.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sieve {
    /// Every part holds.
    All(Vec<Sieve>),
    /// Some part holds.
    Any(Vec<Sieve>),
    /// The row has the cell.
    Has(String),
    /// The cell is a float of at least this.
    Gte(String, f64),
    /// The cell is a float of at most this.
    Lte(String, f64),
}

impl Sieve {
    /// Whether each slot passes.
    pub(super) fn passes(&self, columns: &mut Columns, records: &Records) -> Vec<bool> {
        let (name, reading, low, high) = match self {
            Self::All(parts) | Self::Any(parts) => {
                let is_all = matches!(self, Self::All(_));
                let mut passed = vec![is_all; records.slot_count()];
                for part in parts {
                    for (so_far, next) in passed.iter_mut().zip(part.passes(columns, records)) {
                        *so_far = if is_all { *so_far & next } else { *so_far | next };
                    }
                }
                return passed;
            }
            Self::Has(name) => (name, Reading::Presence, 1.0, 1.0),
            Self::Gte(name, low) => (name, Reading::Float, *low, f64::INFINITY),
            Self::Lte(name, high) => (name, Reading::Float, f64::NEG_INFINITY, *high),
        };
        let id = columns.require(records, name, reading);
        columns.values(id).iter().map(|&value| (low <= value) & (value <= high)).collect()
    }
}
