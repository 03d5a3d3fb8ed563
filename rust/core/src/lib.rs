//! The arithmetic, text handling and in-process indexes of ebbtide. Nothing here knows Python.
#![warn(missing_docs)]

pub mod secrets;
pub mod text;
