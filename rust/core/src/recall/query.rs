//! What a query asks: its terms, and the speakers, dates and kind of answer that it names.

use foldhash::HashSet;

use super::cues::{QUESTION_MARKS, Wanted};
use super::dates::Period;
use super::forms::inflections;
use super::index::RecallIndex;
use super::intent::Intent;
use super::wording::Token;
use super::zone::Zone;
use crate::postings::Posting;
use crate::text::Language;

/// A set of a query's first terms, one bit each.
pub type TermBits = u32;
pub const TRACKED_TERMS: usize = TermBits::BITS as usize;

/// A query of more terms than this is no broader.
const BROADEST: usize = 8;

/// Whoever types a few bare words wants the turns that hold them, rather than their neighbours.
const SEARCH_EMPHASIS: f32 = 6.0;
const MOST_SEARCH_WORDS: usize = 3;

/// A term as the query gave it.
pub struct Word {
    pub forms: Vec<String>,
    /// What to call it: the word as typed, rather than its stem.
    shown: String,
    /// Its place among the terms of the query.
    position: usize,
}

impl Word {
    pub fn is_name(&self, index: &RecallIndex) -> bool {
        self.forms.iter().any(|form| index.speakers.is_name(form))
    }
}

/// The distinct terms of a query, in order.
pub fn words(text: &str, language: Language) -> Vec<Word> {
    let pieces: Vec<_> = text.split_ascii_whitespace().collect();
    let (mut words, mut seen) = (Vec::new(), HashSet::default());
    for (_, piece) in pieces.iter().enumerate().filter(|&(at, _)| !is_filler(&pieces, at)) {
        let terms = language.tokenize(piece);
        let typed = piece.trim_matches(|c: char| "\"'“”‘’()[]{}<>.,;:!?".contains(c));
        let is_whole = terms.len() == 1;
        for term in terms {
            let shown = if is_whole { typed.to_lowercase() } else { term.clone() };
            let forms = inflections(term, language);
            if seen.insert(forms[0].clone()) {
                words.push(Word { forms, shown, position: words.len() });
            }
        }
    }
    words
}

/// Whether this is the "kind" of "what kind of" or the "long" of "how long", which an answer does not repeat.
fn is_filler(pieces: &[&str], at: usize) -> bool {
    let is = |at: usize, any: &[&str]| {
        pieces.get(at).is_some_and(|piece| any.iter().any(|word| piece.eq_ignore_ascii_case(word)))
    };
    let before = at.wrapping_sub(1);
    is(before, &["how"]) && is(at, &["long", "old", "often", "far"])
        || is(before, &["what", "which"])
            && is(at, &["kind", "kinds", "type", "types", "sort", "sorts"])
            && is(at + 1, &["of"])
}

/// Whether the query is a few words, with no question mark and no fewer terms than words.
fn is_search(text: &str, terms: &[Word]) -> bool {
    let words = text.split_whitespace().count();
    words <= MOST_SEARCH_WORDS.min(terms.len()) && !text.contains(QUESTION_MARKS)
}

/// A term, and what the bank knows of it.
pub struct Term<'a> {
    pub word: &'a Word,
    /// In the order of their numbers.
    pub holders: Vec<Posting>,
    pub rarity: f32,
    /// Whether it is in a speaker's name.
    pub is_name: bool,
    hashes: Vec<u16>,
}

impl<'a> Term<'a> {
    fn new(index: &'a RecallIndex, word: &'a Word) -> Self {
        let mut holders = Vec::new();
        word.forms.iter().for_each(|form| index.postings.holders(form).append_to(&mut holders));
        if word.forms.len() > 1 {
            merge(&mut holders);
        }
        Self {
            word,
            rarity: index.passage_corpus.rarity(holders.len()) as f32,
            holders,
            is_name: word.is_name(index),
            hashes: word.forms.iter().map(|form| Token::hash_of(form)).collect(),
        }
    }

    fn is_held_by(&self, passage: u32) -> bool {
        self.holders.binary_search_by_key(&passage, |posting| posting.document).is_ok()
    }

    #[inline]
    pub fn is(&self, token: Token) -> bool {
        self.hashes.contains(&token.hash())
    }
}

/// Leaves one posting for each document.
fn merge(postings: &mut Vec<Posting>) {
    postings.sort_by_key(|posting| posting.document);
    postings.dedup_by(|next, kept| {
        let is_same = next.document == kept.document;
        kept.count += if is_same { next.count } else { 0 };
        is_same
    });
}

pub struct Query<'a> {
    /// The rarest first, and last those that the bank lacks.
    pub terms: Vec<Term<'a>>,
    /// The tracked terms that the bank holds and that are no speaker's name.
    pub topic: TermBits,
    /// The tracked terms that are in a speaker's name.
    pub names: TermBits,
    topic_rarity: f32,
    /// ln of the count of topic terms. The more there are, the less one turn holds them all.
    pub breadth: f32,
    /// Whom the first name in the query may mean.
    pub first_speakers: &'a [u32],
    pub names_one_speaker: bool,
    pub periods: Vec<Period>,
    pub zone: Zone<'a>,
    pub wanted: Wanted,
    pub intent: Intent,
    /// What a passage's own BM25 is multiplied by.
    pub emphasis: f32,
}

impl<'a> Query<'a> {
    /// `plain` is the text as lower-case words.
    pub fn new(
        index: &'a RecallIndex,
        text: &str,
        plain: &[&str],
        words: &'a [Word],
        (periods, zone): (Vec<Period>, Zone<'a>),
        intent: Intent,
    ) -> Self {
        let mut terms: Vec<_> = words.iter().map(|word| Term::new(index, word)).collect();
        let names = || words.iter().flat_map(|word| &word.forms);
        let first_name = names().find(|form| index.speakers.is_name(form));
        terms.sort_by_key(|term| (term.holders.is_empty(), term.holders.len()));
        let bits = |test: fn(&Term<'_>) -> bool| -> TermBits {
            let tracked = terms.iter().take(TRACKED_TERMS).enumerate();
            tracked.map(|(at, term)| TermBits::from(test(term)) << at).sum()
        };
        let topic = bits(|term| !term.is_name && !term.holders.is_empty());
        Self {
            topic,
            names: bits(|term| term.is_name && !term.holders.is_empty()),
            topic_rarity: each_bit(topic).map(|at| terms[at].rarity).sum(),
            breadth: ((topic.count_ones() as usize).clamp(1, BROADEST) as f32).ln(),
            first_speakers: first_name.map_or(&[], |name| index.speakers.called(name)),
            names_one_speaker: index.speakers.count_named(names()) == 1,
            periods,
            intent,
            zone,
            wanted: Wanted::by(plain),
            emphasis: if is_search(text, words) { SEARCH_EMPHASIS } else { 1.0 },
            terms,
        }
    }

    /// The words that a passage holds, in the query's order. `tracked` are its tracked terms.
    pub fn words_in(&self, passage: u32, tracked: TermBits) -> Vec<String> {
        let untracked = self.terms.iter().skip(TRACKED_TERMS).filter(|t| t.is_held_by(passage));
        let mut held: Vec<_> =
            each_bit(tracked).map(|at| &self.terms[at]).chain(untracked).collect();
        held.sort_unstable_by_key(|term| term.word.position);
        held.iter().map(|term| term.word.shown.clone()).collect()
    }

    /// The share of the topic that these terms are, by rarity.
    pub fn coverage(&self, terms: TermBits) -> f32 {
        let held: f32 = each_bit(terms & self.topic).map(|at| self.terms[at].rarity).sum();
        if held > 0.0 { held / self.topic_rarity } else { 0.0 }
    }

    /// The same, where the terms that the bank lacks are part of the topic too.
    pub fn whole_coverage(&self, terms: TermBits) -> f32 {
        let held: f32 = each_bit(terms & self.topic).map(|at| self.terms[at].rarity).sum();
        let tracked = self.terms.iter().take(TRACKED_TERMS);
        let all: f32 = tracked.filter(|term| !term.is_name).map(|term| term.rarity).sum();
        if held > 0.0 { held / all } else { 0.0 }
    }
}

/// The numbers of the terms in a set.
pub fn each_bit(mut bits: TermBits) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        at
    })
}

impl RecallIndex {
    /// The query to embed. A name would draw every turn that addresses its bearer, so it becomes
    /// "you", as if they were asked; outside English it is cut. A query of names alone stays.
    pub fn without_speakers(&self, query: &str) -> String {
        let language = self.postings.language;
        let is_english = language == Language::ENGLISH;
        let (mut kept, mut has_topic) = (Vec::new(), false);
        for word in query.split_whitespace() {
            let (mut terms, mut names) = (0, 0);
            language.for_each_term(word, |term| {
                (terms, names) = (terms + 1, names + usize::from(self.speakers.is_name(term)));
            });
            has_topic |= terms > names;
            if names == 0 || terms > names {
                kept.push(word);
            } else if is_english {
                kept.pop_if(|last| *last == "you");
                kept.push(if word.contains("'s") || word.contains("’s") {
                    "your"
                } else {
                    "you"
                });
            }
        }
        if has_topic { kept.join(" ") } else { query.into() }
    }
}
