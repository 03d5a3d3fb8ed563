//! What the wording of a text shows, apart from its terms. The word lists are English.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::dates::Mentions;

/// Worked out once for each passage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cues {
    pub mentions: Mentions,
    pub marks: Marks,
}

/// What is so of a passage, one bit each.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Marks(pub u8);

impl Marks {
    pub const TIME_WORD: u8 = 1;
    /// A capitalised word follows one in lower case. That leaves out most greetings by name.
    pub const NAME: u8 = 1 << 1;
    pub const NUMBER: u8 = 1 << 2;
    /// The entry is a fact outside any conversation.
    pub const STANDS_ALONE: u8 = 1 << 3;
    /// Of the marks above, which are those that signals read.
    pub const COMBINATIONS: usize = 1 << 4;
    pub const FIRST_PERSON: u8 = 1 << 4;
    /// It holds a question.
    pub const ASKS: u8 = 1 << 5;
    /// It is not its entry's first chunk.
    pub const CONTINUES: u8 = 1 << 6;

    #[inline(always)]
    pub fn has(self, mark: u8) -> bool {
        self.0 & mark != 0
    }

    #[inline(always)]
    pub fn add(&mut self, mark: u8, holds: bool) {
        self.0 |= mark * u8::from(holds);
    }
}

/// One sentence of a passage.
#[derive(Debug, Clone, PartialEq)]
pub struct Sentence {
    pub span: Range<usize>,
    pub is_question: bool,
    pub is_first_person: bool,
}

pub const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

/// The words that matter here.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Word {
    Me,
    Number,
    Yesterday,
    Today,
    Tomorrow,
    Recently,
    Last,
    Next,
    Ago,
    Night,
    Day,
    Weekday,
    Week,
    Weeks,
    Month,
    Year,
    Other,
}

impl Word {
    /// By the letters that it starts with, so that "I'm" is "I" and "today," is "today".
    fn of(word: &[u8]) -> Self {
        let (mut lower, mut length) = ([0; 11], 0);
        while length < word.len().min(lower.len()) && word[length].is_ascii_alphabetic() {
            lower[length] = word[length] | 0x20;
            length += 1;
        }
        match &lower[..length] {
            b"" if word.iter().any(u8::is_ascii_digit) => Self::Number,
            b"two" | b"three" | b"four" | b"five" | b"six" | b"seven" | b"eight" | b"nine"
            | b"ten" | b"twice" => Self::Number,
            b"i" | b"im" | b"ive" | b"me" | b"my" | b"we" | b"our" => Self::Me,
            b"yesterday" => Self::Yesterday,
            b"today" | b"tonight" => Self::Today,
            b"tomorrow" => Self::Tomorrow,
            b"recently" => Self::Recently,
            b"last" => Self::Last,
            b"next" => Self::Next,
            b"ago" => Self::Ago,
            b"night" => Self::Night,
            b"days" => Self::Day,
            b"week" | b"weekend" => Self::Week,
            b"weeks" | b"weekends" => Self::Weeks,
            b"month" | b"months" => Self::Month,
            b"year" | b"years" => Self::Year,
            other => match other.strip_suffix(b"s").unwrap_or(other).strip_suffix(b"day") {
                Some(b"mon" | b"tues" | b"wednes" | b"thurs" | b"fri" | b"satur" | b"sun") => {
                    Self::Weekday
                }
                _ => Self::Other,
            },
        }
    }

    fn tells_time(self) -> bool {
        !matches!(self, Self::Me | Self::Number | Self::Night | Self::Day | Self::Other)
    }

    fn mention(self, before: Self) -> Mentions {
        match (before, self) {
            (_, Self::Yesterday) | (Self::Last, Self::Night) => Mentions::YESTERDAY,
            (_, Self::Today) => Mentions::TODAY,
            (_, Self::Tomorrow) => Mentions::TOMORROW,
            (Self::Last, Self::Week | Self::Weekday) | (Self::Day | Self::Week, Self::Ago) => {
                Mentions::LAST_WEEK
            }
            (Self::Weeks, Self::Ago) => Mentions::WEEKS_AGO,
            (Self::Last, Self::Month) => Mentions::LAST_MONTH,
            (Self::Next, Self::Week | Self::Weekday) => Mentions::NEXT_WEEK,
            (Self::Next, Self::Month) => Mentions::NEXT_MONTH,
            _ => Mentions::default(),
        }
    }
}

#[inline]
fn is_capitalised(word: &str) -> bool {
    if word.as_bytes()[0].is_ascii_lowercase() {
        return false;
    }
    let mut letters = word.trim_start_matches(['"', '\'', '“', '(']).chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
}

impl Cues {
    /// Reads a text, and gives `visit` its sentences. They part at spaces, and cover all its words.
    pub fn read(text: &str, mut visit: impl FnMut(Sentence)) -> Self {
        let asks = QUESTION_MARKS.iter().any(|&mark| text.contains(mark));
        let mut cues = Self::default();
        cues.marks.add(Marks::ASKS, asks);
        let (mut start, mut is_first_person, mut before) = (0, false, ("", Word::Other));
        let mut words = text.split_ascii_whitespace().peekable();
        while let Some(word) = words.next() {
            let kind = Word::of(word.as_bytes());
            if kind != Word::Other {
                is_first_person |= kind == Word::Me;
                cues.marks.add(Marks::FIRST_PERSON, is_first_person);
                cues.marks.add(Marks::NUMBER, kind == Word::Number);
                cues.marks.add(Marks::TIME_WORD, kind.tells_time());
                cues.mentions.add(kind.mention(before.1));
            }
            let is_name = is_capitalised(word)
                && before.0.starts_with(char::is_lowercase)
                && before.0.ends_with(char::is_lowercase);
            cues.marks.add(Marks::NAME, is_name);
            before = (word, kind);

            let is_question = asks && word.ends_with(QUESTION_MARKS);
            let is_stop = matches!(word.as_bytes(), [.., b'.' | b'!']);
            if is_question || is_stop || words.peek().is_none() {
                let end = word.as_ptr().addr() - text.as_ptr().addr() + word.len();
                visit(Sentence { span: start..end, is_question, is_first_person });
                (start, is_first_person) = (end, false);
            }
        }
        cues
    }
}

/// The kind of answer that a query asks for.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    pub time: bool,
    pub number: bool,
    /// Of a person, a place or one thing among several.
    pub name: bool,
}

impl Wanted {
    /// Takes the query as lower-case words.
    pub fn by(words: &[&str]) -> Self {
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        let asks_for = |nouns: &str, reach: usize| {
            let is_noun = |word: &&str| nouns.split(' ').any(|noun| noun == *word);
            let mut asking = (0..words.len()).filter(|&at| matches!(words[at], "what" | "which"));
            asking.any(|at| words[at + 1..].iter().take(reach).any(is_noun))
        };
        let places = "place places location locations city cities town towns \
                      state states country countries";
        let asks_how =
            |any: &[&str]| words.windows(2).any(|w| w[0] == "how" && any.contains(&w[1]));
        Self {
            time: has(&["when"]) || asks_how(&["long"]) || asks_for("time date day month year", 1),
            number: asks_how(&["many", "much", "long", "old"]),
            name: has(&["where", "who", "which", "name", "names"]) || asks_for(places, 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cues(text: &str) -> Cues {
        Cues::read(text, |_| ())
    }

    #[test]
    fn time_words_are_whole_words() {
        assert!(cues("We met two Fridays back.").marks.has(Marks::TIME_WORD));
        assert!(!cues("The wagon is elastic.").marks.has(Marks::TIME_WORD));
    }

    #[test]
    fn a_question_may_come_before_the_end() {
        let mut sentences = Vec::new();
        let cues = Cues::read("Did it ship? I was away", |sentence| sentences.push(sentence));
        assert!(cues.marks.has(Marks::ASKS));
        let asked = Sentence { span: 0..12, is_question: true, is_first_person: false };
        let told = Sentence { span: 12..23, is_question: false, is_first_person: true };
        assert_eq!(sentences, [asked, told]);
    }

    #[test]
    fn a_greeting_holds_no_name() {
        assert!(cues("We flew to Évora.").marks.has(Marks::NAME));
        assert!(!cues("Hey Ana! That is kind, Ana. So am I.").marks.has(Marks::NAME));
    }
}
