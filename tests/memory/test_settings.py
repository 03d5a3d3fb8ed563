"""A bank keeps its time zone, language and embedder for every client."""

import io
from datetime import UTC, date, datetime

import pytest

from ebbtide import InvalidValue, Memory, Store
from tests.format.fixtures import FIRST, restore

# 06:30 on 16 April in Shanghai.
DAWN = datetime(2024, 4, 15, 22, 30, tzinfo=UTC)


@pytest.fixture
def untold(store, clock):
    """The same bank for a client that shares nothing with the test's."""
    with Store(store.url, namespace=store.namespace, clock=clock) as other:
        yield Memory("alice", store=other)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_note_at_dawn_is_of_its_own_day_everywhere(store, clock, machine, untold, is_named):
    machine("America/Lima" if is_named else "Asia/Shanghai")
    clock.now = DAWN.timestamp()
    options = {"timezone": "Asia/Shanghai"} if is_named else {}
    Memory("alice", **options).remember("The kiln cracked.")
    machine("America/Los_Angeles")
    clock.advance(days=1)
    assert untold.recall("kiln", since="2024-04-16", until="2024-04-16")[0].at.day == 16
    assert untold.recall("kiln", until="2024-04-15") == []
    assert "2024-04-16" in untold.context("kiln").text
    assert untold.recall("what happened yesterday?")


def test_a_naive_datetime_is_local_time_and_text_is_in_the_banks_zone(store, clock, machine):
    machine("Asia/Shanghai")
    memory = Memory("alice")
    memory.remember("Desk 4", key="desk", at=datetime.fromtimestamp(clock()))
    clock.advance(60)
    memory.remember("Desk 9", key="desk")
    assert memory.current("desk").text == "Desk 9"
    machine("UTC")
    assert memory.get(memory.remember("Dawn", at="2024-04-16T06:30").ids[0]).at == DAWN


@pytest.mark.parametrize("day", ["2024-03-31", date(2024, 3, 31)])
def test_until_a_date_includes_that_day(memory, machine, day):
    memory.remember("Rent paid", at="2024-03-31T23:59")
    memory.remember("Rent due", at="2024-04-01T00:00")
    assert [hit.text for hit in memory.recall("rent", until=day)] == ["Rent paid"]
    assert memory.forget_where(until=day) == 1


def test_a_bank_of_the_first_release_stays_in_utc(store, machine):
    restore(store, FIRST)
    machine("Asia/Shanghai")
    memory = Memory("alice")
    assert memory.get(memory.remember("Noon", at="2024-04-16T12:00").ids[0]).at == datetime(
        2024, 4, 16, 12, tzinfo=UTC
    )


def test_the_language_is_remembered(store, untold):
    Memory("alice", language="german").remember("Die Häuser stehen am Fluss.")
    assert untold.recall("Haus")


def test_an_export_carries_the_settings(store, machine):
    memory, file = Memory("alice", timezone="Asia/Shanghai", language="german"), io.StringIO()
    memory.remember("Die Häuser stehen am Fluss.", at=DAWN)
    memory.export(file)
    Memory("copy").load(io.StringIO(file.getvalue()))
    assert Memory("copy").recall("Haus")[0].at.day == 16


def test_settings_do_not_cross_between_banks(store, machine):
    Memory("alice", timezone="Asia/Shanghai").remember("Tea.")
    bob = Memory("bob")
    assert bob.get(bob.remember("Tea.", at=DAWN).ids[0]).at.day == 15


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "../etc/passwd", "localtime"])
def test_an_unknown_zone_is_refused(store, zone):
    with pytest.raises(InvalidValue, match="IANA name"):
        Memory("alice", timezone=zone)
