//! Weighted edges, and activation that spreads over them. Its twin is lua/read/spread.lua.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use crate::heap;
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

/// A node that activation reached.
pub struct Reached<'a> {
    /// Its number, which another node may take once it has no edges.
    pub id: u32,
    /// Its name.
    pub name: &'a str,
    /// The most that reached it.
    pub activation: f64,
}

#[derive(Debug, Default)]
struct Node {
    name: Arc<str>,
    outgoing: Box<[(u32, f64)]>,
    /// The edges that start or end here. With none, the node is vacant.
    degree: usize,
}

/// Nodes by number, each with its outgoing edges.
#[derive(Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    ids: HashMap<Arc<str>, u32>,
    vacant: Vec<u32>,
    heap_bytes: usize,
}

/// A shared string has two counts before its text.
fn name_bytes(name: &str) -> usize {
    heap::block(2 * size_of::<usize>() + name.len())
}

fn read_edges(packed: &[u8]) -> Result<Vec<(&str, f64)>, Malformed> {
    let mut reader = Reader(packed);
    (0..reader.map()?)
        .map(|_| Ok((reader.text()?, Cell::read(&mut reader)?.float().ok_or(Malformed)?)))
        .collect()
}

impl Graph {
    /// Replaces a node's edges with those of a stored map from target to weight.
    pub fn set(&mut self, name: &str, packed: Option<&[u8]>) -> Result<(), Malformed> {
        let edges = packed.map(read_edges).transpose()?.unwrap_or_default();
        let source = self.hold(name, edges.len() + 1);
        let new: Box<[_]> = edges.iter().map(|&(to, weight)| (self.hold(to, 1), weight)).collect();
        self.heap_bytes += heap::block(size_of_val(&*new));
        let old = std::mem::replace(&mut self.nodes[source as usize].outgoing, new);
        self.heap_bytes -= heap::block(size_of_val(&*old));
        old.iter().for_each(|&(target, _)| self.release(target, 1));
        self.release(source, old.len() + 1);
        Ok(())
    }

    fn hold(&mut self, name: &str, edges: usize) -> u32 {
        let id = self.ids.get(name).copied().unwrap_or_else(|| {
            let id = self.vacant.pop().unwrap_or_else(|| {
                heap::make_room(&mut self.nodes, 1);
                self.nodes.push(Node::default());
                self.nodes.len() as u32 - 1
            });
            self.nodes[id as usize].name = name.into();
            self.ids.insert(Arc::clone(&self.nodes[id as usize].name), id);
            self.heap_bytes += name_bytes(name);
            id
        });
        self.nodes[id as usize].degree += edges;
        id
    }

    fn release(&mut self, id: u32, edges: usize) {
        let node = &mut self.nodes[id as usize];
        node.degree -= edges;
        if node.degree == 0 {
            self.heap_bytes -= name_bytes(&node.name);
            self.ids.remove(&std::mem::take(&mut node.name));
            self.vacant.push(id);
        }
    }

    /// The best activation that reaches each node, the seeds left out.
    pub fn spread(&self, spread: &Spread) -> Vec<Reached<'_>> {
        let seeds: Vec<_> = spread.seeds.iter().filter_map(|seed| self.ids.get(&**seed)).collect();
        let mut frontier: Vec<_> = seeds.iter().map(|&&id| (id, 1.0)).collect();
        let mut best: HashMap<u32, f64> = frontier.iter().copied().collect();
        for _ in 0..spread.depth {
            let outgoing = |&(id, _): &(u32, f64)| self.nodes[id as usize].outgoing.len();
            let most = frontier.iter().map(outgoing).sum::<usize>().min(self.nodes.len());
            let mut improved = Vec::with_capacity(most);
            best.reserve(most);
            for (id, activation) in frontier {
                for &(target, weight) in &self.nodes[id as usize].outgoing {
                    let passed = activation * spread.decay * weight;
                    if passed >= spread.threshold {
                        let known = best.entry(target).or_insert(-1.0);
                        if passed > *known {
                            *known = passed;
                            improved.push((target, passed));
                        }
                    }
                }
            }
            // A node that improved twice goes on from its best.
            improved.retain(|(id, activation)| best[id] == *activation);
            if improved.is_empty() {
                break;
            }
            frontier = improved;
        }
        for id in seeds {
            best.remove(id);
        }
        let name = |id: u32| &*self.nodes[id as usize].name;
        best.into_iter()
            .map(|(id, activation)| Reached { id, name: name(id), activation })
            .collect()
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.heap_bytes + heap::of_vec(&self.nodes) + heap::of_map(&self.ids)
    }
}
