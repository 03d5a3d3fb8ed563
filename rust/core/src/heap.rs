//! Counts what collections take of the heap, and grows them sparingly.

use compact_str::CompactString;
use foldhash::HashMap;

/// What an allocator spends on a block of this size: a header, and rounding up.
pub fn block(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { (bytes + 8).next_multiple_of(16).max(32) }
}

pub fn of_vec<T>(items: &Vec<T>) -> usize {
    block(items.capacity() * size_of::<T>())
}

/// Without what its keys and values point to. An eighth of a table stays empty.
pub fn of_map<K, V>(map: &HashMap<K, V>) -> usize {
    block(map.capacity() * 8 / 7 * (size_of::<(K, V)>() + 1))
}

/// Of a `CompactString` with this text. A short one is held inline.
pub fn of_name(name: &str) -> usize {
    if name.len() > size_of::<CompactString>() { block(name.len()) } else { 0 }
}

/// Grows by an eighth, where doubling would leave much of a large index empty.
pub fn make_room<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve_exact(more + items.len() / 8);
    }
}

/// The item at a position, which is first filled up to with `blank`.
pub fn reach<T: Clone>(items: &mut Vec<T>, at: usize, blank: T) -> &mut T {
    if at >= items.len() {
        make_room(items, at + 1 - items.len());
        items.resize(at + 1, blank);
    }
    &mut items[at]
}
