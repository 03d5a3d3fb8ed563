//! The arithmetic, text handling and in-process indexes of ebbtide. Nothing here knows Python.
#![warn(missing_docs)]

mod approx;
mod bm25;
mod composite;
mod decay;
mod filter;
pub mod fusion;
pub mod graph;
mod heap;
mod meaning;
pub mod mirror;
mod postings;
mod recall;
pub mod row;
pub mod secrets;
pub mod sketch;
mod standing;
mod statement;
pub mod stats;
pub mod text;
pub mod topk;
mod validity;
pub mod vectors;
pub mod wire;

pub use meaning::asks_of_the_past;
pub use recall::{Hit, best_sentences, searchable, share_names, span_named};

pub use standing::{Amended, Digest, Guess, Line};
pub use statement::{Encoded, Relation, kinds_of_sentences};
