"""Questions that only name a time from now."""

import pytest

from ebbtide import Memory
from tests.embedders import Words

HOUR = 3600
# Hours before noon on a Friday, in UTC.
SAID = {
    "We talked about it yesterday.": 24 * 8,
    "The kiln cracked.": 26,
    "Order more clay.": 25,
    "The glaze is ready.": 14,
    "Open the shop.": 2,
}


@pytest.fixture(params=[False, True], ids=["plain", "vectors"])
def asked(request, store, clock, machine):
    clock.advance(12 * HOUR)
    memory = Memory("alice", embedder=Words() if request.param else None)
    for text, hours in SAID.items():
        memory.ingest([{"name": "Ada", "content": text, "time": clock() - hours * HOUR}])
    return lambda query: {SAID[hit.text] for hit in memory.recall(query)}


def test_they_get_the_entries_of_that_time(asked):
    assert asked("What did we talk about yesterday?") == {26, 25, 14}
    assert asked("today") == {2}
    assert asked("Remind me what we decided last week") == {24 * 8}
    assert asked("what happened in the past 2 days?") == {26, 25, 14, 2}


def test_a_day_is_the_banks_and_not_the_machines(asked, machine):
    machine("EAST-3")
    assert asked("What did we talk about yesterday?") == {26, 25, 14}
    hits = Memory("alice", timezone="Europe/Moscow").recall("What did we talk about yesterday?")
    assert {SAID[hit.text] for hit in hits} == {26, 25}


def test_today_beside_a_topic_asks_for_no_day(asked):
    assert not any("on_date" in hit.why for hit in Memory("alice").recall("Open the kiln today?"))
    assert "on_date" in Memory("alice").recall("What did we open today?")[0].why


def test_a_time_with_no_entries_gets_none(asked, clock):
    clock.advance(days=5)
    assert asked("What did we talk about yesterday?") == set()
