//! Finds secrets in text, in linear time.
