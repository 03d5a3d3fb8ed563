//! Times that are counted from now, such as "two weeks ago", in English, Spanish, German and French.

use std::ops::Range;

use time::{Date, Month, UtcDateTime};

use crate::decay::DAY;
use crate::secrets::is_one_of;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Unit {
    Minute,
    Hour,
    Day,
    Weekend,
    Week,
    Month,
    Year,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Word {
    Count(u16),
    Few,
    Unit(Unit),
    Weekday(u8),
    /// So many days before today.
    DayBack(u8),
    /// From one hour to another.
    PartOfDay(u8, u8),
    Tonight,
    Night,
    LastNight,
    Recently,
    This,
    Last,
    Past,
    On,
    /// "Ago", and what other languages put in front.
    Ago,
    AgoInFront,
    Other,
}

const COUNTS: [&str; 12] = [
    "a an one un una une einem einer",
    "two couple dos par zwei deux",
    "three tres drei trois",
    "four cuatro vier quatre",
    "five cinco funf cinq",
    "six seis sechs",
    "seven siete sieben sept",
    "eight ocho acht huit",
    "nine nueve neun neuf",
    "ten diez zehn dix",
    "eleven elf onze",
    "twelve doce zwolf douze",
];
const WEEKDAYS: [&str; 7] = [
    "monday lunes montag lundi",
    "tuesday tues martes dienstag mardi",
    "wednesday wed miercoles mittwoch mercredi",
    "thursday thu thurs jueves donnerstag jeudi",
    "friday fri viernes freitag vendredi",
    "saturday sabado samstag samedi",
    "sunday domingo sonntag dimanche",
];

/// The place of the first list that has the word.
pub fn place_among(lists: &[&str], word: &str) -> Option<usize> {
    lists.iter().position(|list| is_one_of(word.as_bytes(), list))
}

pub fn is_weekday(word: &str) -> bool {
    place_among(&WEEKDAYS, word).is_some()
}

impl Word {
    fn of(word: &str) -> Self {
        match word {
            "minute" | "minutes" | "mins" | "minutos" | "minuten" => Self::Unit(Unit::Minute),
            "hour" | "hours" | "hrs" | "hora" | "horas" | "stunde" | "stunden" | "heure"
            | "heures" => Self::Unit(Unit::Hour),
            "day" | "days" | "dia" | "dias" | "tag" | "tage" | "tagen" | "jour" | "jours" => {
                Self::Unit(Unit::Day)
            }
            "weekend" | "finde" | "wochenende" => Self::Unit(Unit::Weekend),
            "week" | "weeks" | "wk" | "wks" | "semana" | "semanas" | "woche" | "wochen"
            | "semaine" | "semaines" => Self::Unit(Unit::Week),
            "month" | "months" | "mes" | "meses" | "monat" | "monate" | "monaten" | "mois" => {
                Self::Unit(Unit::Month)
            }
            "year" | "years" | "yr" | "yrs" | "ano" | "anos" | "jahr" | "jahre" | "jahren"
            | "ans" | "annee" => Self::Unit(Unit::Year),
            "few" | "several" | "unos" | "unas" | "paar" | "einigen" | "quelques" => Self::Few,
            "today" | "hoy" | "heute" | "aujourd" => Self::DayBack(0),
            "yesterday" | "yday" | "ayer" | "gestern" => Self::DayBack(1),
            "anteayer" | "vorgestern" => Self::DayBack(2),
            "morning" | "matin" => Self::PartOfDay(0, 12),
            "afternoon" => Self::PartOfDay(12, 18),
            "evening" | "soir" | "abend" => Self::PartOfDay(17, 24),
            "tonight" => Self::Tonight,
            "night" | "nacht" => Self::Night,
            "anoche" => Self::LastNight,
            "recently" | "lately" | "recientemente" | "ultimamente" | "kurzlich" | "neulich"
            | "recemment" | "dernierement" => Self::Recently,
            "this" | "esta" | "este" | "diese" | "diesen" | "diesem" | "dieses" | "dieser"
            | "ce" | "cette" => Self::This,
            "last" | "previous" | "pasado" | "pasada" | "letzte" | "letzten" | "letztes"
            | "letzter" | "vorige" | "dernier" | "derniere" | "passee" => Self::Last,
            "past" | "ultimos" | "ultimas" | "derniers" | "dernieres" => Self::Past,
            "on" | "el" | "am" => Self::On,
            "ago" | "back" => Self::Ago,
            "hace" | "vor" => Self::AgoInFront,
            _ => (word.parse().ok().map(Self::Count))
                .or_else(|| Some(Self::Count(place_among(&COUNTS, word)? as u16 + 1)))
                .or_else(|| Some(Self::Weekday(place_among(&WEEKDAYS, word)? as u8)))
                .unwrap_or(Self::Other),
        }
    }
}

/// A time as it was named. `days` count from the start of today. One that runs up to the
/// present, such as "the past week", has no end.
#[derive(Debug, PartialEq)]
pub struct Relative {
    pub days: Range<f64>,
    /// People round: "two weeks ago" may be this many days off.
    pub slack: f64,
    pub words: usize,
}

struct Calendar {
    today: Date,
    /// The share of today that has passed.
    hour: f64,
}

impl Calendar {
    fn monday(&self) -> f64 {
        -f64::from(self.today.weekday().number_days_from_monday())
    }

    /// That day of the month, so many months back.
    fn months_back(&self, months: i32, day: u8) -> Option<f64> {
        let number = self.today.year() * 12 + i32::from(u8::from(self.today.month())) - 1 - months;
        let (year, month) = (number / 12, Month::try_from((number % 12 + 1) as u8).ok()?);
        let date = Date::from_calendar_date(year, month, day.min(month.length(year))).ok()?;
        Some((date - self.today).whole_days() as f64)
    }

    /// The day or the moment that lies so far back, and how roughly that is meant.
    fn back(&self, count: u16, unit: Unit) -> Option<(Range<f64>, f64)> {
        let (times, date) = (f64::from(count), self.today.day());
        let moment = |length: f64| (self.hour - times * length..self.hour - times * length, length);
        Some(match unit {
            Unit::Minute => moment(60.0 / DAY),
            Unit::Hour => moment(1.0 / 24.0),
            Unit::Day => (day(-times), if count > 3 { 1.0 } else { 0.0 }),
            Unit::Weekend | Unit::Week => (day(-7.0 * times), 3.0),
            Unit::Month => (day(self.months_back(count.into(), date)?), 15.0),
            Unit::Year => (day(self.months_back(12 * i32::from(count), date)?), 120.0),
        })
    }

    /// The week, month or year that is so many before the present one.
    fn whole(&self, unit: Unit, before: i32) -> Option<Range<f64>> {
        let monday = self.monday() - 7.0 * f64::from(before);
        let january = i32::from(u8::from(self.today.month())) - 1 + 12 * before;
        let days = match unit {
            Unit::Minute | Unit::Hour | Unit::Day => return None,
            // On a weekday, "this weekend" has not been yet.
            Unit::Weekend if monday + 5.0 > 0.0 => return None,
            Unit::Weekend => monday + 5.0..monday + 7.0,
            Unit::Week => monday..monday + 7.0,
            Unit::Month => self.months_back(before, 1)?..self.months_back(before - 1, 1)?,
            Unit::Year => self.months_back(january, 1)?..self.months_back(january - 12, 1)?,
        };
        Some(days.start..days.end.min(1.0))
    }

    fn latest(&self, weekday: u8) -> Range<f64> {
        let this_week = self.monday() + f64::from(weekday);
        day(if this_week < 0.0 { this_week } else { this_week - 7.0 })
    }
}

fn day(start: f64) -> Range<f64> {
    start..start + 1.0
}

/// The time that the folded `words` start with, when the clocks show `clock`. A bare weekday may
/// be a coming one, so it counts only if it `is_past`.
pub fn read(words: &[&str], clock: impl Fn() -> f64, is_past: bool) -> Option<Relative> {
    use Word::{Ago, AgoInFront, Count, Few, Last, Past, Weekday};

    let (skipped, first) = match *words {
        ["il", "y", "a", ..] => (2, AgoInFront),
        ["day", "before", "yesterday", ..] => (2, Word::DayBack(2)),
        ["avant", "hier" | "yesterday", ..] => (1, Word::DayBack(2)),
        ["the", "last", _, "of", ..] => return None,
        ["the", "last", unit, ..] if matches!(Word::of(unit), Word::Unit(_)) => (1, Past),
        ["the", "other", "day", ..] => (2, Word::Recently),
        ["a", "few" | "couple", ..] => (1, Word::of(words[1])),
        _ => (0, Word::of(words.first()?)),
    };
    if first == Word::Other {
        return None;
    }
    // The "of" in "couple of days" and its like say nothing.
    let says_nothing = |at: usize| match (words[at - 1], words[at]) {
        ("couple", "of") | ("par", "de") | ("vor", "ein") => true,
        (_, "un") => words.get(at + 1) == Some(&"par"),
        _ => false,
    };
    let places: Vec<_> =
        (skipped + 1..words.len()).filter(|&at| !says_nothing(at)).take(2).collect();
    let next = |at: usize| places.get(at).map_or(Word::Other, |&at| Word::of(words[at]));
    let clock = clock();
    let today = UtcDateTime::from_unix_timestamp(clock as i64).ok()?.date();
    let calendar = Calendar { today, hour: (clock / DAY).rem_euclid(1.0) };
    let exact = |days: Range<f64>| (days, 0.0);
    let hours = |back: u8, from: u8, to: u8| {
        let [from, to] = [from, to].map(|hour| f64::from(hour) / 24.0 - f64::from(back));
        (from..to, 1.0 / 24.0)
    };
    let up_to_now = |count, unit| Some(exact(calendar.back(count, unit)?.0.start..f64::INFINITY));
    let ((days, slack), taken) = match [first, next(0), next(1)] {
        [Count(count), Word::Unit(unit), Ago] | [AgoInFront, Count(count), Word::Unit(unit)] => {
            (calendar.back(count, unit)?, 2)
        }
        [Few, Word::Unit(unit), Ago] | [AgoInFront, Few, Word::Unit(unit)] => {
            (exact(calendar.back(5, unit)?.0.start..calendar.back(2, unit)?.0.end), 2)
        }
        [Last | Past, Count(count), Word::Unit(unit)] | [Count(count), Past, Word::Unit(unit)] => {
            (up_to_now(count, unit)?, 2)
        }
        [Last | Past, Few, Word::Unit(unit)] => (up_to_now(4, unit)?, 2),
        [Past, Word::Unit(Unit::Weekend), _] => (exact(calendar.whole(Unit::Weekend, 1)?), 1),
        [Past, Word::Unit(unit), _] => (up_to_now(1, unit)?, 1),
        [Last, Word::Unit(Unit::Hour), _] => (up_to_now(1, Unit::Hour)?, 1),
        // Only other languages put it after the unit.
        [Word::Unit(_), Last, _] if matches!(words[places[0]], "last" | "previous") => return None,
        [Last, Word::Unit(unit), _] | [Word::Unit(unit), Last, _] => {
            (exact(calendar.whole(unit, 1)?), 1)
        }
        [Word::This, Word::Unit(unit), _] => (exact(calendar.whole(unit, 0)?), 1),
        [Word::This, Word::PartOfDay(from, to), _] => (hours(0, from, to), 1),
        [Word::Tonight, ..] => (hours(0, 17, 24), 0),
        [Last, Word::Night, _] => (exact(-0.5..0.25), 1),
        [Word::LastNight, ..] => (exact(-0.5..0.25), 0),
        [Last, Weekday(name), _] | [Weekday(name), Last, _] => (exact(calendar.latest(name)), 1),
        [Word::On, Weekday(name), _] if is_past => (exact(calendar.latest(name)), 1),
        [Weekday(name), ..] if is_past => (exact(calendar.latest(name)), 0),
        [Word::DayBack(back), Word::PartOfDay(from, to), _] => (hours(back, from, to), 1),
        [Word::DayBack(back), ..] => (exact(day(-f64::from(back))), 0),
        [Word::Recently, ..] => (exact(-14.0..f64::INFINITY), 0),
        _ => return None,
    };
    let last = if taken == 0 { skipped } else { places[taken - 1] };
    Some(Relative { days, slack, words: last + 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_from_wednesday_the_sixth_of_march_2024() {
        for (spellings, days) in [
            ("last week,semana pasada,letzte woche,semaine derniere", -9.0..-2.0),
            ("last month", -34.0..-5.0),
            ("last weekend", -4.0..-2.0),
            ("this year", -65.0..1.0),
            ("on monday,lundi dernier", -2.0..-1.0),
            ("last wednesday", -7.0..-6.0),
            ("three days ago,hace 3 dias,vor drei tagen,il y a trois jours", -3.0..-2.0),
            ("a couple of weeks ago,hace un par de semanas,2 wks back", -14.0..-13.0),
            ("a few days ago,vor ein paar tagen", -5.0..-1.0),
            ("past 10 days,10 derniers jours", -10.0..f64::INFINITY),
            ("last 6 months", -182.0..f64::INFINITY),
            ("the last week,past week", -7.0..f64::INFINITY),
            ("yesterday morning", -1.0..-0.5),
        ] {
            for text in spellings.split(',') {
                let words = Vec::from_iter(text.split(' '));
                let found = read(&words, || 1_709_730_000.0, true).expect(text);
                assert_eq!((found.days, found.words), (days.clone(), words.len()), "{text}");
            }
        }
        for text in ["last call", "last day", "this weekend", "two weeks", "60000 years ago"] {
            assert_eq!(read(&Vec::from_iter(text.split(' ')), || 1_709_730_000.0, true), None);
        }
    }
}
