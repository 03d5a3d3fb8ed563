//! Turns text into search terms, chunks and sentences.

mod budget;
mod cache;
mod chunks;
mod compounds;
mod fold;
mod language;
mod lists;
mod phrases;
mod sentences;
#[cfg(test)]
mod tests;
mod tokenizer;
mod unspaced;
mod words;

pub use budget::estimate_tokens;
pub use chunks::{OVERLAP, WINDOW, chunk_spans};
pub(crate) use fold::{fold_word, plain_words};
pub use language::Language;
pub use lists::leads_before;
pub use phrases::Phrases;
pub(crate) use sentences::is_fence;
pub use sentences::sentence_spans;
