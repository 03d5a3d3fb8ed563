//! A stored record: a msgpack map of named cells. docs/storage.md describes the cells.

use std::cmp::Ordering;

use rmp::{Marker, encode};

use crate::wire::{Item, Malformed, Reader};

/// When the record was first saved.
pub const CREATED: &str = "#created";
/// Its place in the order of arrival.
pub const SERIAL: &str = "#serial";
/// The other times at which a bank's entry was said, as big-endian doubles.
pub const SAID: &str = "#said";

/// A float, or any other value as a tag byte and a body.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Number(f64),
    Tagged(&'a [u8]),
}

fn parse(digits: &[u8]) -> Option<f64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl<'a> Cell<'a> {
    /// The next item as a cell.
    #[inline(always)]
    pub fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        match reader.item()? {
            Item::Float(number) => Ok(Self::Number(number)),
            Item::Int(number) => Ok(Self::Number(number as f64)),
            Item::Bytes(bytes) => Ok(Self::Tagged(bytes)),
            _ => Err(Malformed),
        }
    }

    /// The value of a float.
    pub fn float(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Tagged(_) => None,
        }
    }

    /// The value of a float, an int or a decimal.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Tagged([b'i' | b'd', digits @ ..]) => parse(digits),
            _ => self.float(),
        }
    }

    /// The value of a number, or the position of a date or a time.
    pub fn magnitude(self) -> Option<f64> {
        match self {
            Self::Tagged([b't', body @ ..]) => parse(body.split(|&byte| byte == b' ').next()?),
            _ => self.number(),
        }
    }

    /// The bytes of a string.
    pub fn string(self) -> Option<&'a [u8]> {
        match self {
            Self::Tagged([b's', body @ ..]) => Some(body),
            _ => None,
        }
    }

    /// The text of a string.
    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.string()?).ok()
    }

    /// The members of a set of tags.
    pub fn tags(self) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader(match self {
            Self::Tagged([b'l', body @ ..]) => body,
            _ => &[],
        });
        (0..reader.list().unwrap_or(0)).map_while(move |_| reader.bytes().ok())
    }

    /// Whether it stands for `None`.
    pub fn is_null(self) -> bool {
        self == Self::Tagged(b"n")
    }

    /// Equality as Python sees it: 1 equals 1.0, and one instant equals itself in any zone.
    pub fn equals(self, other: Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            // Large ints can share a float.
            (Self::Tagged([b'i', ..]), Self::Tagged([b'i', ..])) => false,
            (Self::Tagged([b't', ..]), Self::Tagged([b't', ..])) => {
                self.magnitude() == other.magnitude()
            }
            _ => self.number().is_some_and(|number| Some(number) == other.number()),
        }
    }
}

/// Orders cells: absent and null first, then numbers and times, then the rest by their bytes.
#[derive(Debug, Clone, Copy)]
pub struct SortKey<'a>(u8, f64, &'a [u8]);

impl<'a> SortKey<'a> {
    /// The place of a cell, or of its absence.
    pub fn of(cell: Option<Cell<'a>>) -> Self {
        match (cell.and_then(Cell::magnitude), cell.filter(|cell| !cell.is_null())) {
            // Adding zero makes -0.0 sort as 0.0.
            (Some(magnitude), _) => Self(1, magnitude + 0.0, &[]),
            (None, Some(Cell::Tagged(bytes))) => Self(2, 0.0, bytes),
            (None, _) => Self(0, 0.0, &[]),
        }
    }

    /// A total order.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1)).then(self.2.cmp(other.2))
    }
}

/// The positions of the rows, in the order of one cell, which is `absent` where a row lacks it.
/// Equal ones keep their order.
pub fn sort_order(
    rows: &[Row<'_>],
    name: &str,
    descending: bool,
    absent: Option<Cell<'_>>,
) -> Vec<usize> {
    let keys: Vec<_> = rows.iter().map(|row| SortKey::of(row.get(name).or(absent))).collect();
    let mut order: Vec<_> = (0..rows.len()).collect();
    order.sort_by(
        |&a, &b| {
            if descending { keys[b].compare(&keys[a]) } else { keys[a].compare(&keys[b]) }
        },
    );
    order
}

/// Names of one length mostly differ at once, which saves a call.
#[inline(always)]
fn is_named(found: &[u8], name: &str) -> bool {
    found.first() == name.as_bytes().first() && found == name.as_bytes()
}

/// A row that is known to be well formed. A mirror keeps the names apart from the cells, since
/// most of its rows have the same ones.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// The names, if they are apart. Else each stands before its cell.
    names: Option<&'a [u8]>,
    cells: &'a [u8],
}

impl<'a> Row<'a> {
    /// Checks that the bytes are a map from names to cells.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(bytes);
        let count = reader.map()?;
        let row = Self { names: None, cells: reader.0 };
        for _ in 0..count {
            reader.bytes()?;
            Cell::read(&mut reader)?;
        }
        if reader.0.is_empty() { Ok(row) } else { Err(Malformed) }
    }

    /// A row from what `split` made.
    pub(crate) fn joined(names: &'a [u8], cells: &'a [u8]) -> Self {
        Self { names: Some(names), cells }
    }

    /// Each name and cell in its stored form.
    #[inline(always)]
    fn packed_pairs(self) -> impl Iterator<Item = [&'a [u8]; 2]> {
        let (mut names, mut cells) = (self.names.map(Reader), Reader(self.cells));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                Some([names.as_mut().unwrap_or(&mut cells).packed_item()?, cells.packed_item()?])
            },
        )
    }

    /// Appends the names to one buffer and the cells to another.
    pub(crate) fn split(self, names: &mut Vec<u8>, cells: &mut Vec<u8>) {
        for [name, cell] in self.packed_pairs() {
            names.extend_from_slice(name);
            cells.extend_from_slice(cell);
        }
    }

    /// The stored form.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes =
            Vec::with_capacity(5 + self.names.map_or(0, <[u8]>::len) + self.cells.len());
        bytes.extend_from_slice(&[Marker::Map32.to_u8(), 0, 0, 0, 0]);
        let mut count = 0u32;
        for [name, cell] in self.packed_pairs() {
            bytes.extend_from_slice(name);
            bytes.extend_from_slice(cell);
            count += 1;
        }
        bytes[1..5].copy_from_slice(&count.to_be_bytes());
        bytes
    }

    /// The stored form, with these cells in the place of any that have their names.
    pub(crate) fn with(self, set: &[(&str, Cell<'_>)]) -> Vec<u8> {
        let kept =
            self.cells().filter(|(name, _)| set.iter().all(|(other, _)| !is_named(name, other)));
        let cells: Vec<_> =
            kept.chain(set.iter().map(|&(name, cell)| (name.as_bytes(), cell))).collect();
        // Writing to memory cannot fail.
        let string = |bytes: &mut Vec<u8>, body: &[u8]| {
            _ = encode::write_str_len(bytes, body.len() as u32);
            bytes.extend_from_slice(body);
        };
        let mut bytes = Vec::new();
        _ = encode::write_map_len(&mut bytes, cells.len() as u32);
        for (name, cell) in cells {
            string(&mut bytes, name);
            match cell {
                Cell::Number(number) => _ = encode::write_f64(&mut bytes, number),
                Cell::Tagged(body) => string(&mut bytes, body),
            }
        }
        bytes
    }

    /// Each cell with its name.
    #[inline]
    pub fn cells(self) -> impl Iterator<Item = (&'a [u8], Cell<'a>)> {
        let (mut names, mut cells) = (self.names.map(Reader), Reader(self.cells));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let name = names.as_mut().unwrap_or(&mut cells).bytes().ok()?;
                Some((name, Cell::read(&mut cells).ok()?))
            },
        )
    }

    /// The cell of that name.
    #[inline]
    pub fn get(self, name: &str) -> Option<Cell<'a>> {
        self.cells().find(|(found, _)| is_named(found, name)).map(|(_, cell)| cell)
    }

    /// The cells of those names, in one pass.
    pub fn get_many<const N: usize>(self, names: [&str; N]) -> [Option<Cell<'a>>; N] {
        let mut found = [None; N];
        for (name, cell) in self.cells() {
            for (found, wanted) in found.iter_mut().zip(names) {
                if is_named(name, wanted) {
                    found.get_or_insert(cell);
                }
            }
        }
        found
    }

    /// The cell of that name, if it is a float.
    pub fn float(self, name: &str) -> Option<f64> {
        self.get(name)?.float()
    }

    /// The cell of that name, if it is a string.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.get(name)?.text()
    }
}
