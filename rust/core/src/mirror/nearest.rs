//! Ranks the records in a scope by the cosine of their best chunk.

use serde::{Deserialize, Deserializer};

use super::space::{Cosines, Space};
use super::{Mirror, Scope, View};
use crate::topk::{Scored, TopK};
use crate::vectors::components;

/// An embedded query.
#[derive(Debug, Deserialize)]
pub struct Probe {
    /// The field whose vectors it is compared with.
    field: String,
    /// The space that the caller found to be its embedder's.
    #[serde(with = "serde_bytes")]
    space: Vec<u8>,
    #[serde(deserialize_with = "stored_vector")]
    vector: Vec<i16>,
    /// A lower cosine is no match.
    pub(crate) floor: f32,
}

fn stored_vector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i16>, D::Error> {
    Ok(components(&serde_bytes::deserialize::<Vec<u8>, _>(deserializer)?).collect())
}

impl Probe {
    pub(super) fn scan<'a>(
        &self,
        spaces: &'a foldhash::HashMap<String, Space>,
    ) -> Option<Cosines<'a>> {
        let space = spaces.get(&self.field)?;
        space.is(&self.space, self.vector.len()).then(|| space.scan(&self.vector))?
    }
}

/// A query by meaning alone.
#[derive(Debug, Deserialize)]
pub struct Nearest {
    scope: Scope,
    probe: Probe,
    limit: usize,
}

impl Mirror {
    /// The records nearest to the probe, by a scan of every vector.
    pub fn nearest(&mut self, query: &Nearest, now: f64) -> Vec<Scored<'_>> {
        let ids = query.scope.require(&mut self.columns, &self.records);
        let Some(cosines) = query.probe.scan(&self.spaces) else { return Vec::new() };
        let view = View::new(&query.scope, &ids, (&self.columns, &self.records), now);
        let mut best = TopK::new(query.limit, query.probe.floor.into());
        for (slot, cosine) in cosines.by_slot().into_iter().enumerate() {
            if f64::from(cosine) >= best.floor() {
                view.offer(&mut best, slot, || cosine.into());
            }
        }
        best.into_ranked()
    }
}
