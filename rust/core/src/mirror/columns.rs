//! Numbers of the rows, laid out by slot. A column is built when a query first needs it.

use super::records::Records;
use crate::row::{CREATED, Cell, Row};

/// How a cell becomes a number. A column holds NaN where there is none, and in vacant slots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// A float as it is.
    Float,
    /// Any number, or the position of a date or a time.
    Magnitude,
    /// A base score: a finite number, else 1.
    Base,
    /// A timestamp, else the creation time.
    Time,
}

impl Reading {
    fn read(self, row: Row<'_>, name: &str) -> f64 {
        let cell = row.get(name);
        let value = match self {
            Self::Float => cell.and_then(Cell::float),
            Self::Magnitude => cell.and_then(Cell::magnitude),
            Self::Base => cell.and_then(Cell::number).filter(|base| base.is_finite()).or(Some(1.0)),
            Self::Time => cell.and_then(Cell::float).or_else(|| row.float(CREATED)),
        };
        value.unwrap_or(f64::NAN)
    }
}

struct Column {
    name: String,
    reading: Reading,
    values: Vec<f64>,
    /// How many values are not NaN.
    held: usize,
}

impl Column {
    fn set(&mut self, slot: usize, row: Option<Row<'_>>) {
        let value = row.map_or(f64::NAN, |row| self.reading.read(row, &self.name));
        if slot >= self.values.capacity() {
            self.values.reserve_exact(slot / 8 + 16);
        }
        self.values.resize(self.values.len().max(slot + 1), f64::NAN);
        let old = std::mem::replace(&mut self.values[slot], value);
        self.held = self.held + usize::from(!value.is_nan()) - usize::from(!old.is_nan());
    }
}

/// Names a column of one `Columns`.
#[derive(Debug, Clone, Copy)]
pub struct ColumnId(usize);

#[derive(Default)]
pub struct Columns(Vec<Column>);

impl Columns {
    /// Finds the column, or builds it.
    pub fn require(&mut self, records: &Records, name: &str, reading: Reading) -> ColumnId {
        let known = self.0.iter().position(|c| c.reading == reading && c.name == name);
        ColumnId(known.unwrap_or_else(|| {
            let values = vec![f64::NAN; records.slot_count()];
            let mut column = Column { name: name.into(), reading, values, held: 0 };
            records.iter().for_each(|(slot, record)| column.set(slot, Some(record.row())));
            self.0.push(column);
            self.0.len() - 1
        }))
    }

    /// The timestamps, base scores and confidences that a decay field's cells name.
    pub fn require_decay(&mut self, records: &Records, names: &[String]) -> [ColumnId; 3] {
        [(0, Reading::Time), (1, Reading::Base), (2, Reading::Float)].map(|(at, reading)| {
            self.require(records, names.get(at).map_or("", String::as_str), reading)
        })
    }

    pub fn values(&self, id: ColumnId) -> &[f64] {
        &self.0[id.0].values
    }

    /// How many records have a value in the column.
    pub fn held(&self, id: ColumnId) -> usize {
        self.0[id.0].held
    }

    pub fn update(&mut self, slot: usize, row: Option<Row<'_>>) {
        self.0.iter_mut().for_each(|column| column.set(slot, row));
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|column| column.values.capacity() * size_of::<f64>()).sum()
    }
}
