//! What an entry's row tells of who said what, and when. docs/storage.md has the cells.

use std::ops::Range;

use crate::mirror::Records;
use crate::recall::searchable;
use crate::row::{Cell, Row, SAID, SERIAL};
use crate::statement::Voice;

pub const CHANGE: &str = "#change";
pub const AMENDERS: &str = "#amenders";
pub const UNTIL: &str = "validity#until";
pub const NEXT: &str = "validity#next";
/// The start of a rejected statement follows, and the cell holds its end.
const REJECTED: &str = "#rejected:";
/// A tag with one of these names puts an entry in that mental model.
pub const MODELS: [&str; 4] = ["architecture", "conventions", "decisions", "preferences"];

/// A time, and a place in the order of arrival.
pub type Moment = (f64, f64);

/// How a cue says what it changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// It names the old value and the new one.
    Swap,
    /// It takes back the turn before.
    Back,
    /// It is one of the user's own strong cues, and changes whatever is most like it.
    Strong,
}

/// What conversation/changes.py found in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change<'a> {
    pub form: Form,
    pub old: &'a str,
    pub new: &'a str,
    /// The other words of a swap.
    pub rest: &'a str,
}

impl<'a> Change<'a> {
    fn read(cell: &'a str) -> Option<Self> {
        let mut parts = cell.split('\t');
        let form = match parts.next()? {
            "swap" => Form::Swap,
            "back" => Form::Back,
            "strong" => Form::Strong,
            _ => return None,
        };
        Some(Self { form, old: parts.nth(1)?, new: parts.next()?, rest: parts.next()? })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Said<'a> {
    pub text: &'a str,
    /// Empty for a role.
    pub name: &'a str,
    /// Whose session it is from, where a team shares the bank. Else it is empty.
    pub author: &'a str,
    pub voice: Voice,
    pub thread: Option<&'a str>,
    /// When it began to hold, when it is dated, and when it was last said.
    pub began: f64,
    /// The other times at which it was said.
    pub times: &'a [[u8; 8]],
    pub at: Moment,
    pub last: Moment,
    pub is_machines: bool,
    pub is_of_a_document: bool,
    pub is_keyed: bool,
    pub is_pinned: bool,
    /// A bit for each of `MODELS`.
    pub tagged: u8,
    /// Whether its words may change what came before. A person may have decided that already.
    pub may_amend: bool,
    pub change: Option<Change<'a>>,
    pub rejected: Vec<Range<u32>>,
}

/// The ids in a cell.
pub fn ids<'a>(row: Row<'a>, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let Some(Cell::Tagged(bytes)) = row.get(name) else { return "".split_whitespace() };
    str::from_utf8(bytes).unwrap_or("").split_whitespace()
}

impl<'a> Said<'a> {
    pub fn at(records: &'a Records, slot: u32) -> Option<Self> {
        Self::of(records.get(slot as usize)?.row())
    }

    /// None for a tool's lines and a commit, unless a person has marked them.
    pub fn of(row: Row<'a>) -> Option<Self> {
        let mut said = Self {
            text: "",
            name: "",
            author: "",
            voice: Voice::Person,
            thread: None,
            began: 0.0,
            times: &[],
            at: (0.0, 0.0),
            last: (f64::MIN, f64::MIN),
            is_machines: false,
            is_of_a_document: false,
            is_keyed: false,
            is_pinned: false,
            tagged: 0,
            may_amend: true,
            change: None,
            rejected: Vec::new(),
        };
        let (mut speaker, mut role, mut kind) = (None, None, None);
        for (name, cell) in row.cells() {
            let number = cell.float().unwrap_or(0.0);
            match name {
                b"text" => said.text = cell.text()?,
                b"speaker" => speaker = cell.text(),
                b"role" => role = cell.text(),
                b"#kind" => kind = kind.or(cell.text()),
                b"thread" => said.thread = cell.text(),
                b"conversation" => said.thread = said.thread.or(cell.text()),
                b"metadata.author_id" => said.author = cell.text().unwrap_or(""),
                b"metadata.document" => said.is_of_a_document = true,
                b"validity" => said.began = number,
                b"at" => said.at.0 = number,
                b"#repeated" => said.last.0 = said.last.0.max(number),
                b"#restated" => said.last.1 = number,
                b"key" => said.is_keyed = true,
                b"pinned" => said.is_pinned = true,
                b"tags" => said.tagged = tagged(cell),
                b"#stated" | b"#undone" => said.may_amend = false,
                _ if name == SERIAL.as_bytes() => said.at.1 = number,
                _ if name == SAID.as_bytes() => said.times = body(cell).as_chunks().0,
                _ if name == CHANGE.as_bytes() => said.change = cell.text().and_then(Change::read),
                // A compactor archives a tool's result under the role of the message that held it.
                b"metadata.message" | b"metadata.json" if holds_a_result(cell) => {
                    kind = Some("tool")
                }
                _ => said.rejected.extend(rejected(name, number)),
            }
        }
        said.last = (said.sayings().fold(said.last.0, f64::max), said.last.1.max(said.at.1));
        said.name = searchable(speaker.unwrap_or(""));
        // Rows of format 1 have no kind, and were known by these speakers.
        let is_spoken = kind.map_or(!matches!(speaker, Some("git" | "tool")), |kind| {
            !matches!(kind, "commit" | "tool")
        });
        said.is_machines = !is_spoken || role.or(speaker) == Some("assistant");
        said.may_amend &= !said.is_keyed && is_spoken;
        said.voice = match speaker {
            _ if said.is_pinned || said.tagged != 0 => Voice::Marked,
            _ if !is_spoken => return None,
            _ if said.is_machines => Voice::Assistant,
            None => Voice::Fact,
            Some(_) => Voice::Person,
        };
        (!said.text.trim().is_empty()).then_some(said)
    }

    /// A repeat that was taken for a retry is not among these.
    pub fn sayings(&self) -> impl Iterator<Item = f64> {
        self.times.iter().map(|bytes| f64::from_be_bytes(*bytes)).chain([self.at.0])
    }

    pub fn first(&self) -> Moment {
        (self.sayings().fold(f64::MAX, f64::min), self.at.1)
    }

    /// When it had last been said, at some time.
    pub fn last_by(&self, time: f64) -> Moment {
        let earlier = || self.sayings().filter(|&said| said <= time).reduce(f64::max);
        if self.last.0 <= time {
            self.last
        } else {
            (earlier().unwrap_or(self.first().0), self.at.1)
        }
    }

    pub fn has(&self, form: Form) -> bool {
        self.may_amend
            && !self.is_machines
            && self.rejected.is_empty()
            && self.change.is_some_and(|it| it.form == form)
    }
}

fn tagged(cell: Cell<'_>) -> u8 {
    let place = |tag: &[u8]| MODELS.iter().position(|name| name.as_bytes() == tag);
    cell.tags().filter_map(place).fold(0, |bits, place| bits | 1 << place)
}

fn holds_a_result(cell: Cell<'_>) -> bool {
    memchr::memmem::find(body(cell), b"\"tool_result\"").is_some()
}

fn body(cell: Cell<'_>) -> &[u8] {
    if let Cell::Tagged(bytes) = cell { bytes } else { &[] }
}

fn rejected(name: &[u8], end: f64) -> Option<Range<u32>> {
    let start = str::from_utf8(name.strip_prefix(REJECTED.as_bytes())?).ok()?;
    Some(start.parse().ok()?..end as u32)
}
