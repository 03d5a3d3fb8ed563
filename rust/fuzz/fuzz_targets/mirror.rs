//! The input is a run of calls on one mirror: a letter, a 16-bit length, and that much msgpack.
#![no_main]

use ebbtide_core::mirror::Mirror;

const NOW: f64 = 1_729_000_000.0;

fn call(mirror: &mut Mirror, letter: u8, body: &[u8]) -> Option<usize> {
    use rmp_serde::from_slice as parse;
    Some(match letter {
        b'l' => parse(body).map(|it| mirror.ready_for(&it, NOW).select(&it, NOW).len()).ok()?,
        b'c' => parse(body).map(|it| mirror.ready_for(&it, NOW).count(&it, NOW)).ok()?,
        b'k' => mirror.rank(&parse(body).ok()?, NOW).len(),
        b's' => mirror.search(&parse(body).ok()?, NOW).len(),
        b'p' => mirror.spread(&parse(body).ok()?).len(),
        b'r' => parse(body).map(|it| mirror.ready_for(&it, NOW).recall(&it, NOW).len()).ok()?,
        _ => mirror.apply(body).ok().map(|()| mirror.bytes())?,
    })
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut mirror, mut rest) = (Mirror::default(), data);
    while let [letter, high, low, tail @ ..] = rest {
        let length = usize::from(u16::from_be_bytes([*high, *low])).min(tail.len());
        call(&mut mirror, *letter, &tail[..length]);
        rest = &tail[length..];
    }
});
