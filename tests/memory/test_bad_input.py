"""Secrets are kept out, and bad input is named and writes nothing."""

import math
from functools import reduce

import pytest

import ebbtide
from ebbtide import Memory
from tests.inspection import holds, keys_of

TOKEN = "gh" + "p_" + "a1B2" * 9
HUGE = 10**5000
TOO_DEEP = reduce(lambda inner, _: [inner], range(65), 0)


def test_a_secret_is_replaced_and_the_rest_is_kept(memory, store):
    receipt = memory.remember(f"Use uv. The token is {TOKEN}. Deploy on Fridays.")
    assert (receipt.stored, receipt.redacted, receipt.dropped) == (1, 1, [])
    assert memory.get(receipt.ids[0]).text == (
        "Use uv. The token is [redacted:credential_prefix]. Deploy on Fridays."
    )
    assert not holds(store, TOKEN)


def test_drop_mode_refuses_the_text(store):
    memory = Memory("alice", secrets="drop")
    receipt = memory.remember_many([f"Use uv. {TOKEN}", "clean"])
    assert (receipt.stored, receipt.dropped) == (1, ["credential_prefix"])
    assert memory.stats()["dropped"] == {"credential_prefix": 1}
    assert not holds(store, "Use uv")


def test_an_off_the_record_marker_always_drops(memory, store):
    assert memory.ingest([f"{TOKEN} Off the record, I am leaving."]).dropped == ["off_the_record"]
    id = memory.remember("plain").ids[0]
    with pytest.raises(ValueError, match="off_the_record"):
        memory.update(id, text="Off the record, I am leaving.")
    assert not holds(store, "leaving")


def test_no_part_of_an_entry_lets_a_secret_through(memory, store):
    metadata = {"a": [{"b": (TOKEN,)}], TOKEN: 1, "password": "hunter22", "raw": TOKEN.encode()}
    id = memory.remember("x", tags=[TOKEN], metadata=metadata).ids[0]
    memory.ingest([{"content": "y", "name": TOKEN, "id": TOKEN}], thread=TOKEN)
    memory.update(id, text=f"now {TOKEN}")
    with pytest.raises(ValueError, match="secret") as caught:
        memory.remember("z", key=TOKEN)
    assert TOKEN not in str(caught.value)
    assert not holds(store, TOKEN) and not holds(store, "hunter22")


def test_random_ids_are_not_secrets(memory):
    random_id = "msg_01XFDUDYJgAACzvnptvVoYEL9"
    memory.ingest([{"content": "y", "id": random_id}], thread=random_id)
    memory.remember("x", metadata={"request_id": random_id})
    assert memory.entries(thread=random_id)[0].source_id == random_id
    assert len(memory.entries(where={"request_id": random_id})) == 1


def test_a_secret_across_a_chunk_edge_is_not_stored(memory, store):
    for position in range(60, 66):
        memory.remember("word " * position + "Authorization: Bearer pw123456abc " + "word " * 99)
    assert not holds(store, "pw123456abc")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": ""}, "blank"),
        ({"text": " \n"}, "blank"),
        ({"text": None}, "text must be a string"),
        ({"text": b"x"}, "text must be a string"),
        ({"text": "é" * (5 << 20) + "x"}, "10 MiB"),
        ({"importance": math.nan}, "importance"),
        ({"importance": math.inf}, "importance"),
        ({"importance": "high"}, "importance"),
        ({"at": math.nan}, "at must"),
        ({"at": "last week"}, "ISO 8601"),
        ({"at": 1.7e12}, "years 1 to 9999"),
        ({"ttl": 0}, "ttl"),
        ({"ttl": math.inf}, "ttl"),
        ({"key": ""}, "key"),
        ({"key": "k" * 513}, "512 bytes"),
        ({"tags": [1]}, "tag"),
        ({"tags": 1}, "tags"),
        ({"pinned": "no"}, "pinned"),
        ({"metadata": [1]}, "metadata"),
        ({"metadata": {1: 1}}, "metadata"),
        ({"metadata": {"a": object()}}, "metadata"),
        ({"metadata": {"a": ["\ud800"]}}, "surrogate"),
        ({"metadata": {"a": TOO_DEEP}}, "64 levels"),
        ({"metadata": {"a": "x" * 600_000, "b": "x" * 600_000}}, "1 MiB"),
        ({"colour": "red"}, "may have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_item_is_named_and_nothing_is_written(memory, store, arguments, cause):
    with pytest.raises(ebbtide.EbbtideError, match=rf"items\[300\].*{cause}"):
        memory.remember_many([*map(str, range(300)), {"text": "fine", **arguments}])
    assert keys_of(store) == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.recall("q" * 65_537), "64 KiB"),
        (lambda m: m.recall(None), "query"),
        (lambda m: m.recall("q", -1), "n must"),
        (lambda m: m.recall("q", as_of=math.nan), "as_of"),
        (lambda m: m.recall("q", tag_match="some"), "tag_match"),
        (lambda m: m.recall("q", treads="t"), "treads"),
        (lambda m: m.context("q", max_tokens=-1), "max_tokens"),
        (lambda m: m.report([], "liked"), "liked"),
        (lambda m: m.update("id", colour="red"), "colour"),
        (lambda m: m.get("i" * 513), "512 bytes"),
        (lambda m: m.remember_many("one text"), "list"),
        (lambda m: m.ingest(["fine", 7]), r"messages\[1\]"),
        (lambda m: m.ingest(["fine"], thread=""), "thread"),
        (lambda m: m.export("a\0b"), "NUL"),
        (lambda m: m.load("a\0b"), "NUL"),
        (lambda m: m.import_git("a\0b"), "NUL"),
        (lambda m: m.import_git("\ud800"), "surrogate"),
        (lambda m: m.import_git(None), "must be a path"),
        (lambda _: ebbtide.CodingMemory("a\0b"), "NUL"),
        (lambda _: ebbtide.CodingMemory(bank="a").briefing(thread=7), "thread"),
        (lambda m: m.load("absent.jsonl", progress=7), "progress"),
        (lambda m: m.recall("q", -HUGE), "too many digits"),
        (lambda m: m.recall("q", tag_match=HUGE), "any, all, not int"),
        (lambda m: m.remember("a", metadata={"n": HUGE}), "too many digits"),
        (lambda m: m.remember("a", metadata={"n": [HUGE]}), "too many digits"),
        (lambda m: m.ingest([{"content": "a", "id": HUGE}]), "too many digits"),
        (lambda m: m.set_up_mental_models(max_tokens=HUGE), "too many digits"),
        (lambda m: m.set_up_mental_models(["decisions"]), "not list"),
        (lambda _: Memory(""), "bank"),
        (lambda _: Memory("é" * 257), "512 bytes"),
        (lambda _: Memory("a", max_records=0), "max_records"),
        (lambda _: Memory("a", secrets="keep"), "secrets"),
        (lambda _: Memory("a", language="elvish"), "language"),
        (lambda _: Memory("a", store="redis://"), "store"),
    ],
)
def test_a_bad_argument_is_named(memory, store, call, cause):
    with pytest.raises(ebbtide.EbbtideError, match=cause):
        call(memory)
    assert keys_of(store) == []
