//! Turns text into search terms, chunks and sentences.
