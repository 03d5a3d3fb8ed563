//! What recall reads of a row.

use serde::{Deserialize, Serialize};

use crate::row::{CREATED, Row, SERIAL};

/// The cells of a row that recall reads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TextCells {
    text: String,
    speaker: String,
    /// Without it, a speaker that is no name is the role.
    role: String,
    /// The first of these that a row has names its thread.
    threads: Vec<String>,
    /// When it was said; by default, when it was stored.
    at: String,
    /// Whether texts also match by the word table.
    pub by_meaning: bool,
}

/// The time, then the order of arrival.
pub type Said = (f64, f64);

/// What those cells hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn<'a> {
    pub text: &'a str,
    pub speaker: &'a str,
    pub role: &'a str,
    pub thread: Option<&'a str>,
    pub said: Said,
}

impl TextCells {
    pub fn text<'a>(&self, row: Row<'a>) -> Option<&'a str> {
        row.text(&self.text)
    }

    pub fn read<'a>(&self, row: Row<'a>) -> Option<Turn<'a>> {
        let [text, speaker, role, times @ ..] =
            row.get_many([&self.text, &self.speaker, &self.role, &self.at, CREATED, SERIAL]);
        let [text, speaker, role] = [text, speaker, role].map(|cell| cell?.text());
        let [at, created, serial] = times.map(|cell| cell?.float());
        Some(Turn {
            text: text.filter(|text| !text.trim().is_empty())?,
            speaker: speaker.unwrap_or(""),
            role: role.or(speaker).unwrap_or(""),
            thread: self.threads.iter().find_map(|name| row.text(name)),
            said: (at.or(created)?, serial?),
        })
    }
}
