//! The days, months and years that a query names or a turn refers to, in the bank's time zone.

use std::ops::Range;

use time::{Date, Month, UtcDateTime};

use super::zone::Zone;
use crate::decay::DAY;

/// A date without a year is tried in at most this many of the bank's latest years.
const MOST_YEARS: i32 = 50;
const MOST_DATES: usize = 8;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A span of epoch seconds that a query names.
#[derive(Debug, PartialEq)]
pub struct Period {
    pub seconds: Range<f64>,
    /// The same, as the zone's clocks show it.
    clock: Range<f64>,
    /// A bare year is too vague to be a match on its own, and may be any number.
    pub is_precise: bool,
}

#[derive(Debug, Clone, Copy)]
struct Named {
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
    let is_short = word.len() == 3 || word == "sept";
    let at = MONTHS.iter().position(|name| *name == word || is_short && name.starts_with(word))?;
    Month::try_from(at as u8 + 1).ok()
}

/// The date that starts at `words[at]`, and how many words it takes.
fn date_at(words: &[&str], at: usize) -> Option<(Named, usize)> {
    let word = |offset: usize| words.get(at + offset).copied().unwrap_or("");
    if let Some(year) = year(word(0)) {
        let month = day(word(1)).filter(|_| word(1).len() == 2).and_then(|m| m.try_into().ok());
        let day = month.and(day(word(2)));
        let used = 1 + usize::from(month.is_some()) + usize::from(day.is_some());
        return Some((Named { year: Some(year), month, day }, used));
    }
    let leading_day = day(word(0));
    let mut used = leading_day.map_or(0, |_| 1 + usize::from(word(1) == "of"));
    let month = month(word(used))?;
    used += 1;
    let day = leading_day.or_else(|| day(word(used)).inspect(|_| used += 1));
    used += usize::from(word(used) == "of");
    let year = year(word(used)).inspect(|_| used += 1);
    // Alone, "may" and "march" are verbs and "Jan" is a name.
    let introduced =
        at > 0 && ["in", "during", "last", "early", "mid", "late"].contains(&words[at - 1]);
    (day.is_some() || year.is_some() || introduced)
        .then_some((Named { year, month: Some(month), day }, used))
}

fn period(named: Named, year: i32, zone: &Zone<'_>) -> Option<Period> {
    let month = named.month.unwrap_or(Month::January);
    let first = Date::from_calendar_date(year, month, named.day.unwrap_or(1)).ok()?;
    let days = match (named.month, named.day) {
        (None, _) => time::util::days_in_year(year),
        (Some(month), None) => month.length(year).into(),
        _ => 1,
    };
    let start = first.midnight().as_utc().unix_timestamp() as f64;
    Some(Period::new(start..start + f64::from(days) * DAY, named.month.is_some(), zone))
}

/// The periods that the lower-case `words` name, in a bank that spans the times `said`.
pub fn named_periods(words: &[&str], said: &Range<f64>, zone: &Zone<'_>) -> Vec<Period> {
    let year_of =
        |t: f64| UtcDateTime::from_unix_timestamp(zone.clock(t) as i64).map_or(1970, |t| t.year());
    let (mut periods, mut at, mut dates) = (Vec::new(), 0, 0);
    while at < words.len() && dates < MOST_DATES {
        let Some((named, used)) = date_at(words, at) else {
            at += 1;
            continue;
        };
        let last = named.year.unwrap_or_else(|| year_of(said.end));
        let first = named.year.unwrap_or_else(|| (year_of(said.start) - 1).max(last - MOST_YEARS));
        periods.extend((first..=last).filter_map(|year| period(named, year, zone)));
        (at, dates) = (at + used, dates + 1);
    }
    periods
}

impl Period {
    pub fn new(clock: Range<f64>, is_precise: bool, zone: &Zone<'_>) -> Self {
        Self { seconds: zone.times(&clock), clock, is_precise }
    }

    /// 1 within it, and a quarter at four weeks from it.
    #[inline]
    pub fn nearness(&self, time: f64) -> f32 {
        let apart = (self.seconds.start - time).max(time - self.seconds.end).max(0.0);
        let root = 1.0 / (1.0 + (apart * (1.0 / (28.0 * DAY))) as f32);
        root * root
    }
}

/// The times that a text refers to from the day on which it was said, one bit each.
#[derive(Debug, Clone, Copy, Default)]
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

    const MAY_8_2023: f64 = 1_683_504_000.0;

    fn days(query: &str) -> Vec<(f64, f64)> {
        let words: Vec<_> = query.split(' ').collect();
        let from_may_8 = |seconds: f64| (seconds - MAY_8_2023) / DAY;
        let periods = named_periods(&words, &(MAY_8_2023..MAY_8_2023), &Zone::default());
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
