//! The days, months and years that a query names or a turn refers to, in the bank's time zone.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use time::{Date, Month, UtcDateTime};

use super::relative::place_among;
use super::zone::Zone;
use crate::decay::DAY;

/// A date without a year is tried in at most this many of the bank's latest years.
const MOST_YEARS: i32 = 50;
const MONTHS: [&str; 12] = [
    "january jan enero januar janvier",
    "february feb febrero februar fevrier",
    "march mar marzo marz mars",
    "april apr abril avril",
    "may mayo mai",
    "june jun junio juni juin",
    "july jul julio juli juillet",
    "august aug agosto aout",
    "september sep sept septiembre septembre",
    "october oct octubre oktober octobre",
    "november nov noviembre novembre",
    "december dec diciembre dezember decembre",
];
/// Alone, "may" and "march" are verbs and "Jan" is a name.
const BEFORE_A_MONTH: &str = "in during last early mid late since en desde im seit depuis";
const BEFORE_A_DAY: &str = "on the of from until by before after";
/// A date's pull falls to a quarter at this distance, or sooner if it was counted from now.
const LONGEST_REACH: f64 = 28.0 * DAY;

/// A span of epoch seconds that a query names.
#[derive(Debug, PartialEq)]
pub struct Period {
    pub seconds: Range<f64>,
    /// The same, as the zone's clocks show it.
    clock: Range<f64>,
    reach: f64,
    /// A bare year is too vague to be a match on its own, and may be any number.
    pub is_precise: bool,
}

/// A date as it was written.
#[derive(Debug, Clone, Copy)]
pub struct Named {
    year: Option<i32>,
    month: Option<Month>,
    day: Option<u8>,
}

fn year(word: &str) -> Option<i32> {
    word.parse().ok().filter(|year| word.len() == 4 && (1900..2200).contains(year))
}

fn day(word: &str) -> Option<u8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
    digits.unwrap_or(word).parse().ok().filter(|day| (1..=31).contains(day))
}

fn month(word: &str) -> Option<Month> {
    Month::try_from(place_among(&MONTHS, word)? as u8 + 1).ok()
}

/// The date that starts at `words[at]`, and how many words it takes.
pub fn date_at(words: &[&str], at: usize) -> Option<(Named, usize)> {
    let word = |offset: usize| words.get(at + offset).copied().unwrap_or("");
    if let Some(year) = year(word(0)) {
        let month = day(word(1)).filter(|_| word(1).len() == 2).and_then(|m| m.try_into().ok());
        let day = month.and(day(word(2)));
        let used = 1 + usize::from(month.is_some()) + usize::from(day.is_some());
        return Some((Named { year: Some(year), month, day }, used));
    }
    let leading_day = day(word(0));
    let mut used = leading_day.map_or(0, |_| 1 + usize::from(matches!(word(1), "of" | "de")));
    let month = month(word(used))?;
    used += 1;
    let day = leading_day.or_else(|| day(word(used)).inspect(|_| used += 1));
    used += usize::from(matches!(word(used), "of" | "de"));
    let year = year(word(used)).inspect(|_| used += 1);
    let introduced = at > 0 && place_among(&[BEFORE_A_MONTH], words[at - 1]).is_some();
    // As in "Python 3 may break this".
    let is_verb = word(1) == "may"
        && word(0).bytes().all(|byte| byte.is_ascii_digit())
        && at > 0
        && place_among(&[BEFORE_A_MONTH, BEFORE_A_DAY], words[at - 1]).is_none();
    (day.is_some() && !is_verb || year.is_some() || introduced)
        .then_some((Named { year, month: Some(month), day }, used))
}

fn year_of(clock: f64) -> i32 {
    UtcDateTime::from_unix_timestamp(clock as i64).map_or(1970, |time| time.year())
}

impl Named {
    /// As the clocks show it.
    fn in_year(self, year: i32) -> Option<Range<f64>> {
        let month = self.month.unwrap_or(Month::January);
        let first = Date::from_calendar_date(year, month, self.day.unwrap_or(1)).ok()?;
        let days = match (self.month, self.day) {
            (None, _) => time::util::days_in_year(year),
            (Some(month), None) => month.length(year).into(),
            _ => 1,
        };
        let start = first.midnight().as_utc().unix_timestamp() as f64;
        Some(start..start + f64::from(days) * DAY)
    }

    /// What it may mean in a bank that spans the times `said`.
    pub fn periods(self, said: &Range<f64>, zone: &Zone<'_>) -> impl Iterator<Item = Period> {
        let last = self.year.unwrap_or_else(|| year_of(zone.clock(said.end)));
        let first = || (year_of(zone.clock(said.start)) - 1).max(last - MOST_YEARS);
        let spans = (self.year.unwrap_or_else(first)..=last).filter_map(move |y| self.in_year(y));
        spans.map(move |span| Period::new(span, self.month.is_some(), zone))
    }

    /// Without a year, it is the last one that has begun.
    pub fn latest(self, clock: f64) -> Option<Range<f64>> {
        let begun = |back| self.in_year(year_of(clock) - back).filter(|span| span.start <= clock);
        self.year.map_or_else(|| (0..=8).find_map(begun), |year| self.in_year(year))
    }
}

impl Period {
    pub fn new(clock: Range<f64>, is_precise: bool, zone: &Zone<'_>) -> Self {
        Self { seconds: zone.times(&clock), clock, reach: LONGEST_REACH, is_precise }
    }

    /// The nearer a time is, the better people know it.
    pub fn counted_from(self, now: f64) -> Self {
        Self { reach: ((now - self.seconds.start) / 3.0).clamp(DAY / 2.0, LONGEST_REACH), ..self }
    }

    /// 1 within it, and less the further from it.
    #[inline]
    pub fn nearness(&self, time: f64) -> f32 {
        let apart = (self.seconds.start - time).max(time - self.seconds.end).max(0.0);
        let root = 1.0 / (1.0 + (apart / self.reach) as f32);
        root * root
    }
}

/// The times that a text refers to from the day on which it was said, one bit each.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mentions(u8);

/// What each bit of `Mentions` spans, in days from the start of that day.
const MENTIONED_DAYS: [Range<f64>; 8] =
    [-1.0..0.0, 0.0..1.0, 1.0..2.0, -10.0..0.0, -28.0..-6.0, -45.0..-15.0, 1.0..14.0, 15.0..45.0];

/// No mention reaches further than this, in any zone.
const FURTHEST_MENTION: f64 = 48.0 * DAY;

impl Mentions {
    pub const YESTERDAY: Self = Self(1);
    pub const TODAY: Self = Self(1 << 1);
    pub const TOMORROW: Self = Self(1 << 2);
    pub const LAST_WEEK: Self = Self(1 << 3);
    pub const WEEKS_AGO: Self = Self(1 << 4);
    pub const LAST_MONTH: Self = Self(1 << 5);
    pub const NEXT_WEEK: Self = Self(1 << 6);
    pub const NEXT_MONTH: Self = Self(1 << 7);

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// Whether any of them overlaps the period, in a text that was said at `said`.
    #[inline]
    pub fn meet(self, period: &Period, said: f64, zone: &Zone<'_>) -> bool {
        let apart = (period.seconds.start - said).max(said - period.seconds.end);
        if self.0 == 0 || apart > FURTHEST_MENTION {
            return false;
        }
        let day = (zone.clock(said) / DAY).floor();
        let (from, to) = (period.clock.start / DAY - day, period.clock.end / DAY - day);
        let mut spans = MENTIONED_DAYS.iter().enumerate();
        spans.any(|(bit, days)| self.0 >> bit & 1 == 1 && days.start < to && from < days.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recall::times::Times;

    const MAY_8_2023: f64 = 1_683_504_000.0;

    fn days(query: &str) -> Vec<(f64, f64)> {
        let words: Vec<_> = query.split(' ').collect();
        let from_may_8 = |seconds: f64| (seconds - MAY_8_2023) / DAY;
        let (era, zone) = (MAY_8_2023..MAY_8_2023, Zone::default());
        let Times { periods, .. } = Times::read(&words, MAY_8_2023, &era, &zone, |_| false);
        periods.iter().map(|p| (from_may_8(p.seconds.start), from_may_8(p.seconds.end))).collect()
    }

    #[test]
    fn spellings_of_a_day() {
        for query in ["on 8 may 2023", "may 8th 2023", "the 8th of may 2023", "2023 05 08"] {
            assert_eq!(days(query), [(0.0, 1.0)], "{query}");
        }
    }

    #[test]
    fn months_and_years() {
        assert_eq!(days("in may 2023"), [(-7.0, 24.0)]);
        assert_eq!(days("in may"), [(-372.0, -341.0), (-7.0, 24.0)]);
        assert_eq!(days("in 2023"), [(-127.0, 238.0)]);
    }

    #[test]
    fn words_that_only_look_like_dates() {
        for query in ["may i march on", "port 8080", "ask jan", "30 february 2023"] {
            assert_eq!(days(query), [], "{query}");
        }
    }
}
