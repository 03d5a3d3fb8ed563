//! Weighted edges, and activation that spreads over them. Its twin is lua/read/spread.lua.

use foldhash::HashMap;
use serde::Deserialize;

use crate::row::Cell;
use crate::wire::{Malformed, Reader};

/// How far activation travels.
#[derive(Debug, Deserialize)]
pub struct Spread {
    /// The edge field.
    pub field: String,
    /// The nodes that start at 1.
    pub seeds: Vec<String>,
    /// The most hops.
    pub depth: usize,
    /// The factor on each hop.
    pub decay: f64,
    /// Paths below it end.
    pub threshold: f64,
}

/// The outgoing edges of each node, in their stored form: a map from target to weight.
#[derive(Debug, Default)]
pub struct Graph {
    outgoing: HashMap<Box<str>, Box<[u8]>>,
    heap_bytes: usize,
}

fn edges(packed: &[u8]) -> Result<impl Iterator<Item = Result<(&str, f64), Malformed>>, Malformed> {
    let mut reader = Reader(packed);
    Ok((0..reader.map()?)
        .map(move |_| Ok((reader.text()?, Cell::read(&mut reader)?.float().ok_or(Malformed)?))))
}

impl Graph {
    /// Replaces a node's edges.
    pub fn set(&mut self, node: &str, packed: Option<&[u8]>) -> Result<(), Malformed> {
        let old = match packed {
            Some(packed) => {
                edges(packed)?.try_for_each(|edge| edge.map(drop))?;
                self.heap_bytes += node.len() + packed.len();
                self.outgoing.insert(node.into(), packed.into())
            }
            None => self.outgoing.remove(node),
        };
        self.heap_bytes -= old.map_or(0, |old| node.len() + old.len());
        Ok(())
    }

    /// The best activation that reaches each node, the seeds left out.
    pub fn spread<'a>(&'a self, spread: &'a Spread) -> HashMap<&'a str, f64> {
        let mut best: HashMap<&str, f64> = spread.seeds.iter().map(|s| (s.as_str(), 1.0)).collect();
        let mut frontier = best.clone();
        for _ in 0..spread.depth {
            let mut improved = HashMap::default();
            for (node, activation) in frontier {
                let outgoing = self.outgoing.get(node).and_then(|packed| edges(packed).ok());
                for (target, weight) in outgoing.into_iter().flatten().flatten() {
                    let passed = activation * spread.decay * weight;
                    if passed >= spread.threshold && best.get(target).is_none_or(|&b| passed > b) {
                        best.insert(target, passed);
                        improved.insert(target, passed);
                    }
                }
            }
            if improved.is_empty() {
                break;
            }
            frontier = improved;
        }
        for seed in &spread.seeds {
            best.remove(seed.as_str());
        }
        best
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.outgoing.capacity() * 33 + self.outgoing.len() * 32
    }
}
