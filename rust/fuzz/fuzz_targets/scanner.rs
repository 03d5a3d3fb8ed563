//! What is redacted stays text, and then scans clean.
#![no_main]

use ebbtide_core::secrets::{self, Options, Thresholds};

const THRESHOLDS: Thresholds =
    Thresholds { entropy_length: 20, entropy_bits: 3.5, value_length: 6 };

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = String::from_utf8_lossy(data);
    let (text, length) = (input.as_bytes(), input.chars().count());
    let options = |is_key| Options { thresholds: THRESHOLDS, is_key, requests: true };
    for is_key in [false, true] {
        if let Some(verdict) = secrets::scan(text, options(is_key)) {
            let spans = secrets::in_characters(text, &verdict.spans);
            assert!(spans.iter().all(|&(start, end)| start < end && end <= length));
        }
    }
    if let Some(redaction) = secrets::redact(text, options(false), &[]) {
        assert!(str::from_utf8(&redaction.text).is_ok());
        assert!(secrets::scan(&redaction.text, options(false)).is_none());
        assert!(redaction.values.iter().all(|(_, value)| str::from_utf8(value).is_ok()));
        let known: Vec<_> = redaction
            .values
            .iter()
            .take(4)
            .map(|(_, value)| secrets::fingerprint(value, 1))
            .collect();
        let echoes = secrets::find_echoes(text, &known, 1);
        assert!(echoes.iter().all(|&(start, end, _)| start <= end && end <= length));
    }
    secrets::asks_for_secret(text);
    if let Some(answer) = secrets::redact_answer(text) {
        assert!(str::from_utf8(&answer.text).is_ok());
    }
});
