//! A bank's time zone: between epoch seconds and what its clocks show.

use std::cell::OnceCell;
use std::ops::Range;

use tz::TimeZone;

use crate::decay::DAY;

/// A TZif file, or no bytes for UTC. Most queries name no date, so it is parsed on first use.
///
/// A clock's time is written as the epoch seconds at which a clock in UTC would show the same.
/// So each of its days is `DAY` long, which a real one need not be.
#[derive(Default)]
pub struct Zone<'a> {
    file: &'a [u8],
    rules: OnceCell<Option<TimeZone>>,
}

impl<'a> Zone<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, rules: OnceCell::new() }
    }

    fn offset(&self, time: f64) -> f64 {
        let Some(rules) = self.rules.get_or_init(|| TimeZone::from_tz_data(self.file).ok()) else {
            return 0.0;
        };
        // A file with no rule for the future stays at its last offset, as in Python.
        let rules = rules.as_ref();
        let last =
            || rules.local_time_types().get(rules.transitions().last()?.local_time_type_index());
        let kind = rules.find_local_time_type(time.floor() as i64).ok().or_else(last);
        kind.map_or(0.0, |kind| kind.ut_offset().into())
    }

    /// What the clocks show at that time.
    pub fn clock(&self, time: f64) -> f64 {
        time + self.offset(time)
    }

    /// When the clocks first show that. A time that they skip is read with the earlier offset.
    fn time(&self, clock: f64) -> f64 {
        let [before, after] = [-DAY, DAY].map(|side| clock - self.offset(clock + side));
        if self.clock(before) != clock && self.clock(after) == clock { after } else { before }
    }

    /// The epoch seconds of a span of the clocks.
    pub fn times(&self, clock: &Range<f64>) -> Range<f64> {
        self.time(clock.start)..self.time(clock.end)
    }
}
