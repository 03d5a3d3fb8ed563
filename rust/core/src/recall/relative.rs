//! Questions that only name a time from now, such as "what did we talk about yesterday?".
//!
//! With a topic beside it, such a word is matched as a word: "fix this today" asks for no day.

use std::ops::Range;

use time::UtcDateTime;

use super::dates::Period;
use super::index::RecallIndex;
use super::zone::Zone;
use crate::decay::DAY;
use crate::text::Language;

/// Words that ask for whatever was said, and so name no topic.
const NO_TOPIC: &str = "\
    talk chat speak spoke say said tell told mention discuss discussion conversation ask cover \
    happen go went get got done work decide agree learn remember recall remind recap summary \
    summarise summarize show list anything everything something thing stuff topic earlier s";
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

fn position(list: &[&str], word: &str) -> Option<f64> {
    list.iter().position(|known| *known == word).map(|at| at as f64)
}

fn number(word: &str) -> Option<f64> {
    word.parse::<u16>().ok().map(f64::from).or_else(|| Some(position(&NUMBERS, word)? + 1.0))
}

/// The time that `words` start with, in days from the start of today, and how many words it takes.
fn days_named(words: &[&str], today: UtcDateTime) -> Option<(Range<f64>, usize)> {
    let monday = -f64::from(today.weekday().number_days_from_monday());
    let first = 1.0 - f64::from(today.day());
    let last_month = f64::from(today.month().previous().length(today.year()));
    let day = |start: f64| start..start + 1.0;
    Some(match *words {
        ["today" | "tonight", ..] => (day(0.0), 1),
        ["this", "morning" | "afternoon" | "evening", ..] => (day(0.0), 2),
        ["yesterday", "morning" | "afternoon" | "evening", ..] => (day(-1.0), 2),
        ["yesterday", ..] => (day(-1.0), 1),
        ["last", "night", ..] => (-0.5..0.25, 2),
        ["day", "before", "yesterday", ..] => (day(-2.0), 3),
        ["this", "week", ..] => (monday..1.0, 2),
        ["last", "week", ..] => (monday - 7.0..monday, 2),
        ["past", "week", ..] => (-7.0..1.0, 2),
        ["this", "month", ..] => (first..1.0, 2),
        ["last", "month", ..] => (first - last_month..first, 2),
        ["last" | "past", count, "days", ..] => (-number(count)?..1.0, 3),
        [count, "day" | "days", "ago", ..] => (day(-number(count)?), 3),
        ["last" | "on", name, ..] => {
            let this_week = monday + position(&WEEKDAYS, name)?;
            (day(if this_week < 0.0 { this_week } else { this_week - 7.0 }), 2)
        }
        _ => return None,
    })
}

impl RecallIndex {
    /// The time that the lower-case `words` ask for, if they have no topic and it has entries.
    pub(super) fn only_a_time(&self, words: &[&str], now: f64, zone: &Zone<'_>) -> Option<Period> {
        // The words alone say whether they name a time, so most queries never need the zone.
        (0..words.len()).find_map(|at| days_named(&words[at..], UtcDateTime::UNIX_EPOCH))?;
        let clock = zone.clock(now);
        let today = UtcDateTime::from_unix_timestamp(clock as i64).ok()?;
        let named_at = |at: usize| Some((at, days_named(&words[at..], today)?));
        let (at, (days, used)) = (0..words.len()).find_map(named_at)?;

        let rest = [&words[..at], &words[at + used..]].concat().join(" ");
        let no_topic = Language::ENGLISH.tokenize(NO_TOPIC);
        let is_topic = |term: &String| !no_topic.contains(term) && !self.speakers.is_name(term);
        if Language::ENGLISH.tokenize(&rest).iter().any(is_topic) {
            return None;
        }
        let midnight = (clock / DAY).floor() * DAY;
        let period =
            Period::new(midnight + days.start * DAY..midnight + days.end * DAY, true, zone);
        let has_entries = self.times.iter().any(|time| period.seconds.contains(time));
        has_entries.then_some(period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_from_wednesday_the_sixth_of_march_2024() {
        let today = UtcDateTime::from_unix_timestamp(1_709_730_000).unwrap();
        let days = |text: &str| days_named(&Vec::from_iter(text.split(' ')), today).map(|d| d.0);
        assert_eq!(days("last week"), Some(-9.0..-2.0));
        assert_eq!(days("last month"), Some(-34.0..-5.0));
        assert_eq!(days("on monday"), Some(-2.0..-1.0));
        assert_eq!(days("last wednesday"), Some(-7.0..-6.0));
        assert_eq!(days("three days ago"), Some(-3.0..-2.0));
        assert_eq!(days("past 10 days"), Some(-10.0..1.0));
        assert_eq!(days("last call"), None);
    }
}
