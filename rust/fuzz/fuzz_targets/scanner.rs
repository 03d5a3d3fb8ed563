//! What is redacted stays text, and then scans clean.
#![no_main]

use ebbtide_core::secrets::{self, Thresholds};

const THRESHOLDS: Thresholds =
    Thresholds { entropy_length: 20, entropy_bits: 3.5, value_length: 6 };

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = String::from_utf8_lossy(data);
    let text = input.as_bytes();
    for is_key in [false, true] {
        if let Some(verdict) = secrets::scan(text, THRESHOLDS, is_key) {
            let spans = secrets::in_characters(text, &verdict.spans);
            assert!(spans.iter().all(|&(start, end)| start < end && end <= input.chars().count()));
        }
    }
    if let Some(redaction) = secrets::redact(text, THRESHOLDS) {
        assert!(str::from_utf8(&redaction.text).is_ok());
        assert!(secrets::scan(&redaction.text, THRESHOLDS, false).is_none());
    }
});
