//! The input is the text of a recall, with its names and dates, on a bank that stays the same.
//!
//! The file that `FUZZ_BANK` names holds the bank's changes, and a query that lacks its last value.
#![no_main]

use std::sync::{LazyLock, Mutex};

use ebbtide_core::mirror::Mirror;
use serde_bytes::ByteBuf;

const NOW: f64 = 1_729_000_000.0;

static BANK: LazyLock<Mutex<(Mirror, ByteBuf)>> = LazyLock::new(|| {
    let file = std::fs::read(std::env::var("FUZZ_BANK").unwrap()).unwrap();
    let (changes, opening): (Vec<ByteBuf>, ByteBuf) = rmp_serde::from_slice(&file).unwrap();
    let mut mirror = Mirror::default();
    for change in changes {
        mirror.apply(&change).unwrap();
    }
    Mutex::new((mirror, opening))
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mirror, opening) = &mut *BANK.lock().unwrap();
    let text = rmp_serde::to_vec(&String::from_utf8_lossy(data)).unwrap();
    let query = rmp_serde::from_slice(&[&opening[..], &text].concat()).unwrap();
    mirror.ready_for(&query, NOW).recall(&query, NOW);
});
