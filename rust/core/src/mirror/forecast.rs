//! Ceilings on a decay field's scores that hold for the next minutes.
//!
//! Reading one small number for each record is much cheaper than working its ceiling out again.
//! It only decides which records get an exact score, so no answer depends on its age.

use super::columns::ColumnId;
use crate::decay::{self, Curve};
use crate::heap;

/// No record is younger than 864 s to the formula, so in this time a score moves by little.
const SECONDS: f64 = 120.0;
const BLOCK: usize = 256;

pub struct Forecast {
    /// Timestamps, base scores and confidences.
    pub inputs: [ColumnId; 3],
    curve: Curve,
    from: f64,
    /// By slot.
    pub ceilings: Vec<f32>,
}

impl Forecast {
    pub fn new(inputs: [ColumnId; 3], values: [&[f64]; 3], curve: Curve, now: f64) -> Self {
        let count = values[0].len();
        let mut forecast = Self { inputs, curve, from: now, ceilings: vec![0.0; count] };
        for start in (0..count).step_by(BLOCK) {
            forecast.fill(values, start, &mut [0.0; BLOCK][..BLOCK.min(count - start)]);
        }
        forecast
    }

    pub fn holds(&self, curve: Curve, now: f64) -> bool {
        self.curve == curve && (self.from..=self.from + SECONDS).contains(&now)
    }

    /// Follows a change to one slot of the inputs.
    pub fn update(&mut self, values: [&[f64]; 3], slot: usize) {
        heap::reach(&mut self.ceilings, slot, f32::NAN);
        self.fill(values, slot, &mut [0.0]);
    }

    fn fill(&mut self, values: [&[f64]; 3], start: usize, scratch: &mut [f64]) {
        let period = (self.from, self.from + SECONDS);
        decay::ceilings(self.curve, period, 1.0, values.map(|column| &column[start..]), scratch);
        for (ceiling, &wide) in self.ceilings[start..].iter_mut().zip(&*scratch) {
            *ceiling = (wide as f32).next_up();
        }
    }
}
