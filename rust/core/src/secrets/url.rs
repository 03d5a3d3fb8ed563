//! The password in `scheme://user:password@host`.

use memchr::{memchr, memmem, memrchr_iter};

use super::reading::*;
use super::values::is_placeholder;
use super::{Hit, Span, Thresholds, View};

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut hits = Vec::new();
    let mut schemes = memmem::find_iter(text, "://").peekable();
    while let Some(colon) = schemes.next() {
        let start = colon + 3;
        let before_next = &text[..schemes.peek().copied().unwrap_or(text.len())];
        let end = run_end(before_next, start, |byte| !is_space(byte) && !b"\"`<>".contains(&byte));
        if let Some(span) = password(&text[start..end])
            && let value = &text[start + span.start..start + span.end]
            && characters(value) >= thresholds.value_length.max(1)
            && !is_placeholder(value)
        {
            hits.push((start + span.start..start + span.end).into());
        }
    }
    hits
}

/// People leave `@`, `/` and `#` unescaped in a password, so only a port rules one out.
fn password(url: &[u8]) -> Option<Span> {
    let colon = run_end(url, 0, |byte| !b":/?#[".contains(&byte));
    if byte_at(url, colon) != b':' {
        return None;
    }
    let start = colon + 1;
    let port_end = run_end(url, start, |byte| byte.is_ascii_digit());
    if port_end - start <= 5 && b"/?#,;'".contains(&byte_at(url, port_end)) {
        return None;
    }
    let first = start + memchr(b'@', &url[start..])?;
    // An `@` in the query, or in a path such as `/@scope`, is not the password's.
    let query = run_end(url, first, |byte| !b"?,'".contains(&byte));
    let later = memrchr_iter(b'@', &url[..query]).find(|&at| byte_before(url, at) != b'/');
    Some(start..later.unwrap_or(first).max(first))
}
