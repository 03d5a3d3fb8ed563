//! What the wording of a text shows, apart from its terms. The word lists are English.

use std::ops::Range;

use super::dates::Mentions;

/// Worked out once for each passage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cues {
    pub mentions: Mentions,
    pub asks: bool,
    pub ends_with_question: bool,
    pub has_time_word: bool,
    /// A capitalised word follows one in lower case. That leaves out most greetings by name.
    pub has_name: bool,
}

/// One sentence of a passage.
#[derive(Debug, Clone, PartialEq)]
pub struct Sentence {
    pub span: Range<usize>,
    pub is_question: bool,
    pub is_first_person: bool,
}

const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

/// The words that matter here.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Word {
    Me,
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
        for (to, from) in lower.iter_mut().zip(word.iter().take_while(|b| b.is_ascii_alphabetic()))
        {
            (*to, length) = (from | 0x20, length + 1);
        }
        match &lower[..length] {
            b"i" | b"me" | b"my" | b"we" | b"our" => Self::Me,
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
        !matches!(self, Self::Me | Self::Night | Self::Day | Self::Other)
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

fn is_capitalised(word: &str) -> bool {
    let mut letters = word.trim_start_matches(['"', '\'', '“', '(']).chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
}

impl Cues {
    /// Reads a text, and gives `visit` its sentences. They part at spaces, and cover all its words.
    pub fn read(text: &str, mut visit: impl FnMut(Sentence)) -> Self {
        let mut cues = Self {
            asks: text.contains(QUESTION_MARKS),
            ends_with_question: text.trim_end().ends_with(QUESTION_MARKS),
            ..Self::default()
        };
        let (mut start, mut is_first_person, mut before) = (0, false, ("", Word::Other));
        let mut words = text.split_ascii_whitespace().peekable();
        while let Some(word) = words.next() {
            let kind = Word::of(word.as_bytes());
            is_first_person |= kind == Word::Me;
            cues.has_time_word |= kind.tells_time();
            cues.mentions.add(kind.mention(before.1));
            cues.has_name |= is_capitalised(word)
                && before.0.starts_with(char::is_lowercase)
                && before.0.ends_with(char::is_lowercase);
            before = (word, kind);

            let is_question = word.ends_with(QUESTION_MARKS);
            if is_question || word.ends_with(['.', '!']) || words.peek().is_none() {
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
    pub place: bool,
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
        Self {
            time: has(&["when"])
                || words.windows(2).any(|pair| pair == ["how", "long"])
                || asks_for("time date day month year", 1),
            place: has(&["where"]) || asks_for(places, 2),
            name: has(&["where", "who", "which", "name", "names"]),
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
        assert!(cues("We met two Fridays back.").has_time_word);
        assert!(!cues("The wagon is elastic.").has_time_word);
    }

    #[test]
    fn a_question_may_come_before_the_end() {
        let mut sentences = Vec::new();
        let cues = Cues::read("Did it ship? I was away", |sentence| sentences.push(sentence));
        assert!(cues.asks && !cues.ends_with_question);
        let asked = Sentence { span: 0..12, is_question: true, is_first_person: false };
        let told = Sentence { span: 12..23, is_question: false, is_first_person: true };
        assert_eq!(sentences, [asked, told]);
    }

    #[test]
    fn a_greeting_holds_no_name() {
        assert!(cues("We flew to Évora.").has_name);
        assert!(!cues("Hey Ana! That is kind, Ana. So am I.").has_name);
    }
}
