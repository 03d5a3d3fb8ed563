//! The first byte picks the language and the window. The rest is the text.
#![no_main]

use ebbtide_core::text::{self, Language};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, rest)) = data.split_first() else { return };
    let (choice, input) = (usize::from(choice), String::from_utf8_lossy(rest));
    let language = Language::from_name(Language::NAMES[choice % Language::NAMES.len()]).unwrap();
    language.for_each_term(&input, |term| assert!(!term.is_empty()));

    // The bindings slice by these, and count characters from one span to the next.
    let (window, mut last) = (choice + 1, 0..0);
    for span in text::chunk_spans(&input, window, window / 8) {
        assert!(
            !input[span.clone()].is_empty() && span.start >= last.start && span.end >= last.end
        );
        last = span;
    }
    let mut end = 0;
    for span in text::sentence_spans(&input) {
        assert!(input[end..span.start].trim().is_empty() && !input[span.clone()].is_empty());
        end = span.end;
    }
    text::estimate_tokens(&input);
});
