//! The arithmetic, text handling and in-process indexes of ebbtide. Nothing here knows Python.
#![warn(missing_docs)]

mod approx;
pub mod bm25;
pub mod composite;
pub mod decay;
pub mod filter;
pub mod fusion;
pub mod graph;
pub mod mirror;
pub mod recall;
pub mod row;
pub mod secrets;
pub mod sketch;
pub mod stats;
pub mod text;
pub mod topk;
pub mod validity;
pub mod vectors;
pub mod wire;
