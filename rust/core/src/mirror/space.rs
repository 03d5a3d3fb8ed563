//! One field's vectors: a matrix, and which of its rows stands for each chunk of each record.
//!
//! Rows and pieces of vectors arrive in any order. lua/lib/engine/vectors.lua describes their link.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::heap;
use crate::row::{Cell, Row};
use crate::vectors::{components, cosines};
use crate::wire::Malformed;

/// The most chunks in a piece. Only the last piece of a text has fewer.
pub const PIECE_CHUNKS: usize = 32;

const NONE: u32 = u32::MAX;

type Address = [u8; 8];

/// A record's slot, and the number of one of its chunks.
type Chunk = (u32, u32);

#[derive(Default)]
struct Piece {
    /// Its rows of the matrix; none until it arrives.
    rows: SmallVec<[u32; 4]>,
    /// Its first chunk, once a record points at it.
    owner: Option<Chunk>,
}

/// The row of the matrix for each chunk. Most records have one chunk.
#[derive(Default)]
struct Links {
    first: Vec<u32>,
    later: HashMap<Chunk, u32>,
}

impl Links {
    #[inline]
    fn get(&self, (slot, chunk): Chunk) -> Option<u32> {
        let row = match chunk {
            0 => self.first.get(slot as usize),
            _ => self.later.get(&(slot, chunk)),
        };
        row.copied().filter(|&row| row != NONE)
    }

    fn join(&mut self, piece: &Piece) {
        let Some((slot, first)) = piece.owner else { return };
        heap::reach(&mut self.first, slot as usize, NONE);
        for (chunk, &row) in (first..).zip(&piece.rows) {
            match chunk {
                0 => self.first[slot as usize] = row,
                _ => _ = self.later.insert((slot, chunk), row),
            }
        }
    }

    fn part(&mut self, piece: &Piece) {
        let Some((slot, first)) = piece.owner else { return };
        for chunk in (first..).take(piece.rows.len()) {
            match chunk {
                0 => self.first[slot as usize] = NONE,
                _ => _ = self.later.remove(&(slot, chunk)),
            }
        }
    }
}

#[derive(Default)]
pub struct Space {
    id: Box<[u8]>,
    dimensions: usize,
    cell: String,
    matrix: Vec<i16>,
    vacant: Vec<u32>,
    pieces: HashMap<Address, Piece>,
    links: Links,
}

impl Space {
    pub fn new(field: &str, id: &[u8], dimensions: usize) -> Self {
        Self { id: id.into(), dimensions, cell: format!("{field}#vectors"), ..Self::default() }
    }

    pub fn is(&self, id: &[u8], dimensions: usize) -> bool {
        *self.id == *id && self.dimensions == dimensions
    }

    fn addresses<'a>(&self, row: Option<Row<'a>>) -> &'a [Address] {
        match row.and_then(|row| row.get(&self.cell)) {
            Some(Cell::Tagged(pointer)) => pointer.strip_prefix(&*self.id).unwrap_or(&[]),
            _ => &[],
        }
        .as_chunks()
        .0
    }

    fn change(&mut self, address: Address, edit: impl FnOnce(&mut Piece)) {
        let piece = self.pieces.entry(address).or_default();
        self.links.part(piece);
        edit(piece);
        self.links.join(piece);
        if piece.owner.is_none() && piece.rows.is_empty() {
            self.pieces.remove(&address);
        }
    }

    pub fn set_row(&mut self, slot: usize, old: Option<Row<'_>>, new: Option<Row<'_>>) {
        for &address in self.addresses(old) {
            // After a rename, the new row may have arrived first.
            self.change(address, |piece| _ = piece.owner.take_if(|owner| owner.0 == slot as u32));
        }
        for (number, &address) in self.addresses(new).iter().enumerate() {
            let owner = (slot as u32, (number * PIECE_CHUNKS) as u32);
            self.change(address, |piece| piece.owner = Some(owner));
        }
    }

    /// Stores or drops a piece, if its name is of this space.
    pub fn set_piece(&mut self, name: &[u8], bytes: Option<&[u8]>) -> Result<(), Malformed> {
        let Some(address) = name.strip_prefix(&*self.id) else { return Ok(()) };
        let address = address.try_into().map_err(|_| Malformed)?;
        let (bytes, width) = (bytes.unwrap_or(&[]), 2 * self.dimensions);
        if !bytes.len().is_multiple_of(width) || bytes.len() > PIECE_CHUNKS * width {
            return Err(Malformed);
        }
        let mut rows = bytes.chunks(width.max(1)).map(|vector| self.insert(vector)).collect();
        self.change(address, |piece| std::mem::swap(&mut piece.rows, &mut rows));
        self.vacant.extend(rows);
        Ok(())
    }

    fn insert(&mut self, vector: &[u8]) -> u32 {
        let (used, width) = (self.matrix.len(), self.dimensions);
        let row = self.vacant.pop().unwrap_or_else(|| {
            heap::make_room(&mut self.matrix, width);
            self.matrix.resize(used + width, 0);
            (used / width) as u32
        });
        let place = self.matrix[row as usize * width..].iter_mut();
        place.zip(components(vector)).for_each(|(stored, component)| *stored = component);
        row
    }

    /// The query's cosine with every chunk, or `None` if it is of another length.
    pub fn scan(&self, query: &[i16]) -> Option<Cosines<'_>> {
        (query.len() == self.dimensions && !query.is_empty())
            .then(|| Cosines { links: &self.links, by_row: cosines(&self.matrix, query) })
    }

    pub fn bytes(&self) -> usize {
        heap::of_vec(&self.matrix)
            + heap::of_vec(&self.vacant)
            + heap::of_map(&self.pieces)
            + heap::of_vec(&self.links.first)
            + heap::of_map(&self.links.later)
            // The lists of rows that are too long to be inline.
            + self.links.later.len() * size_of::<u32>()
    }
}

/// One query's cosines.
pub struct Cosines<'a> {
    links: &'a Links,
    by_row: Vec<f32>,
}

impl Cosines<'_> {
    /// Of a record's first chunk; NaN if it has no vector.
    #[inline]
    pub fn first(&self, slot: usize) -> f32 {
        let row = self.links.first.get(slot).unwrap_or(&NONE);
        self.by_row.get(*row as usize).copied().unwrap_or(f32::NAN)
    }

    /// Of one chunk of a record, if it has a vector.
    #[inline]
    pub fn of(&self, slot: usize, chunk: u32) -> Option<f32> {
        Some(self.by_row[self.links.get((slot as u32, chunk))? as usize])
    }

    /// Of a record's best chunk.
    pub fn best(&self, slot: usize) -> Option<f32> {
        (0..).map_while(|chunk| self.of(slot, chunk)).reduce(f32::max)
    }

    /// Of each record's best chunk, by slot; NaN for those without a vector.
    pub fn by_slot(&self) -> Vec<f32> {
        let mut best: Vec<_> = (0..self.links.first.len()).map(|slot| self.first(slot)).collect();
        for (&(slot, _), &row) in &self.links.later {
            best[slot as usize] = best[slot as usize].max(self.by_row[row as usize]);
        }
        best
    }
}
