//! An inverted index that follows its documents' changes, at about two bytes a posting.

use std::cmp::Ordering;
use std::ops::Range;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::heap;
use crate::text::Language;

const COUNT_BITS: u32 = 3;
const MANY: u16 = (1 << COUNT_BITS) - 1;
/// Documents are numbered within pages of this many.
pub const PAGE: u32 = 1 << (u16::BITS - COUNT_BITS);

/// A document that holds a term, and how often.
#[derive(Debug, Clone, Copy)]
pub struct Posting {
    pub document: u32,
    pub count: u32,
}

/// The documents that hold one term.
#[derive(Default, Serialize, Deserialize)]
pub struct Holders {
    /// For each page in order: a cell for each document, the page's number, and how many cells
    /// those were. A cell is the document's number in the page, then its count up to `MANY`.
    cells: SmallVec<[u16; 8]>,
    /// By how much a count passes `MANY`. Few terms have any, so the others keep only a pointer.
    #[allow(clippy::box_collection)]
    excess: Option<Box<HashMap<u32, u32>>>,
}

static NO_HOLDERS: Holders = Holders { cells: SmallVec::new_const(), excess: None };

/// The cells of one page.
pub struct Run {
    pub page: u16,
    cells: Range<usize>,
}

impl Holders {
    /// The last page first.
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let mut rest = self.cells.as_slice();
        std::iter::from_fn(move || {
            let [ref before @ .., page, count] = *rest else { return None };
            rest = &before[..before.len() - usize::from(count)];
            Some(Run { page, cells: rest.len()..before.len() })
        })
    }

    /// Appends the postings of one page.
    pub fn append_run(&self, run: Run, postings: &mut Vec<Posting>) {
        let (known, first) = (postings.len(), u32::from(run.page) * PAGE);
        postings.extend(self.cells[run.cells].iter().map(|&cell| Posting {
            document: first + u32::from(cell >> COUNT_BITS),
            count: (cell & MANY).into(),
        }));
        if let Some(excess) = &self.excess {
            for posting in postings[known..].iter_mut().filter(|p| p.count == MANY.into()) {
                posting.count += excess.get(&posting.document).unwrap_or(&0);
            }
        }
    }

    /// Appends them all, in the order of their numbers.
    pub fn append_to(&self, postings: &mut Vec<Posting>) {
        postings.reserve(self.cells.len());
        for run in self.runs().collect::<SmallVec<[_; 4]>>().into_iter().rev() {
            self.append_run(run, postings);
        }
    }

    /// In no particular order.
    pub fn documents(&self) -> impl Iterator<Item = u32> {
        self.runs().flat_map(|Run { page, cells }| {
            let first = u32::from(page) * PAGE;
            self.cells[cells].iter().map(move |&cell| first + u32::from(cell >> COUNT_BITS))
        })
    }

    pub fn len(&self) -> usize {
        self.runs().map(|run| run.cells.len()).sum()
    }

    /// Answers without reading a long list.
    pub fn has_at_most(&self, count: usize) -> bool {
        self.cells.len() <= 3 * count && self.len() <= count
    }

    /// The cells of a page, or else where they would go.
    #[inline]
    fn find_page(&self, page: u16) -> Result<Range<usize>, usize> {
        match self.runs().find(|run| run.page <= page) {
            Some(run) if run.page == page => Ok(run.cells),
            earlier => Err(earlier.map_or(0, |run| run.cells.end + 2)),
        }
    }

    /// The cell of a document in its page, or else where it would go.
    #[inline]
    fn find_cell(&self, run: &Range<usize>, number: u16) -> Result<usize, usize> {
        let cells = &self.cells[run.clone()];
        // Documents mostly arrive in order.
        match cells.last().map_or(Ordering::Less, |last| (last >> COUNT_BITS).cmp(&number)) {
            Ordering::Less => Err(run.end),
            Ordering::Equal => Ok(run.end - 1),
            Ordering::Greater => (cells.binary_search_by_key(&number, |cell| cell >> COUNT_BITS))
                .map(|at| run.start + at)
                .map_err(|at| run.start + at),
        }
    }

    fn add(&mut self, document: u32) {
        let (page, number) = ((document / PAGE) as u16, (document % PAGE) as u16);
        if self.cells.capacity() - self.cells.len() < 3 {
            // Doubling would leave a third of the index empty.
            self.cells.reserve_exact(self.cells.len() / 4 + 12);
        }
        let run = self.find_page(page).unwrap_or_else(|at| {
            self.cells.insert_from_slice(at, &[page, 0]);
            at..at
        });
        match self.find_cell(&run, number) {
            Ok(at) if self.cells[at] & MANY < MANY => self.cells[at] += 1,
            Ok(_) => *self.excess.get_or_insert_default().entry(document).or_default() += 1,
            Err(at) => {
                self.cells[run.end + 1] += 1;
                self.cells.insert(at, number << COUNT_BITS | 1);
            }
        }
    }

    fn remove(&mut self, document: u32) {
        let Ok(run) = self.find_page((document / PAGE) as u16) else { return };
        let Ok(at) = self.find_cell(&run, (document % PAGE) as u16) else { return };
        self.cells[run.end + 1] -= 1;
        self.cells.drain(at..at + if run.len() == 1 { 3 } else { 1 });
        self.excess.as_mut().map(|excess| excess.remove(&document));
    }

    #[inline]
    fn bytes(&self) -> usize {
        let cells = if self.cells.spilled() { heap::block(2 * self.cells.capacity()) } else { 0 };
        let of_excess = |map: &HashMap<_, _>| heap::block(size_of_val(map)) + heap::of_map(map);
        cells + self.excess.as_deref().map_or(0, of_excess)
    }

    /// Makes a change, and keeps a count of bytes in step with it.
    #[inline]
    fn change(&mut self, bytes: &mut usize, edit: impl FnOnce(&mut Self)) {
        *bytes -= self.bytes();
        edit(self);
        *bytes += self.bytes();
    }
}

/// For each term, the documents that hold it.
#[derive(Serialize, Deserialize)]
pub struct Postings {
    pub language: Language,
    lists: HashMap<CompactString, Holders>,
    heap_bytes: usize,
}

impl Postings {
    pub fn new(language: Language) -> Self {
        Self { language, lists: HashMap::default(), heap_bytes: 0 }
    }

    /// Adds a text's terms to a document, and returns how many there were. `visit` is told each
    /// term, and whether it is new to the index.
    pub fn add(&mut self, document: u32, text: &str, mut visit: impl FnMut(&str, bool)) -> u32 {
        let mut length = 0;
        self.language.for_each_term(text, |term| {
            length += 1;
            let known = self.lists.get_mut(term);
            visit(term, known.is_none());
            let list = match known {
                Some(list) => list,
                None => {
                    self.heap_bytes += heap::of_name(term);
                    self.lists.entry(term.into()).or_default()
                }
            };
            list.change(&mut self.heap_bytes, |list| list.add(document));
        });
        length
    }

    /// Takes a document out of the lists of a text's terms. `gone` is told of each last use.
    pub fn remove(&mut self, document: u32, text: &str, mut gone: impl FnMut(&str)) {
        self.language.for_each_term(text, |term| {
            let Some(list) = self.lists.get_mut(term) else { return };
            list.change(&mut self.heap_bytes, |list| list.remove(document));
            if list.cells.is_empty() {
                self.heap_bytes -= heap::of_name(term) + list.bytes();
                self.lists.remove(term);
                gone(term);
            }
        });
    }

    pub fn holders(&self, term: &str) -> &Holders {
        self.lists.get(term).unwrap_or(&NO_HOLDERS)
    }

    pub fn shrink_to_fit(&mut self) {
        self.lists.values_mut().for_each(|list| list.cells.shrink_to_fit());
        self.heap_bytes =
            self.lists.iter().map(|(term, it)| heap::of_name(term) + it.bytes()).sum();
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + heap::of_map(&self.lists)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_list_holds_what_a_map_would() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut list, mut expected) = (Holders::default(), BTreeMap::new());
        for _ in 0..20_000 {
            let document = random.u32(..5) * PAGE + [0, 1, 77, PAGE - 1][random.usize(..4)];
            if random.bool() {
                let times = random.u32(1..10);
                (0..times).for_each(|_| list.add(document));
                *expected.entry(document).or_default() += times;
            } else {
                list.remove(document);
                expected.remove(&document);
            }
            let mut found = Vec::new();
            list.append_to(&mut found);
            assert!(found.iter().map(|p| (&p.document, &p.count)).eq(&expected));
            assert_eq!(list.has_at_most(9), expected.len() <= 9);
        }
    }
}
