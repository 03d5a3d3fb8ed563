//! What a text means, by a table of words that comes with ebbtide. Nothing here is ever stored.
//!
//! A text's **sense** says what it speaks of. Its **subject** says which part of a life it bears on,
//! so that "book a table" is near "no shellfish for me". `training/` makes both files.

mod spelling;
mod table;
mod vector;
mod wording;
mod words;

pub use spelling::{is_known, one_slip_from, rank};
pub use table::{DIMENSIONS, SENSE, hash};
pub use vector::{Probe, Sense, Subject, Sum};
pub use wording::{Reading, Wording, asks_of_the_past};
pub use words::{WordSenses, for_each_word, is_ending, is_letter, known_share};
