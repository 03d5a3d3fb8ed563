"""The LangGraph store, against LangGraph's own and inside a graph."""

import asyncio
import random
import runpy
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ebbtide import InvalidType, InvalidValue, Memory, Store, StoreUnavailable
from tests.embedders import Words
from tests.inspection import holds, keys_of
from tests.privacy.made_up import Secrets

LABELS = ["a", "ab", "b", "é:{x}"]


@pytest.fixture(scope="module")
def base():
    # Imported late, so that only the process which runs these tests pays for it.
    from langgraph.store import base

    return base


@pytest.fixture
def open_store(memory):
    from ebbtide.integrations.langgraph import EbbtideStore

    return lambda bank=memory, **options: EbbtideStore(bank, **options)


@pytest.fixture
def ours(open_store):
    return open_store()


def random_op(base, rng):
    def path(least, labels=LABELS):
        return tuple(rng.choices(labels, k=rng.randint(least, 2)))

    def number():
        return rng.choice([0, 1, 2.5, -3])

    key, roll = rng.choice(["k", "", "k.1"]), rng.random()
    if roll < 0.45:
        value = {"n": number(), "deep": {"x": rng.choice([None, "y", [1, {"z": 2}]])}, "$t": (1,)}
        value |= rng.choice([{}, {"text": "green tea"}, {"text": "black coffee"}])
        index = rng.choice([None, False, ["text"]])
        return base.PutOp(path(1), key, None if roll < 0.1 else value, index)
    if roll < 0.6:
        return base.GetOp(path(1), key)
    if roll < 0.85:
        operator = rng.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"])
        filters = [None, {"n": number()}, {"n": {operator: number()}}, {"text": None}]
        filters += [{"deep": {"x": "y"}}, {"deep": {"x": [1, {}]}}, {"n": {"$gt": 0, "$lt": 2}}]
        return base.SearchOp(path(0), rng.choice(filters), 1000, 0, rng.choice([None, "tea"]))
    sides = rng.sample(["prefix", "suffix"], rng.randint(0, 2))
    conditions = tuple(base.MatchCondition(side, path(0, [*LABELS, "*"])) for side in sides)
    return base.ListNamespacesOp(conditions, rng.choice([None, 1]), *rng.choices([0, 2, 50], k=2))


def comparable(result):
    if isinstance(result, list):
        plain = [comparable(item) for item in result]
        return plain if result and isinstance(result[0], tuple) else sorted(plain)
    return (result.namespace, result.key, result.value) if hasattr(result, "key") else result


@pytest.mark.parametrize("seed", range(3))
def test_generated_batches_give_what_langgraphs_store_gives(base, ours, seed):
    from langgraph.store.memory import InMemoryStore

    rng, theirs = random.Random(seed), InMemoryStore()
    for _ in range(100):
        ops = [random_op(base, rng) for _ in range(rng.randint(1, 4))]
        # That store lists a namespace that was emptied or only read, so each listing gets a copy.
        live = InMemoryStore()
        live.batch(base.PutOp(i.namespace, i.key, i.value) for i in theirs.search((), limit=1000))
        expected = [
            live.batch([op])[0] if isinstance(op, base.ListNamespacesOp) else result
            for op, result in zip(ops, theirs.batch(ops), strict=True)
        ]
        assert list(map(comparable, ours.batch(ops))) == list(map(comparable, expected)), ops


def test_pages_follow_the_order_of_creation(ours, clock):
    for key in "cabd":
        ours.put(("n",), key, {"text": "tea" if key == "b" else key})
    clock.advance(5)
    ours.put(("n",), "c", {"text": "again"})
    assert [item.key for item in ours.search(("n",), limit=2, offset=1)] == ["a", "b"]
    pages = [ours.search(("n",), query="tea", limit=1, offset=at)[0] for at in range(4)]
    assert [(item.key, item.score is not None) for item in pages] == [
        ("b", True), ("c", False), ("a", False), ("d", False)
    ]  # fmt: skip
    item = ours.get(("n",), "c")
    assert (item.updated_at - item.created_at).total_seconds() == 5


def test_only_indexed_text_matches(open_store):
    store = open_store(fields=["title"])
    store.put(("n",), "default", {"title": "otter", "body": "heron"})
    store.put(("n",), "paths", {"title": "otter", "body": [{"t": "heron"}]}, index=["body[*].t"])
    store.put(("n",), "hidden", {"title": "otter heron"}, index=False)
    for query, key in (("otters", "default"), ("heron", "paths")):
        assert [item.key for item in store.search(("n",), query=query) if item.score] == [key]


def test_search_matches_by_meaning_with_an_embedder(open_store, store):
    ours = open_store(Memory("alice", store=store, embedder=Words()))
    ours.put(("n",), "hidden", {"text": "my puppy"}, index=False)
    for key, text in (("pet", "a violin"), ("other", "a train"), ("pet", "my puppy")):
        ours.put(("n",), key, {"text": text})
    assert [item.key for item in ours.search(("n",), query="dog") if item.score] == ["pet"]


def test_a_ttl_is_in_minutes_and_a_read_renews_it(open_store, clock):
    store = open_store(ttl={"default_ttl": 1})
    for key in ("got", "found", "peeked"):
        store.put((key,), key, {})
    store.put(("kept",), "kept", {})
    store.put(("kept",), "kept", {}, ttl=None)
    clock.advance(40)
    assert store.get(("got",), "got") and store.search(("found",))
    assert store.get(("peeked",), "peeked", refresh_ttl=False)
    clock.advance(40)
    assert store.list_namespaces() == [("found",), ("got",), ("kept",)]
    clock.advance(days=10_000)
    assert [item.key for item in store.search(())] == ["kept"]


def test_a_cap_evicts_no_item(open_store, store):
    memory = Memory("alice", store=store, max_records=1)
    open_store(memory).put(("n",), "k", {"text": "kept"})
    memory.remember_many(["one", "two"])
    assert open_store(memory).get(("n",), "k").value == {"text": "kept"}


def test_secrets_are_redacted_and_the_shape_stays(ours, store):
    token, password, doc = Secrets(1).github(), Secrets(2).run(12), Secrets(3).opaque()
    when = datetime(2025, 1, 1, tzinfo=UTC)
    value = {"notes": [f"use {token}", "Off the record: I quit."], "password": password}
    ours.put(("n",), "k", value | {"doc_id": doc, "when": when})
    assert ours.get(("n",), "k").value == {
        "notes": ["use [redacted:credential_prefix]", "[redacted:off_the_record]"],
        "password": "[redacted:credential_assignment]",
        "doc_id": doc,
        "when": when,
    }
    for namespace, key in ((("n", token), "k"), (("n",), token)):
        with pytest.raises(InvalidValue, match="secret"):
            ours.put(namespace, key, {})
    assert not any(holds(store, secret) for secret in (token, password, "I quit"))


def test_without_redaction_a_value_is_exact_and_its_text_is_still_clean(open_store, memory):
    value = {"text": f"use {Secrets(1).github()}"}
    open_store(redact=False).put(("n",), "k", value)
    assert open_store().get(("n",), "k").value == value
    assert memory.entries()[0].text == "use [redacted:credential_prefix]"


def test_a_bad_batch_writes_nothing(base, ours):
    good = base.PutOp(("n",), "good", {})
    for bad in (base.PutOp(("n",), "k", {"x": object()}), base.PutOp(("n",), "k", [1]), "get"):
        with pytest.raises(InvalidType):
            ours.batch([good, bad])
    for bad in (base.PutOp(("a.b",), "k", {}), base.PutOp(("n",), "k", {}, ttl=-1)):
        with pytest.raises(ValueError):
            ours.batch([good, bad])
    assert ours.search(()) == []


def test_an_order_filter_passes_over_items_that_lack_the_value(ours):
    for key, value in (("none", {}), ("old", {"day": "2024-05-01"}), ("new", {"day": "2025-05"})):
        ours.put(("n",), key, value)
    assert [item.key for item in ours.search(("n",), filter={"day": {"$gt": "2025-01"}})] == ["new"]
    with pytest.raises(InvalidValue, match=r"\$in"):
        ours.search(("n",), filter={"day": {"$in": []}})


def test_banks_are_apart_and_erasable_on_every_server(open_store, any_store):
    alice, bob = (open_store(Memory(name, store=any_store)) for name in ("alice", "bob"))
    asyncio.run(alice.aput(("n",), "k", {"text": "tea"}, ttl=5))
    assert asyncio.run(alice.aget(("n",), "k")).value == {"text": "tea"}
    assert (bob.get(("n",), "k"), bob.search((), query="tea")) == (None, [])
    alice.memory.erase()
    assert keys_of(any_store) == []


def test_an_outage_is_an_error(open_store, tmp_path):
    with pytest.raises(StoreUnavailable):
        open_store(Memory("alice", store=Store(f"unix://{tmp_path}/none"))).search(())


def test_the_example_runs_inside_a_graph(store, capsys, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    runpy.run_path(Path(__file__).parents[2] / "examples" / "langgraph_store.py")
    assert capsys.readouterr().out == "ada I am allergic to peanuts.\nbob You have not told me.\n"


def test_two_items_with_one_text_are_two_hits(ours):
    for key in ("ada", "bo"):
        ours.put(("diets",), key, {"text": "No peanuts."})
    assert sorted(hit.key for hit in ours.search(("diets",), query="peanuts") if hit.score) == [
        "ada",
        "bo",
    ]


def test_messages_in_a_value_are_read_as_a_conversation(ours, store):
    said = [
        "Off the record, I'm pregnant.",
        "Enjoy your pregnancy!",
        "Go on.",
        "Off the record: no.",
    ]
    messages = [{"type": ("human", "ai")[at % 2], "content": text} for at, text in enumerate(said)]
    ours.put(("chats",), "monday", {"messages": messages})
    assert ours.get(("chats",), "monday").value["messages"][2:] == messages[2:]
    assert not holds(store, "pregnan")
