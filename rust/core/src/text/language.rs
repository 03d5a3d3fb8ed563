//! The languages that have a stemmer and stop words.

use once_cell::race::OnceBox;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::fold::fold_case;

/// Name, stemmer and the ISO 639-1 code of the stop list.
const LANGUAGES: [(&str, Option<Algorithm>, &str); 19] = [
    ("english", Some(Algorithm::English), "en"),
    ("none", None, ""),
    ("arabic", Some(Algorithm::Arabic), "ar"),
    ("danish", Some(Algorithm::Danish), "da"),
    ("dutch", Some(Algorithm::Dutch), "nl"),
    ("finnish", Some(Algorithm::Finnish), "fi"),
    ("french", Some(Algorithm::French), "fr"),
    ("german", Some(Algorithm::German), "de"),
    ("greek", Some(Algorithm::Greek), "el"),
    ("hungarian", Some(Algorithm::Hungarian), "hu"),
    ("italian", Some(Algorithm::Italian), "it"),
    ("norwegian", Some(Algorithm::Norwegian), "no"),
    ("portuguese", Some(Algorithm::Portuguese), "pt"),
    ("romanian", Some(Algorithm::Romanian), "ro"),
    ("russian", Some(Algorithm::Russian), "ru"),
    ("spanish", Some(Algorithm::Spanish), "es"),
    ("swedish", Some(Algorithm::Swedish), "sv"),
    ("tamil", Some(Algorithm::Tamil), "ta"),
    ("turkish", Some(Algorithm::Turkish), "tr"),
];

/// Function words and the courtesies of chat. Contractions are taken apart before this look-up.
/// "go", "may" and "won" are left out because they are also a language, a month and a verb.
const ENGLISH_STOP_WORDS: &str = "\
    a an the this that these those some any each every all both either neither few more most \
    much many other another such same own no nor not only \
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his \
    himself she her hers herself it its itself they them their theirs themselves \
    what which who whom whose when where why how \
    am is are was were be been being have has had having do does did doing \
    can cannot could will would shall should might must \
    im ive youre theyre thats whats dont doesnt didnt isnt arent wasnt cant wont \
    about above after against among at before below between by down during for from in into of \
    off on onto out over through to toward towards under until up upon via with within \
    and or but if because as while than so though although whether unless \
    again also further here there then now once just very too yet really quite \
    eg ie etc oh ok okay yes yeah please thanks thank";

/// Chooses the stop words and the Snowball stemmer. The default is English.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Language(u8);

impl Serialize for Language {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::NAMES[usize::from(self.0)])
    }
}

impl<'de> Deserialize<'de> for Language {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name).ok_or_else(|| de::Error::unknown_variant(&name, Self::NAMES))
    }
}

impl Language {
    /// English.
    pub const ENGLISH: Self = Self(0);

    /// Every name that [`Language::from_name`] knows. "none" keeps all words, unstemmed.
    pub const NAMES: &'static [&'static str] = &{
        let mut names = [""; LANGUAGES.len()];
        let mut index = 0;
        while index < names.len() {
            names[index] = LANGUAGES[index].0;
            index += 1;
        }
        names
    };

    /// The language with this lower-case English name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|at| Self(at as u8))
    }

    pub(super) fn stem(self, word: &str) -> String {
        match LANGUAGES[usize::from(self.0)].1 {
            Some(algorithm) => Stemmer::create(algorithm).stem(word).into_owned(),
            None => word.to_owned(),
        }
    }

    /// Takes a case-folded word with its accents, so that "thé" is not "the".
    pub(super) fn is_stop_word(self, word: &str) -> bool {
        // Threads race to fill one. A lock could be caught held by a fork.
        static SETS: [OnceBox<HashSet<String>>; LANGUAGES.len()] =
            [const { OnceBox::new() }; LANGUAGES.len()];
        SETS[usize::from(self.0)].get_or_init(|| Box::new(self.stop_words())).contains(word)
    }

    fn stop_words(self) -> HashSet<String> {
        if self == Self::ENGLISH {
            return ENGLISH_STOP_WORDS.split(' ').map(str::to_owned).collect();
        }
        let listed = stop_words::lookup(LANGUAGES[usize::from(self.0)].2).unwrap_or_default();
        listed.iter().map(|word| fold_case(word.trim())).collect()
    }
}
