//! Turns text into search terms, chunks and sentences.

mod budget;
mod chunks;
mod compounds;
mod fold;
mod language;
mod phrases;
mod sentences;
#[cfg(test)]
mod tests;
mod tokenizer;
mod unspaced;
mod words;

pub use budget::estimate_tokens;
pub use chunks::{MAX_CHUNK_CHARS, OVERLAP, WINDOW, chunk_spans};
pub use language::Language;
pub use phrases::Phrases;
pub use sentences::sentence_spans;
pub use tokenizer::Tokenizer;
pub use words::MAX_TERM_BYTES;
