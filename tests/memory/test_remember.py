"""Facts, repeats, keys and their history."""

import enum
import itertools
import multiprocessing
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

import ebbtide
from ebbtide import Memory, Store
from tests.inspection import holds


def texts(entries):
    return [entry.text for entry in entries]


def test_an_entry_comes_back_as_it_was_given(memory, clock):
    metadata = {"n": 1, "x": 1.0, "a#b": None, "deep": {"z": (1, b"\xff"), "d": Decimal("1.10")}}
    receipt = memory.remember(
        " Tabs\tstay. ", importance=2, at="2020-02-03T04:05:06.789+01:00", key="k",
        tags=["b", "a", "b"], pinned=True, ttl=60, metadata=metadata,
    )  # fmt: skip
    assert (receipt.stored, receipt.duplicates, receipt.redacted, receipt.dropped) == (1, 0, 0, [])
    entry = memory.get(receipt.ids[0])
    assert entry == ebbtide.Entry(
        id=receipt.ids[0], text=" Tabs\tstay. ", at=datetime(2020, 2, 3, 3, 5, 6, 789000, UTC),
        speaker=None, thread=None, source_id=None, key="k", importance=2.0, confidence=0.5,
        tags=["a", "b"], pinned=True, metadata=metadata, valid_until=None, superseded_by=None,
        expires_at=datetime.fromtimestamp(clock() + 60, UTC),
    )  # fmt: skip
    assert [type(entry.metadata[name]) for name in "nx"] == [int, float]
    assert memory.get("unknown") is None


@pytest.mark.parametrize(
    "at",
    [
        -86_400,
        "1969-12-31",
        "1969-12-31T00:00:00Z",
        datetime(1969, 12, 31),
        datetime(1969, 12, 31, 2, tzinfo=timezone(timedelta(hours=2))),
    ],
)
def test_times_in_any_form(memory, at):
    assert memory.get(memory.remember("x", at=at).ids[0]).at == datetime(1969, 12, 31, tzinfo=UTC)


def test_only_the_last_value_of_a_key_is_current(any_store, clock):
    memory, started, ids = Memory("alice"), clock(), []
    for seconds in (10, 20, 30):
        ids += memory.remember(f"Timeout is {seconds}", key="timeout").ids
        clock.advance(100)
    assert texts(memory.recall("timeout")) == texts(memory) == ["Timeout is 30"]
    assert (len(memory), memory.current("timeout").id, memory.current("other")) == (1, ids[2], None)
    history = memory.history(ids[1])
    assert [(e.id, e.superseded_by) for e in history] == list(
        zip(ids, [*ids[1:], None], strict=True)
    )
    assert [e.valid_until for e in history] == [history[1].at, history[2].at, None]
    past = [texts(memory.recall("timeout", as_of=started + offset)) for offset in (-1, 99, 100)]
    assert past == [[], ["Timeout is 10"], ["Timeout is 20"]]


def test_values_set_at_one_instant_keep_their_order(memory):
    ids = [memory.remember(text, key="k").ids[0] for text in ("tabs", "spaces", "tabs")]
    assert [entry.id for entry in memory.history(ids[0])] == ids
    assert [entry.id for entry in memory] == ids[2:]


@pytest.mark.parametrize("values", ["abcd", "abab", "abba"])
def test_the_order_of_arrival_does_not_change_what_was_true(store, values):
    sayings = [(f"value {value}1", 100.0 * number) for number, value in enumerate(values, 1)]
    for number, arrival in enumerate(itertools.permutations(sayings)):
        memory = Memory(str(number))
        for _ in range(2):
            for text, at in arrival:
                memory.remember(text, key="k", at=at)
            assert [texts(memory.entries(as_of=at + 50)) for _, at in sayings] == [
                [text] for text, _ in sayings
            ], arrival
            assert texts(memory) == [sayings[-1][0]]
        assert len(memory.entries(include_history=True)) <= 4, arrival


def test_an_earlier_saying_of_the_current_text_returns_its_id(memory):
    ids = memory.remember("tabs", key="k", at=200).ids
    assert memory.remember("tabs", key="k", at=100).ids == ids
    assert [entry.id for entry in memory.entries(as_of=150)] == ids


def test_a_future_time_is_recalled_and_earns_no_more_than_the_present(memory, clock):
    memory.remember("port alpha", at=clock() + 1e7)
    memory.remember("port bravo")
    future, present = (hit.why["recency"] / hit.score for hit in memory.recall("port"))
    assert future == pytest.approx(present)


def test_similar_facts_are_both_current(memory):
    similar = ["Billing uses Postgres", "Search uses Postgres replicas", "Port 80", "Port 81"]
    assert memory.remember_many(similar).stored == len(memory) == 4


def test_a_repeat_merges_into_the_current_entry(memory, clock):
    first = memory.remember("Café  opens at 9", tags=["b"], ttl=10, metadata={"a": 1})
    clock.advance(5)
    again = memory.remember("Cafe\u0301 opens at 9\n", tags=["a"], pinned=True, ttl=100)
    memory.remember("Café opens at 9", importance=0.1, ttl=1, metadata={"a": 2, "b": 2})
    assert (again.ids, again.stored, again.duplicates) == (first.ids, 0, 1)
    clock.advance(50)
    (entry,) = memory
    assert (entry.tags, entry.pinned, entry.importance) == (["a", "b"], True, 0.5)
    assert (entry.metadata, entry.at.timestamp()) == ({"a": 1, "b": 2}, clock() - 55)
    memory.remember("Café opens at 9")
    assert memory.get(entry.id).expires_at is None


def test_one_text_under_other_keys_is_no_repeat(memory):
    assert memory.remember_many([{"text": "yes", "key": k} for k in ("a", "b", None)]).stored == 3


def test_a_retracted_text_can_be_remembered_anew(memory):
    first = memory.remember("Use tabs").ids[0]
    memory.retract(first)
    assert memory.remember("Use tabs").ids != [first]
    assert len(memory) == 1


def remember_in_a_process(url, namespace, number):
    memory = Memory("alice", store=Store(url, namespace=namespace))
    ids = [memory.remember(f"fact {n}", tags=[str(number)]).ids[0] for n in range(40)]
    memory.remember_many({"text": f"value {number} {n}", "key": "k"} for n in range(20))
    return ids


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_concurrent_writers_agree(any_store):
    jobs = [(any_store.url, any_store.namespace, number) for number in range(4)]
    with multiprocessing.get_context("fork").Pool(4) as pool:
        first, *others = pool.starmap(remember_in_a_process, jobs)
    memory = Memory("alice", store=Store(any_store.url, namespace=any_store.namespace))
    assert others == [first] * 3
    assert (len(memory), memory.get(first[0]).tags) == (41, ["0", "1", "2", "3"])
    assert len(memory.history(memory.current("k").id)) == 80


def test_banks_do_not_close_each_others_facts(store):
    for bank in ("alice", "bob"):
        Memory(bank).remember(f"{bank} earns 10", key="salary")
    assert [Memory(b).current("salary").text[:3] for b in ("alice", "bob")] == ["ali", "bob"]


def test_a_large_batch_is_stored_whole(memory):
    receipt = memory.remember_many(f"note {number % 1100}" for number in range(1150))
    assert (receipt.stored, receipt.duplicates, len(memory)) == (1100, 50, 1100)
    assert receipt.ids[1100:] == receipt.ids[:50]


def test_expired_entries_leave_nothing(any_store, clock):
    memory = Memory("alice")
    memory.remember("live note")
    ids = memory.remember_many({"text": f"fleeting note {n}", "ttl": 10} for n in range(600)).ids
    assert len(memory.recall("note")) == 10
    clock.advance(10)
    assert (texts(memory.recall("note")), len(memory), memory.get(ids[0])) == (
        ["live note"],
        1,
        None,
    )
    assert not holds(any_store, "fleeting")
    assert not holds(any_store, ids[0], logs=False)


def test_a_late_value_does_not_revive_a_repeat_that_was_replaced_at_once(memory):
    for text, at in [("tabs", 100), ("tabs", 300), ("spaces", 300), ("both", 200)]:
        memory.remember(text, key="k", at=at)
    assert texts(memory) == [memory.current("k").text] == ["spaces"]
    assert texts(memory.entries(include_history=True)) == ["tabs", "both", "spaces"]
    memory.remember("neither", key="k", at=400)
    assert texts(memory) == ["neither"]


def test_a_late_value_leaves_a_retracted_repeat_closed_from_its_start(memory):
    memory.remember("tabs", key="k", at=100)
    memory.retract(memory.remember("tabs", key="k", at=300).ids[0], at=250)
    memory.remember("both", key="k", at=200)
    assert texts(memory) == []
    assert all(one.valid_until >= one.at for one in memory.entries(include_history=True))


def test_a_subclass_of_str_names_what_its_text_names(store):
    name = enum.Enum("Name", {"PLAN": "plan"}, type=str).PLAN
    for label, text in ((name, "free"), ("plan", "paid")):
        memory = Memory(label)
        memory.remember(text, key=label)
        memory.ingest([{"content": "hi", "name": label, "id": label}], thread=label)
    assert sorted(texts(memory)) == ["hi", "paid"]
    assert memory.current(name).text == "paid"
