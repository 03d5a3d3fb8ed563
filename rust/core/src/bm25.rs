//! The BM25 formula, and an inverted index that follows its documents' changes.

use foldhash::HashMap;

use crate::text::{Language, Tokenizer};

const K1: f64 = 1.2;
const B: f64 = 0.75;

/// The statistics of one set of documents. Those without terms are no part of it.
#[derive(Debug, Default, Clone, Copy)]
pub struct Corpus {
    documents: usize,
    terms: u64,
}

impl Corpus {
    /// Notes that a document's length changed. An absent document has length 0.
    pub fn resize(&mut self, old: u32, new: u32) {
        self.documents = self.documents + usize::from(new > 0) - usize::from(old > 0);
        self.terms = self.terms + u64::from(new) - u64::from(old);
    }

    /// The inverse document frequency of a term that `holders` documents hold.
    pub fn rarity(self, holders: usize) -> f64 {
        let (all, holders) = (self.documents as f64, holders.min(self.documents) as f64);
        ((all - holders + 0.5) / (holders + 0.5)).ln_1p()
    }

    /// Returns f(count, length): the score of a term that `holders` documents hold, in a
    /// document of that length that holds it that often.
    pub fn term_scorer(self, holders: usize) -> impl Fn(u32, u32) -> f64 {
        let top = (K1 + 1.0) * self.rarity(holders);
        let per_term = K1 * B * self.documents as f64 / self.terms as f64;
        move |count, length| {
            let count = f64::from(count);
            top * count / (count + K1 * (1.0 - B) + per_term * f64::from(length))
        }
    }
}

/// A document that holds a term.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(2))]
pub struct Posting {
    /// The document's number.
    pub document: u32,
    /// How often it holds the term. BM25 has long since saturated at the top of this range.
    pub count: u16,
}

/// For each term, the documents that hold it, in order of their numbers.
pub struct Postings {
    tokenizer: Tokenizer,
    lists: HashMap<Box<str>, Vec<Posting>>,
    heap_bytes: usize,
}

fn position(list: &[Posting], document: u32) -> Result<usize, usize> {
    // Documents mostly arrive in order.
    match list.last().map(|last| last.document) {
        Some(last) if last == document => Ok(list.len() - 1),
        Some(last) if last > document => list.binary_search_by_key(&document, |p| p.document),
        _ => Err(list.len()),
    }
}

impl Postings {
    /// An empty index.
    pub fn new(language: Language) -> Self {
        Self { tokenizer: Tokenizer::new(language), lists: HashMap::default(), heap_bytes: 0 }
    }

    /// Adds a text's terms to a document. Returns how many there were.
    pub fn add(&mut self, document: u32, text: &str) -> u32 {
        self.add_each(document, text, |_, _| ())
    }

    /// The same, and tells `visit` each term and whether it is new to the index.
    pub fn add_each(
        &mut self,
        document: u32,
        text: &str,
        mut visit: impl FnMut(&str, bool),
    ) -> u32 {
        let mut length = 0;
        self.tokenizer.for_each_term(text, |term| {
            length += 1;
            let first = Posting { document, count: 1 };
            let Some(list) = self.lists.get_mut(term) else {
                self.heap_bytes += term.len() + 48 + size_of::<Posting>();
                self.lists.insert(term.into(), vec![first]);
                return visit(term, true);
            };
            visit(term, false);
            match position(list, document) {
                Ok(at) => list[at].count = list[at].count.saturating_add(1),
                Err(at) => {
                    if list.len() == list.capacity() {
                        // Doubling would leave a third of the index empty.
                        let more = list.len() / 4 + 3;
                        list.reserve_exact(more);
                        self.heap_bytes += more * size_of::<Posting>();
                    }
                    list.insert(at, first);
                }
            }
        });
        length
    }

    /// Takes a document out of the lists of a text's terms. `gone` is told of each last use.
    pub fn remove(&mut self, document: u32, text: &str, mut gone: impl FnMut(&str)) {
        self.tokenizer.for_each_term(text, |term| {
            let Some(list) = self.lists.get_mut(term) else { return };
            if let Ok(at) = position(list, document) {
                list.remove(at);
            }
            if list.is_empty() {
                self.heap_bytes -= term.len() + 48 + list.capacity() * size_of::<Posting>();
                self.lists.remove(term);
                gone(term);
            }
        });
    }

    /// A text's distinct terms, sorted, so that scores add up in one order.
    pub fn terms(&mut self, text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        self.tokenizer.for_each_term(text, |term| terms.push(term.to_owned()));
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    /// The documents that hold a term.
    pub fn holders(&self, term: &str) -> &[Posting] {
        self.lists.get(term).map_or(&[], Vec::as_slice)
    }

    /// The tokenizer, whose cache has seen the documents.
    pub fn tokenizer(&mut self) -> &mut Tokenizer {
        &mut self.tokenizer
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.lists.capacity() * 41
    }
}

/// BM25 over one text for each document.
pub struct KeywordIndex {
    pub(crate) postings: Postings,
    lengths: Vec<u32>,
    corpus: Corpus,
    /// Scratch space by document, all zero between searches.
    sums: Vec<f64>,
}

impl KeywordIndex {
    /// An empty index.
    pub fn new(language: Language) -> Self {
        let (postings, corpus) = (Postings::new(language), Corpus::default());
        Self { postings, lengths: Vec::new(), corpus, sums: Vec::new() }
    }

    /// Replaces a document's text. An absent document has an empty one.
    pub fn replace(&mut self, document: usize, old: &str, new: &str) {
        if old == new {
            return;
        }
        self.postings.remove(document as u32, old, |_| ());
        let length = self.postings.add(document as u32, new);
        self.lengths.resize(self.lengths.len().max(document + 1), 0);
        self.corpus.resize(std::mem::replace(&mut self.lengths[document], length), length);
    }

    /// Offers each document that holds a term of the query and may reach the floor, with its
    /// score. `offer` returns the new floor.
    pub fn search(&mut self, query: &str, mut offer: impl FnMut(usize, f64) -> f64) {
        let terms = self.postings.terms(query);
        let mut lists: Vec<_> = terms.iter().map(|term| self.postings.holders(term)).collect();
        // Rare terms come first, since their documents raise the floor most.
        lists.sort_by_key(|list| list.len());
        self.sums.resize(self.lengths.len(), 0.0);
        for list in &lists {
            let score = self.corpus.term_scorer(list.len());
            for &Posting { document, count } in *list {
                let document = document as usize;
                self.sums[document] += score(count.into(), self.lengths[document]);
            }
        }
        let mut floor = f64::MIN_POSITIVE;
        for posting in lists.into_iter().flatten() {
            let score = std::mem::take(&mut self.sums[posting.document as usize]);
            if score >= floor {
                floor = floor.max(offer(posting.document as usize, score));
            }
        }
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.postings.bytes() + self.lengths.capacity() * 4 + self.sums.capacity() * 8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_scores_hold_after_edits() {
        let mut index = KeywordIndex::new(Language::ENGLISH);
        index.replace(2, "", "python guide");
        index.replace(3, "", "redis redis");
        index.replace(1, "", "redis tutorial");
        index.replace(0, "", "redis cache redis");
        index.replace(1, "redis tutorial", "redis cluster setup guide");
        index.replace(3, "redis redis", "the");
        let mut scores = [0.0; 4];
        index.search("redis", |document, score| std::mem::replace(&mut scores[document], score));
        for (score, expected) in scores.iter().zip([0.646255, 0.413603, 0.0, 0.0]) {
            assert!((score - expected).abs() < 1e-6, "{score} is not {expected}");
        }
    }
}
