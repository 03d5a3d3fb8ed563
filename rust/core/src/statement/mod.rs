//! The statement model: what a person's sentences state, and whether one statement replaces another.
//!
//! It is a small recurrent network over the word table. `training/statement_model.py` makes its
//! weights, and tests/reference/statements.py is its plain version. Nothing here is ever stored.

mod network;
mod pair;
mod reading;
mod subject;
mod tokens;
mod topic;
mod weights;

pub use pair::{Encoded, Relation};
pub use reading::{
    Message, Reaction, Request, Statement, Voice, content_words, kinds_of_sentences, question_in,
};
pub use subject::Subject;
pub use topic::Topic;
