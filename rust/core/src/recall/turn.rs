//! What recall reads of a row.

use serde::Deserialize;

use crate::row::{CREATED, Cell, Row, SERIAL};

/// The cells of a row that recall reads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct TextCells {
    text: String,
    speaker: String,
    /// The first of these that a row has names its thread.
    threads: Vec<String>,
    /// When it was said; by default, when it was stored.
    at: String,
}

/// The time, then the order of arrival.
pub type Said = (f64, f64);

/// What those cells hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn<'a> {
    pub text: &'a str,
    pub speaker: &'a str,
    pub thread: Option<&'a str>,
    pub said: Said,
}

impl TextCells {
    pub fn text<'a>(&self, row: Row<'a>) -> Option<&'a str> {
        row.text(&self.text)
    }

    pub fn said(&self, row: Row<'_>) -> Option<Said> {
        let cells = row.get_many([&self.at, CREATED, SERIAL]);
        let [at, created, serial] = cells.map(|cell| cell.and_then(Cell::float));
        Some((at.or(created)?, serial?))
    }

    pub fn read<'a>(&self, row: Row<'a>) -> Option<Turn<'a>> {
        let [text, speaker] = row.get_many([&self.text, &self.speaker]).map(|cell| cell?.text());
        Some(Turn {
            text: text.filter(|text| !text.trim().is_empty())?,
            speaker: speaker.unwrap_or(""),
            thread: self.threads.iter().find_map(|name| row.text(name)),
            said: self.said(row)?,
        })
    }
}
