//! Forms of a word that stemming does not join.

use once_cell::race::OnceBox;
use std::collections::BTreeSet;
use std::ops::Bound;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::heap;
use crate::text::Language;

/// Forms that are also common words of their own (left, led, bit, rose) are left out.
const IRREGULAR_ENGLISH: &str = "\
    become became,begin began begun,blow blew blown,break broke broken,bring brought,build built,\
    buy bought,catch caught,choose chose chosen,come came,deal dealt,dig dug,draw drew drawn,\
    drink drank drunk,drive drove driven,eat ate eaten,fall fell fallen,feed fed,feel felt,\
    fight fought,find found,fly flew flown,forget forgot forgotten,freeze froze frozen,\
    get got gotten,give gave given,go went gone,grow grew grown,hang hung,hear heard,\
    hide hid hidden,hold held,keep kept,know knew known,lend lent,lose lost,make made,mean meant,\
    meet met,pay paid,ride rode ridden,run ran,say said,see saw seen,seek sought,sell sold,\
    send sent,shoot shot,sing sang sung,sit sat,sleep slept,speak spoke spoken,spend spent,\
    stand stood,steal stole stolen,swim swam,take took taken,teach taught,tell told,think thought,\
    throw threw thrown,understand understood,wake woke,wear wore worn,win won,\
    write wrote written,child children,person people,man men,woman women,foot feet,tooth teeth";

/// A shorter beginning says little about a word.
const FEWEST_LETTERS: usize = 4;
const MOST_LONGER_TERMS: usize = 8;

/// The term and its irregular forms, which count as one term.
pub fn inflections(term: String, language: Language) -> Vec<String> {
    static GROUPS: OnceBox<HashMap<String, Vec<String>>> = OnceBox::new();
    let read = || {
        let mut groups = HashMap::default();
        for words in IRREGULAR_ENGLISH.split(',') {
            let group = Language::ENGLISH.tokenize(words);
            groups.extend(group.iter().map(|term| (term.clone(), group.clone())));
        }
        Box::new(groups)
    };
    let group = (language == Language::ENGLISH).then(|| GROUPS.get_or_init(read).get(&term));
    group.flatten().cloned().unwrap_or_else(|| vec![term])
}

fn is_long_word(term: &str) -> bool {
    term.chars().all(char::is_alphabetic) && term.chars().count() >= FEWEST_LETTERS
}

/// The terms of a bank that are words, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Vocabulary {
    terms: BTreeSet<CompactString>,
    heap_bytes: usize,
}

impl Vocabulary {
    pub fn add(&mut self, term: &str) {
        if is_long_word(term) && self.terms.insert(term.into()) {
            self.heap_bytes += heap::of_name(term);
        }
    }

    pub fn remove(&mut self, term: &str) {
        if self.terms.remove(term) {
            self.heap_bytes -= heap::of_name(term);
        }
    }

    /// The terms that begin this one or begin with it, as "mentor" does "mentorship".
    pub fn relatives<'a>(&'a self, term: &'a str) -> Vec<&'a str> {
        if !is_long_word(term) {
            return Vec::new();
        }
        let shorter = term.char_indices().skip(FEWEST_LETTERS).map(|(end, _)| &term[..end]);
        let after = self.terms.range::<str, _>((Bound::Excluded(term), Bound::Unbounded));
        let longer = after.map(|other| &**other).take_while(|other| other.starts_with(term));
        shorter.chain(longer.take(MOST_LONGER_TERMS)).collect()
    }

    pub fn bytes(&self) -> usize {
        // A tree's nodes are about three fifths full.
        self.heap_bytes + self.terms.len() * size_of::<CompactString>() * 5 / 3
    }
}
