"""Seeded input for the core. A panic is no Exception, so nothing here can catch one."""

import random
from contextlib import suppress

from ebbtide import CorruptData, InvalidValue, _core
from ebbtide.privacy.scanner import redact, scan_never_record
from ebbtide.store import cells
from tests.inputs.mirror_calls import recorded
from tests.inputs.texts import text

NUMBERS = [0, -1, 2**53, 0.0, -0.5, 1e308, -1e308, float("inf"), float("-inf"), float("nan")]
CELLS = [*NUMBERS, b"", b"s", b"s\xff", b"l\xdd", b"t", b"i", b"dNaN", b"n", b"s?" * 400]


def test_the_tokenizer(rounds):
    for seed in rounds(600):
        whole, language = text(seed), _core.LANGUAGES[seed % len(_core.LANGUAGES)]
        terms = _core.tokenize(whole, language)
        assert all(term and term == term.strip() for term in terms), seed
        assert _core.tokenize(f"\n{whole}\n", language) == terms, seed
        assert "".join("".join(_core.split_sentences(whole)).split()) == "".join(whole.split())
        covered = set()
        for start, end in _core.chunk_spans(whole, 2 + seed % 9, 1):
            covered.update(range(start, end))
        assert all(at in covered for at, c in enumerate(whole) if c.isalnum()), seed


def test_the_scanner(rounds):
    blocked = 0
    for seed in rounds(1000):
        whole = text(seed) + "\ud800" * (seed % 7 == 0) + text(seed + 10**9)
        verdict, redaction = scan_never_record(whole), redact(whole)
        assert all(0 <= start < end <= len(whole) for start, end in verdict.spans), seed
        assert bool(verdict) == bool(redaction.counts) == (redaction.text != whole), seed
        assert not scan_never_record(redaction.text), seed
        blocked += bool(verdict)
    assert 0.1 < blocked / len(rounds(1000)) < 0.95


def garbled(packed, rng):
    changed = bytearray(packed)
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(changed))
        changed[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.randbytes(1)
    return bytes(changed)


def with_odd_cells(changes, rng):
    """Well-formed rows that no writer would make."""
    items = _core.unpack(changes)
    for at in range(2, len(items), 3):
        if items[at - 2] == b"r" and items[at]:
            row = _core.unpack(items[at])
            odd = {name: rng.choice([*CELLS, None]) for name in row if rng.random() < 0.15}
            items[at] = _core.pack(row | odd)
    return _core.pack(items)


def with_odd_numbers(query, rng):
    if isinstance(query, dict):
        return {name: with_odd_numbers(value, rng) for name, value in query.items()}
    if isinstance(query, list | tuple):
        return [with_odd_numbers(value, rng) for value in query]
    return rng.choice(NUMBERS) if type(query) in (int, float) and rng.random() < 0.05 else query


def test_the_mirror_answers_or_refuses(store, clock, rounds):
    runs, answers, refusals = recorded(store, clock), 0, 0
    for seed in rounds(600):
        rng, mirror = random.Random(seed), _core.Mirror()
        for method, argument in rng.choice(runs):
            try:
                if method == "apply":
                    mirror.apply(rng.choice([garbled, with_odd_cells])(argument, rng))
                else:
                    query = with_odd_numbers(argument, rng)
                    answers += bool(getattr(mirror, method)(query, clock.now))
            except (CorruptData, InvalidValue):
                refusals += 1
    assert answers > 300 and refusals > 300


def test_any_bytes_unpack_or_are_refused(rounds):
    row = {"text": b"sTea", "at": 1.5, "tags": cells.encode_tags(["a"]), "#serial": 3}
    row["extra"] = cells.encode({"a": {1}, "b": (b"x",)}, "extra")
    packed = _core.pack(row)
    assert _core.unpack(packed) == row
    for seed in rounds(3000):
        damaged = garbled(packed, random.Random(seed))
        for read in (_core.unpack, lambda row: _core.row_values(row, cells.decode, True)):
            with suppress(CorruptData):
                read(damaged)
