//! Makes the spellings of one word equal.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_script::{Script, UnicodeScript};

/// NFKC, with plain apostrophes and hyphens, and without the invisible marks inside words.
pub fn normalize(text: &str) -> String {
    let plain = |c| match c {
        '’' | '‘' | 'ʼ' | '´' => Some('\''),
        '\u{2010}' | '\u{2011}' => Some('-'),
        // Soft hyphen, Arabic stretching, joiners, direction marks and variation selectors.
        '\u{ad}' | '\u{640}' | '\u{200c}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => None,
        // NFKC would turn these into letters of the word before them.
        '™' | '℠' => Some(' '),
        // Honorific signs, each of which NFKC would spell out as a whole phrase.
        '\u{fdfa}' | '\u{fdfb}' => Some(' '),
        _ => Some(c),
    };
    text.chars().filter_map(plain).nfkc().collect()
}

/// Full case folding: "Straße" and "STRASSE" both give "strasse".
pub fn fold_case(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    // The default folding of the Turkish İ leaves a stray dot.
    caseless::default_case_fold_str(&word.replace('İ', "i")).nfc().collect()
}

/// Drops the marks that writers often leave out. Elsewhere, as in Devanagari, marks are vowels.
pub fn fold_accents(word: &str) -> String {
    let mut folded = String::with_capacity(word.len());
    let mut marks_are_optional = false;
    for c in word.nfd() {
        if !is_combining_mark(c) {
            marks_are_optional = c == 'е' // Cyrillic, for ё
                || matches!(
                    c.script(),
                    Script::Latin | Script::Greek | Script::Arabic | Script::Hebrew
                );
        } else if marks_are_optional {
            continue;
        }
        match c {
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'þ' => folded.push_str("th"),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            'ı' => folded.push('i'),
            'ł' => folded.push('l'),
            'ø' => folded.push('o'),
            _ => folded.push(c),
        }
    }
    folded.nfc().collect()
}

/// In lower case, and without accents.
pub fn fold_word(word: &str) -> String {
    if word.is_ascii() { word.to_ascii_lowercase() } else { fold_accents(&fold_case(word)) }
}

/// The runs of letters and digits, each folded.
pub fn plain_words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    words.filter(|word| !word.is_empty()).map(fold_word).collect()
}
