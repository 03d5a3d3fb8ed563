//! An embedded query.

use foldhash::HashMap;
use serde::{Deserialize, Deserializer};

use super::space::{Cosines, Space};
use crate::vectors::components;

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
    pub floor: f32,
}

fn stored_vector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i16>, D::Error> {
    Ok(components(&serde_bytes::deserialize::<Vec<u8>, _>(deserializer)?).collect())
}

impl Probe {
    /// Its cosine with every chunk, or `None` if the field's vectors are not of its space.
    pub fn scan<'a>(&self, spaces: &'a HashMap<String, Space>) -> Option<Cosines<'a>> {
        let space = spaces.get(&self.field)?;
        space.is(&self.space, self.vector.len()).then(|| space.scan(&self.vector))?
    }

    /// The cosine of each record's best chunk, by slot. NaN where none reaches the floor.
    pub fn similarities(&self, spaces: &HashMap<String, Space>, slots: usize) -> Vec<f64> {
        let best = self.scan(spaces).map(|cosines| cosines.by_slot()).unwrap_or_default();
        let kept = |cosine: f32| if cosine >= self.floor { cosine.into() } else { f64::NAN };
        let mut scores: Vec<_> = best.into_iter().map(kept).collect();
        scores.resize(slots, f64::NAN);
        scores
    }
}
