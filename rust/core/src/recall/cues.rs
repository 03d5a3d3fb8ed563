//! What the wording of a text shows, apart from its terms. The word lists are English.

/// Worked out once for each passage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cues {
    /// ln(1 + words).
    pub log_words: f32,
    pub asks: bool,
    pub ends_with_question: bool,
    pub has_time_word: bool,
}

const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

fn is_time_word(word: &[u8]) -> bool {
    let mut lower = [0; 10];
    let Some(lower) = lower.get_mut(..word.len()) else { return false };
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    matches!(
        lower.strip_suffix(b"s").unwrap_or(lower),
        b"yesterday"
            | b"today"
            | b"tonight"
            | b"tomorrow"
            | b"ago"
            | b"recently"
            | b"last"
            | b"next"
            | b"week"
            | b"weekend"
            | b"month"
            | b"year"
            | b"monday"
            | b"tuesday"
            | b"wednesday"
            | b"thursday"
            | b"friday"
            | b"saturday"
            | b"sunday"
    )
}

impl Cues {
    pub fn of(text: &str) -> Self {
        Self {
            log_words: (text.split_ascii_whitespace().count() as f32).ln_1p(),
            asks: text.contains(QUESTION_MARKS),
            ends_with_question: text.trim_end().ends_with(QUESTION_MARKS),
            has_time_word: text.as_bytes().split(|b| !b.is_ascii_alphabetic()).any(is_time_word),
        }
    }
}

/// Whether a query, given as lower-case words, asks for a time.
pub fn asks_when(words: &[&str]) -> bool {
    words.contains(&"when")
        || words.windows(2).any(|pair| {
            matches!(
                pair,
                ["how", "long"] | ["what" | "which", "time" | "date" | "day" | "month" | "year"]
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_words_are_whole_words() {
        assert!(Cues::of("We met two Fridays back.").has_time_word);
        assert!(!Cues::of("The wagon is elastic.").has_time_word);
    }

    #[test]
    fn a_question_may_come_before_the_end() {
        let cues = Cues::of("Did it ship? I was away.");
        assert!(cues.asks && !cues.ends_with_question);
    }
}
