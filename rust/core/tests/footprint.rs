//! The budget holds only if a mirror's own count is close to what it has allocated.

use ebbtide_core::mirror::Mirror;
use rmp::encode;
use serde_json::{from_value, json};

/// What an allocator spends on a block, on average.
const BLOCK_OVERHEAD: i64 = 16;

fn changes(records: u32) -> Vec<u8> {
    let (mut random, mut out) = (fastrand::Rng::with_seed(5), Vec::new());
    let mut word = || {
        // Few words are common, and many are rare.
        let rank = (random.f64() * 9.0).exp() as u64;
        let mut letters = fastrand::Rng::with_seed(rank);
        String::from_iter((0..letters.usize(3..12)).map(|_| letters.lowercase()))
    };
    encode::write_array_len(&mut out, 3 * records).unwrap();
    for number in 0..records {
        let text = Vec::from_iter((0..5 + number % 70).map(|_| word())).join(" ");
        let mut row = Vec::new();
        encode::write_map_len(&mut row, 5).unwrap();
        let (thread, speaker) = (format!("t{}", number / 20), format!("Ada{}", number % 9));
        for (name, value) in [("text", text), ("thread", thread), ("speaker", speaker)] {
            encode::write_str(&mut row, name).unwrap();
            encode::write_str(&mut row, &format!("s{value}")).unwrap();
        }
        for name in ["#created", "#serial"] {
            encode::write_str(&mut row, name).unwrap();
            encode::write_f64(&mut row, number.into()).unwrap();
        }
        for part in [b"r", format!("key {number}").as_bytes(), &row] {
            encode::write_str_len(&mut out, part.len() as u32).unwrap();
            out.extend_from_slice(part);
        }
    }
    out
}

fn indexed(changes: &[u8]) -> Mirror {
    let mut query = json!({
        "scope": {"gates": ["validity"], "pretrim_ratio": 1.0},
        "source": "text",
        "cells": {"text": "text", "speaker": "speaker", "threads": ["thread"], "by_meaning": true},
        "language": "english",
        "text": "Ada1",
        "decay": {"columns": [], "curve": {"rate": 0.1, "strength": 0.0, "initial": 0.0}},
        "limit": 5,
    });
    let prior = json!({"recency": 0.1, "importance": 0.1, "confidence": 0.1, "restatement": true});
    query["weights"] = json!({
        "signals": {"text": 1.0},
        "between_people": {"text": 1.0},
        "calibration": {"query": [], "hit": []},
        "prior": prior,
    });
    let mut mirror = Mirror::default();
    mirror.apply(changes).unwrap();
    mirror.search(&from_value(query.clone()).unwrap(), 1e6);
    let question = from_value(query).unwrap();
    assert_eq!(mirror.ready_for(&question, 1e6).recall(&question, 1e6).len(), 5);
    mirror
}

#[test]
fn the_count_is_within_a_twentieth_of_the_allocations() {
    for records in [100, 1000, 4000] {
        let built = indexed(&changes(records));
        let snapshot = built.snapshot(b"", &[1; 32], &[2; 12], b"");
        let (restored, _) = Mirror::restored(snapshot, &[1; 32], b"").unwrap();
        for mirror in [built, restored] {
            let counted = mirror.bytes() as f64;
            let freed = allocation_counter::measure(move || drop(mirror));
            let held = -(freed.bytes_current + BLOCK_OVERHEAD * freed.count_current) as f64;
            assert!((counted / held - 1.0).abs() < 0.05, "{counted} of {held} for {records} rows");
        }
    }
}
