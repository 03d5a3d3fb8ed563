//! An in-process, columnar copy of one model's records in one partition.
//!
//! The server sends changed rows; columns and text indexes follow them. Each of those is built
//! when a query first needs it.

mod columns;
mod forecast;
mod needs;
mod probe;
mod rank;
mod recall;
mod records;
mod scope;
mod search;
mod select;
mod snapshot;
mod space;
mod standing;

use foldhash::HashMap;

pub use self::needs::{Needs, Query};
pub use self::rank::Rank;
pub use self::recall::{Recall, Topic};
pub(crate) use self::records::Records;
pub use self::scope::Scope;
pub(crate) use self::scope::View;
pub use self::search::Search;
pub use self::select::Select;
pub use self::snapshot::{Key, Nonce};
pub(crate) use self::space::Cosines;
pub use self::space::PIECE_CHUNKS;
pub use self::standing::Asked;
use self::{columns::Columns, space::Space};
use crate::bm25::KeywordIndex;
use crate::graph::{Graph, Reached, Spread};
use crate::heap;
use crate::recall::{RecallIndex, TextCells};
use crate::row::Row;
use crate::standing::Standing;
use crate::text::Language;
use crate::wire::{Item, Malformed, Reader};

/// The copy.
#[derive(Default)]
pub struct Mirror {
    records: Records,
    columns: Columns,
    graphs: HashMap<String, Graph>,
    keyword_indexes: HashMap<(String, Language), KeywordIndex>,
    recall_indexes: Vec<((TextCells, Language), RecallIndex)>,
    spaces: HashMap<String, Space>,
    standing: Standing,
}

impl Mirror {
    /// Applies the changes that lua/read/sync.lua sends. Applying them twice does no harm.
    pub fn apply(&mut self, changes: &[u8]) -> Result<(), Malformed> {
        let mut reader = Reader(changes);
        for _ in 0..reader.list()? / 3 {
            let (kind, id) = (reader.bytes()?, reader.bytes()?);
            let value = match reader.item()? {
                Item::Bytes(value) => Some(value),
                Item::Bool(false) => None,
                _ => return Err(Malformed),
            };
            if kind == b"v" {
                self.spaces.values_mut().try_for_each(|space| space.set_piece(id, value))?;
                continue;
            }
            let id = str::from_utf8(id).map_err(|_| Malformed)?;
            match (kind, id.strip_prefix('e').and_then(|name| name.split_once('\0'))) {
                (b"r", _) => self.set_row(id, value.map(Row::parse).transpose()?),
                (b"s", _) => self.set_space(id, Reader(value.ok_or(Malformed)?))?,
                (b"e", Some((field, node))) => {
                    self.graphs.entry(field.into()).or_default().set(node, value)?;
                }
                _ => return Err(Malformed),
            }
        }
        Ok(())
    }

    /// Starts a field's vectors afresh, unless they are already those of this space.
    fn set_space(&mut self, field: &str, mut description: Reader<'_>) -> Result<(), Malformed> {
        let (id, Item::Int(dimensions @ 0..)) = (description.bytes()?, description.item()?) else {
            return Err(Malformed);
        };
        if !self.spaces.get(field).is_some_and(|space| space.is(id, dimensions as usize)) {
            let mut space = Space::new(field, id, dimensions as usize);
            self.records.iter().for_each(|(slot, r)| space.set_row(slot, None, Some(r.row())));
            self.spaces.insert(field.into(), space);
        }
        Ok(())
    }

    fn set_row(&mut self, key: &str, new: Option<Row<'_>>) {
        let (slot, old) = match new {
            Some(row) => self.records.insert(key, row),
            None => match self.records.remove(key) {
                Some((slot, old)) => (slot, Some(old)),
                None => return,
            },
        };
        let old = old.as_ref().map(|record| record.row());
        self.columns.update(slot, new);
        self.standing.note(slot, old, new);
        self.spaces.values_mut().for_each(|space| space.set_row(slot, old, new));
        for ((source, _), index) in &mut self.keyword_indexes {
            let [old, new] = [old, new].map(|row| row.and_then(|row| row.text(source)));
            index.replace(slot, old.unwrap_or(""), new.unwrap_or(""));
        }
        for ((cells, _), index) in &mut self.recall_indexes {
            let [old, new] = [old, new].map(|row| row.and_then(|row| cells.read(row)));
            index.replace(slot, old, new);
        }
    }

    /// The best activation that reaches each node from the seeds.
    pub fn spread(&self, spread: &Spread) -> Vec<Reached<'_>> {
        self.graphs.get(&spread.field).map(|graph| graph.spread(spread)).unwrap_or_default()
    }

    /// How many rows it holds.
    pub fn rows(&self) -> usize {
        self.records.len()
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.records.bytes()
            + heap::of_map(&self.keyword_indexes)
            + heap::of_vec(&self.recall_indexes)
            + self.columns.bytes()
            + self.standing.bytes()
            + self.graphs.values().map(Graph::bytes).sum::<usize>()
            + self.keyword_indexes.values().map(KeywordIndex::bytes).sum::<usize>()
            + self.recall_indexes.iter().map(|(_, index)| index.bytes()).sum::<usize>()
            + self.spaces.values().map(Space::bytes).sum::<usize>()
    }
}
