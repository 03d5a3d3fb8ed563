//! Numbers of the rows, laid out by slot. A column is built when a query first needs it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::forecast::Forecast;
use super::records::Records;
use crate::decay::Curve;
use crate::heap;
use crate::row::{CREATED, Cell, Row};
use crate::validity::{Intervals, Mask};

/// Slows a row's decay as that much more confidence would.
const LIFT: &str = "#lift";

/// How a cell becomes a number. A column holds NaN where there is none, and in vacant slots.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reading {
    /// A float as it is.
    Float,
    /// Any number, or the position of a date or a time.
    Magnitude,
    /// A base score: a finite number, else 1.
    Base,
    /// A timestamp, else the creation time.
    Time,
    /// The confidence that bends decay: a float, plus any lift that the row has.
    Bend,
    /// A number that only equal cells share.
    Hash,
}

impl Reading {
    fn read(self, row: Row<'_>, name: &str) -> f64 {
        let cell = row.get(name);
        let value = match self {
            Self::Float => cell.and_then(Cell::float),
            Self::Magnitude => cell.and_then(Cell::magnitude),
            Self::Base => cell.and_then(Cell::number).filter(|base| base.is_finite()).or(Some(1.0)),
            Self::Time => cell.and_then(Cell::float).or_else(|| row.float(CREATED)),
            Self::Bend => cell.and_then(Cell::float).map(|c| c + row.float(LIFT).unwrap_or(0.0)),
            Self::Hash => cell.map(|cell| match cell {
                Cell::Number(number) => number,
                Cell::Tagged(bytes) => (xxh3_64(bytes) >> 11) as f64,
            }),
        };
        value.unwrap_or(f64::NAN)
    }
}

#[derive(Serialize, Deserialize)]
struct Column {
    name: String,
    reading: Reading,
    values: Vec<f64>,
    /// How many values are not NaN.
    held: usize,
    /// At least 0, and at least any value that it has held.
    ceiling: f64,
}

impl Column {
    fn set(&mut self, slot: usize, row: Option<Row<'_>>) {
        let value = row.map_or(f64::NAN, |row| self.reading.read(row, &self.name));
        let old = std::mem::replace(heap::reach(&mut self.values, slot, f64::NAN), value);
        self.ceiling = self.ceiling.max(value);
        self.held = self.held + usize::from(!value.is_nan()) - usize::from(!old.is_nan());
    }
}

/// Names a column of one `Columns`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ColumnId(usize);

#[derive(Default, Serialize, Deserialize)]
pub struct Columns {
    all: Vec<Column>,
    #[serde(skip)]
    forecasts: Vec<Forecast>,
    /// By the starts and ends that they are of.
    #[serde(skip)]
    masks: Vec<(Vec<[ColumnId; 2]>, Mask)>,
}

fn intervals<'a>(all: &'a [Column], ids: &[[ColumnId; 2]]) -> Intervals<'a> {
    ids.iter().map(|sides| sides.map(|id| all[id.0].values.as_slice())).collect()
}

/// The timestamps, base scores and confidences that a decay field's cells name.
pub fn of_decay(names: &[String]) -> [(&str, Reading); 3] {
    [(0, Reading::Time), (1, Reading::Base), (2, Reading::Bend)]
        .map(|(at, reading)| (names.get(at).map_or("", String::as_str), reading))
}

impl Columns {
    pub fn find(&self, name: &str, reading: Reading) -> Option<ColumnId> {
        self.all.iter().position(|c| c.reading == reading && c.name == name).map(ColumnId)
    }

    /// Finds the column, or builds it.
    pub fn require(&mut self, records: &Records, name: &str, reading: Reading) -> ColumnId {
        self.find(name, reading).unwrap_or_else(|| {
            let values = vec![f64::NAN; records.slot_count()];
            let mut column = Column { name: name.into(), reading, values, held: 0, ceiling: 0.0 };
            records.iter().for_each(|(slot, record)| column.set(slot, Some(record.row())));
            self.all.push(column);
            ColumnId(self.all.len() - 1)
        })
    }

    pub fn require_decay(&mut self, records: &Records, names: &[String]) -> [ColumnId; 3] {
        of_decay(names).map(|(name, reading)| self.require(records, name, reading))
    }

    /// Makes sure that there are ceilings for these inputs which hold now.
    pub fn require_forecast(&mut self, inputs: [ColumnId; 3], curve: Curve, now: f64) {
        if self.forecast(inputs, curve, now).is_none() {
            self.forecasts.retain(|forecast| forecast.inputs != inputs);
            self.forecasts.push(Forecast::new(
                inputs,
                inputs.map(|id| self.values(id)),
                curve,
                now,
            ));
        }
    }

    pub fn forecast(&self, inputs: [ColumnId; 3], curve: Curve, now: f64) -> Option<&[f32]> {
        let fits = |forecast: &&Forecast| forecast.inputs == inputs && forecast.holds(curve, now);
        self.forecasts.iter().find(fits).map(|forecast| forecast.ceilings.as_slice())
    }

    /// Brings the mask of these intervals to `as_of`, and returns its number.
    pub fn require_mask(&mut self, ids: &[[ColumnId; 2]], slots: usize, as_of: f64) -> usize {
        let number = self.masks.iter().position(|(known, _)| known == ids).unwrap_or_else(|| {
            self.masks.push((ids.into(), Mask::default()));
            self.masks.len() - 1
        });
        self.masks[number].1.advance(&intervals(&self.all, ids), slots, as_of);
        number
    }

    /// The number of the mask of these intervals, if that is at `as_of` already.
    pub fn find_mask(&self, ids: &[[ColumnId; 2]], slots: usize, as_of: f64) -> Option<usize> {
        self.masks.iter().position(|(known, mask)| known == ids && mask.is_at(slots, as_of))
    }

    pub fn mask(&self, number: usize) -> &Mask {
        &self.masks[number].1
    }

    pub fn intervals(&self, ids: &[[ColumnId; 2]]) -> Intervals<'_> {
        intervals(&self.all, ids)
    }

    /// A number of 0 or more that no value in the column is above.
    pub fn ceiling(&self, id: ColumnId) -> f64 {
        self.all[id.0].ceiling
    }

    pub fn values(&self, id: ColumnId) -> &[f64] {
        &self.all[id.0].values
    }

    /// How many records have a value in the column.
    pub fn held(&self, id: ColumnId) -> usize {
        self.all[id.0].held
    }

    pub fn update(&mut self, slot: usize, row: Option<Row<'_>>) {
        self.all.iter_mut().for_each(|column| column.set(slot, row));
        self.masks.iter_mut().for_each(|(_, mask)| mask.note_change(slot));
        for forecast in &mut self.forecasts {
            forecast.update(forecast.inputs.map(|id| self.all[id.0].values.as_slice()), slot);
        }
    }

    pub fn bytes(&self) -> usize {
        let columns = self.all.iter().map(|column| heap::of_vec(&column.values));
        let forecasts = self.forecasts.iter().map(|forecast| heap::of_vec(&forecast.ceilings));
        let masks = self.masks.iter().map(|(_, mask)| mask.bytes());
        heap::of_vec(&self.all) + columns.chain(forecasts).chain(masks).sum::<usize>()
    }
}
