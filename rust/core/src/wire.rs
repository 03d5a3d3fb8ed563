//! Reads the part of msgpack that the server's Lua writes, without copying.

use rmp::Marker;

/// Stored bytes that are not what they should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed;

/// One msgpack item. A container's items follow it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Item<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Lua has one string type, for text and bytes alike.
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
}

/// A position in msgpack bytes.
#[derive(Debug, Clone)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..count).ok_or(Malformed)
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    /// A length that takes `width` bytes. Nothing is longer than the bytes that remain.
    #[inline]
    fn length(&mut self, width: usize) -> Result<usize, Malformed> {
        let length = self.take(width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        if length <= self.0.len() { Ok(length) } else { Err(Malformed) }
    }

    #[inline]
    fn sized(&mut self, width: usize) -> Result<Item<'a>, Malformed> {
        let length = self.length(width)?;
        Ok(Item::Bytes(self.take(length)?))
    }

    /// The next item.
    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'a>, Malformed> {
        let [marker] = self.fixed()?;
        // Names and most cells are of these two kinds.
        match Marker::from_u8(marker) {
            Marker::FixStr(length) => Ok(Item::Bytes(self.take(length.into())?)),
            Marker::F64 => Ok(Item::Float(f64::from_be_bytes(self.fixed()?))),
            other => self.rarer_item(other),
        }
    }

    fn rarer_item(&mut self, marker: Marker) -> Result<Item<'a>, Malformed> {
        Ok(match marker {
            Marker::Str8 => self.sized(1)?,
            Marker::Str16 => self.sized(2)?,
            Marker::Str32 => self.sized(4)?,
            Marker::F32 => Item::Float(f32::from_be_bytes(self.fixed()?).into()),
            Marker::FixPos(value) => Item::Int(value.into()),
            Marker::FixNeg(value) => Item::Int(value.into()),
            Marker::U8 => Item::Int(u8::from_be_bytes(self.fixed()?).into()),
            Marker::U16 => Item::Int(u16::from_be_bytes(self.fixed()?).into()),
            Marker::U32 => Item::Int(u32::from_be_bytes(self.fixed()?).into()),
            Marker::U64 => {
                Item::Int(u64::from_be_bytes(self.fixed()?).try_into().map_err(|_| Malformed)?)
            }
            Marker::I8 => Item::Int(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Item::Int(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => Item::Int(i32::from_be_bytes(self.fixed()?).into()),
            Marker::I64 => Item::Int(i64::from_be_bytes(self.fixed()?)),
            Marker::Null => Item::Nil,
            Marker::True => Item::Bool(true),
            Marker::False => Item::Bool(false),
            Marker::FixArray(length) => Item::Array(length.into()),
            Marker::Array16 => Item::Array(self.length(2)?),
            Marker::Array32 => Item::Array(self.length(4)?),
            Marker::FixMap(length) => Item::Map(length.into()),
            Marker::Map16 => Item::Map(self.length(2)?),
            Marker::Map32 => Item::Map(self.length(4)?),
            _ => return Err(Malformed),
        })
    }

    /// The bytes of the next item, which must not be a container.
    #[inline(always)]
    pub fn packed_item(&mut self) -> Option<&'a [u8]> {
        let start = self.0;
        self.item().ok().map(|_| &start[..start.len() - self.0.len()])
    }

    /// The next item, which must be a string.
    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        match self.item()? {
            Item::Bytes(bytes) => Ok(bytes),
            _ => Err(Malformed),
        }
    }

    /// The next item, which must be UTF-8.
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed)
    }

    /// The length of the list that starts here.
    pub fn list(&mut self) -> Result<usize, Malformed> {
        match self.item()? {
            Item::Array(length) => Ok(length),
            _ => Err(Malformed),
        }
    }

    /// The length of the map that starts here. Lua writes an empty map as an empty list.
    #[inline]
    pub fn map(&mut self) -> Result<usize, Malformed> {
        match self.item()? {
            Item::Map(length) | Item::Array(length @ 0) => Ok(length),
            _ => Err(Malformed),
        }
    }
}
