//! The digests that place terms in a sketch (see lua/lib/fields/sketch.lua).
//!
//! They are part of the stored format: another hash would make every stored filter miss.

use xxhash_rust::xxh3::xxh3_128;

use crate::text::Language;

/// The digest of each distinct term, 16 bytes apiece. Text without terms counts whole.
pub fn digests(text: &str, language: Language) -> Vec<u8> {
    let mut hashes = Vec::new();
    language.for_each_term(text, |term| hashes.push(xxh3_128(term.as_bytes())));
    if hashes.is_empty() {
        hashes.push(xxh3_128(text.to_lowercase().as_bytes()));
    }
    hashes.sort_unstable();
    hashes.dedup();
    hashes.into_iter().flat_map(u128::to_be_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> Vec<u8> {
        digests(text, Language::default())
    }

    #[test]
    fn the_hash_is_xxh3_128() {
        assert_eq!(of(""), 0x99aa06d3014798d86001c324468d497f_u128.to_be_bytes());
    }

    #[test]
    fn a_term_counts_once_in_any_order_and_case() {
        assert_eq!(of("redis cache Redis"), of("cache redis"));
        assert_eq!(of("redis cache").len(), 32);
    }

    #[test]
    fn text_without_terms_counts_whole() {
        assert_eq!(of("To be").len(), 16);
        assert_eq!(of("To be"), of("to be"));
        assert_ne!(of("to be"), of("be to"));
    }
}
