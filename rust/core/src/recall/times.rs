//! The times that a query asks about, and the words that name them.

use std::cell::LazyCell;
use std::ops::Range;

use super::dates::{self, Period};
use super::relative::{self, is_weekday, place_among};
use super::zone::Zone;
use crate::decay::DAY;
use crate::text::{Language, plain_words};

const MOST_TIMES: usize = 8;
const SINCE: &str = "since desde seit depuis";
/// Words that show a query to be about what has been.
const LOOKS_BACK: &str = "did was were had said told talked discussed happened dije hice hablamos \
    comi paso habe hab haben war hatte avons etait parle dit";
/// "Hier" is yesterday only beside one of these. In German it means "here".
const FRENCH: &str = "je j qu quoi tu nous est de depuis soir matin";
/// Words that ask for whatever was said, and so name no topic.
const NO_TOPIC: &str = "\
    talk chat speak spoke say said tell told mention discuss discussion conversation ask cover \
    happen go went get got done work decide agree learn remember recall remind recap summary \
    summarise summarize show list anything everything something thing stuff topic earlier s u since \
    de que qué te la el los en lo dije conte hablamos hice paso sobre desde \
    was woruber uber haben habe hab wir ich dir gesprochen geredet gesagt erzahlt gemacht den im seit \
    quoi qu est ce on a avons nous j je t ai parle dit fait le hui depuis";
/// What may stand around a time that is given alone.
const AROUND: &str = "the in of earlier la el en los las im der den le les l hui";

#[derive(Default)]
pub struct Times {
    pub periods: Vec<Period>,
    /// The places of the words that count from now. They would only find the talk of other days.
    pub spent: Vec<Range<usize>>,
    /// Whether the query has no topic beside them.
    pub stand_alone: bool,
}

/// A time from now at the start of `words`: its span on the clocks, its slack, and its length.
fn from_now(
    words: &[&str],
    clock: impl Fn() -> f64,
    is_past: bool,
) -> Option<(Range<f64>, f64, usize)> {
    let found = relative::read(words, &clock, is_past)?;
    let midnight = (clock() / DAY).floor() * DAY;
    let span = midnight + found.days.start * DAY..midnight + found.days.end * DAY;
    Some((span, found.slack * DAY, found.words))
}

fn with_hier<'a>(words: &[&'a str], is_french: bool) -> Vec<&'a str> {
    words.iter().map(|&word| if is_french && word == "hier" { "yesterday" } else { word }).collect()
}

impl Times {
    /// Reads folded words, for a bank that spans the times in `era`.
    pub fn read(
        words: &[&str],
        now: f64,
        era: &Range<f64>,
        zone: &Zone<'_>,
        is_name: impl Fn(&str) -> bool,
    ) -> Self {
        // The words alone say whether they name a time, so most queries never need the zone.
        let clock = LazyCell::new(|| zone.clock(now));
        let is_french = words.iter().any(|word| place_among(&[FRENCH], word).is_some());
        let words = &with_hier(words, is_french);
        let looks_back = words.iter().any(|word| place_among(&[LOOKS_BACK], word).is_some());
        let (mut times, mut at, mut named, mut todays) = (Self::default(), 0, 0, Vec::new());
        let mut dates = Vec::new();
        while at < words.len() && named + todays.len() < MOST_TIMES {
            let is_open = at > 0 && place_among(&[SINCE], words[at - 1]).is_some();
            let open = |start: f64| Period::new(start..*clock + DAY, true, zone);
            let (before, is_past) = (times.periods.len(), looks_back || is_open);
            if let Some((span, slack, length)) = from_now(&words[at..], || *clock, is_past) {
                let is_today = *clock - span.start < DAY && span.end > *clock;
                let span = span.start - slack..span.end.min(*clock + DAY) + slack;
                let period = if is_open { open(span.start) } else { Period::new(span, true, zone) };
                let found = (period.counted_from(now), at - usize::from(is_open)..at + length);
                if is_today && !is_past {
                    todays.push(found);
                } else {
                    times.add(found);
                }
                at += length;
            } else if let Some((date, length)) = dates::date_at(words, at) {
                if is_open {
                    times.periods.extend(date.latest(*clock).map(|span| open(span.start)));
                } else {
                    times.periods.extend(date.periods(era, zone));
                }
                if times.periods[before..].iter().any(|period| period.is_precise) {
                    dates.push(at..at + length);
                }
                at += length;
            } else {
                at += 1;
            }
            named += usize::from(times.periods.len() > before);
        }
        // Beside a topic "today" is mostly a word: "fix this today" asks for no day.
        let spent =
            || times.spent.iter().chain(&dates).chain(todays.iter().map(|(_, places)| places));
        if spent().next().is_some() {
            let rest = (0..words.len()).filter(|at| !spent().any(|places| places.contains(at)));
            let rest: Vec<_> = rest.map(|at| words[at]).collect();
            let terms = Language::ENGLISH.tokenize(&rest.join(" "));
            // "How are you today?" has no topic either, but asks for nothing that was said.
            let asks = todays.is_empty() || rest.is_empty() || !terms.is_empty();
            times.stand_alone = asks && names_no_topic(&terms, is_name);
        }
        if times.stand_alone {
            todays.into_iter().for_each(|found| times.add(found));
        } else {
            // What was planned for Saturday was mostly said on another day, and in that word.
            times.spent.retain(|places| !words[places.clone()].iter().any(|w| is_weekday(w)));
        }
        times
    }

    fn add(&mut self, (period, places): (Period, Range<usize>)) {
        self.periods.push(period);
        self.spent.push(places);
    }
}

fn names_no_topic(terms: &[String], is_name: impl Fn(&str) -> bool) -> bool {
    let no_topic = Language::ENGLISH.tokenize(NO_TOPIC);
    terms.iter().all(|term| no_topic.contains(term) || is_name(term))
}

/// The epoch seconds that a text such as "last week" or "May" names, if that is all that it says.
/// One that runs up to the present has no end. `zone` is a TZif file.
pub fn span_named(text: &str, now: f64, zone: &[u8]) -> Option<Range<f64>> {
    let (plain, zone) = (plain_words(text), Zone::new(zone));
    // "May '25" would be read as the 25th.
    if text.split(['\'', '’']).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    {
        return None;
    }
    let mut words = with_hier(&Vec::from_iter(plain.iter().map(String::as_str)), true);
    let is_around = |word: &&str| place_among(&[AROUND, SINCE], word).is_some();
    let clock = zone.clock(now);
    words.insert(0, "in");
    let named_at = |at: usize| {
        let counted =
            from_now(&words[at..], || clock, true).map(|(span, _, length)| (span, length));
        let (span, length) = counted.or_else(|| {
            // Figures alone are for the reader of ISO 8601, which knows when they are wrong.
            let (date, length) = dates::date_at(&words, at)?;
            let has_name =
                words[at..at + length].iter().any(|word| word.starts_with(char::is_alphabetic));
            (has_name || length == 1).then_some(())?;
            Some((date.latest(clock)?, length))
        })?;
        words[..at].iter().chain(&words[at + length..]).all(is_around).then(|| zone.times(&span))
    };
    (1..words.len().min(4)).find_map(named_at)
}
