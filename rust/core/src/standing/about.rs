//! Finds all that a bank holds on one subject, so that a person can choose what to forget.

use foldhash::HashSet;

use super::Reader;
use super::said::Said;
use crate::statement::{Subject, content_words};
use crate::text::{Language, plain_words};

/// With one of these, the next message goes on about someone who was just named.
const PRONOUNS: [&str; 17] = [
    "he", "him", "his", "hes", "she", "her", "hers", "shes", "ella", "er", "ihm", "ihn", "sie",
    "ihr", "il", "elle", "lui",
];

impl<'a> Reader<'a, '_> {
    /// The entries that have all the subject's words or state something on it, the messages that
    /// go on from those, and the replies that repeat any of them.
    pub fn about(&self, subject: &str, language: Language) -> Vec<&'a str> {
        let terms = language.terms(subject);
        let named: Vec<_> = Subject::all().filter(|one| is_named(*one, &terms)).collect();
        let holds = |slot: usize| {
            let [text, speaker] =
                ["text", "speaker"].map(|name| self.records.get(slot)?.row().text(name));
            let mut lacking: Vec<_> = terms.iter().collect();
            for part in [text.unwrap_or(""), crate::recall::searchable(speaker.unwrap_or(""))] {
                language.for_each_term(part, |term| lacking.retain(|other| *other != term));
            }
            lacking.is_empty()
        };
        let naming =
            (0..self.records.slot_count()).filter(|&slot| !terms.is_empty() && holds(slot));
        let stating = self
            .statements
            .iter()
            .filter(|(_, held)| named.iter().any(|&it| held.statement.subjects.has(it)));
        let mut waiting: Vec<u32> =
            naming.map(|slot| slot as u32).chain(stating.map(|(_, held)| held.slot)).collect();
        let mut found = HashSet::default();
        while let Some(slot) = waiting.pop() {
            if found.insert(slot) {
                waiting.extend(self.going_on_from(slot));
            }
        }
        found.into_iter().map(|slot| self.key(slot)).collect()
    }

    fn going_on_from(&self, slot: u32) -> Vec<u32> {
        let Some(said) = Said::at(self.records, slot) else { return Vec::new() };
        let words: HashSet<_> =
            content_words(said.text).into_iter().map(|(word, _)| word).collect();
        let mut found = Vec::new();
        for (slot, next) in
            self.turns.after(&said).filter_map(|it| Some((it, Said::at(self.records, it)?)))
        {
            let refers =
                plain_words(next.text).iter().any(|word| PRONOUNS.contains(&word.as_str()));
            let repeats = || content_words(next.text).iter().any(|(word, _)| words.contains(word));
            found.extend((refers || next.is_machines && repeats()).then_some(slot));
            if !next.is_machines {
                break;
            }
        }
        found
    }
}

/// "Health" takes in allergies and medication.
fn is_named(subject: Subject, terms: &[String]) -> bool {
    let is = |one: Subject| Language::ENGLISH.terms(one.name()) == terms;
    is(subject) || subject.is_of_safety() && is(Subject::HEALTH)
}
