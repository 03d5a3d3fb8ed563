"""Short ids, several ids, and times in words."""

import time
from dataclasses import replace

import pytest

from ebbtide import Memory, use_store
from ebbtide.claims.entries import JournalEntry
from ebbtide.memory import drafts
from ebbtide.memory.bank import bank_of


@pytest.fixture
def memory(live):
    return Memory("default", store=live, timezone="UTC")


def put(memory, **texts):
    bank = bank_of(memory)
    for id, text in texts.items():
        bank.write([replace(drafts.fact(bank.secrets, bank.settings.zone, text), id=id)])


def ids(done):
    return [entry["id"] for entry in done.json]


def test_a_prefix_must_be_long_enough_and_name_one_entry(command, memory):
    put(memory, abcd11="Tea is at four.", abcd22="The cat is Tom.", ffff00="Bikes go inside.")
    memory.evict("abcd22")
    unclear = command("forget", "ffff", "abcd")
    assert unclear.code == 1 and "abcd11 'Tea is at four.', abcd22 'The cat" in unclear.err
    assert "at least 4" in command("forget", "fff").err
    assert "no entry 'eeee'" in command("forget", "ffff", "eeee").err
    assert ids(command("history", "abcd2", "ffff", "ffff0", "--json")) == ["abcd22", "ffff00"]
    assert command("forget", "abcd2", "ffff", "--json").json == {"forgotten": ["abcd22", "ffff00"]}


def test_a_whole_id_wins_even_once_it_is_forgotten(command, memory):
    put(memory, abcd="Tea is at four.", abcd11="The cat is Tom.")
    assert [command("forget", "abcd").code for _ in range(2)] == [0, 1]
    assert ids(command("list", "--after", "abcd", "--json")) == ["abcd11"]


def test_a_commit_goes_by_the_start_of_its_hash(command, memory):
    put(memory, **{"git:3f2a9c41": "Cache the prices"})
    for start in ("git:3f2a", "3f2a9"):
        assert ids(command("history", start, "--json")) == ["git:3f2a9c41"]
    assert command("forget", "git:").code == 1


def test_several_amendments_are_undone_together_or_not_at_all(command, memory):
    put(memory, aaaa1="Tea.", bbbb1="Cats.", cccc1="Bikes.", dddd1="Rain.", eeee1="Tom sings.")
    assert command("amend", "bbbb", "aaaa", "--json").json == {"id": "bbbb1", "amends": ["aaaa1"]}
    command("amend", "dddd", "cccc", "--supersede")
    assert command("unamend", "aaaa", "eeee").code == 1
    assert not any(one.undone for one in memory.amendments())
    assert command("unamend", "aaaa", "bbbb", "cccc").code == 0
    assert [one.undone for one in memory.amendments()] == [True, True]
    assert not command("forget", "--about", "Tom", "-y", "--keep", "eeee", "--json").json["entries"]


def test_a_line_keeps_its_place_after_a_prefix(command, memory):
    memory.remember("Never push to main.\n\nThe database is Postgres.\n\nLunch is at noon.")
    first, second, third = (id[:6] + id[id.index("@") :] for id in ids(command("rules", "--json")))
    assert "whole entry" in command("forget", first).err
    assert command("rules", "reject", first, "eeee").code == 1
    assert len(command("rules", "--json").json) == 3
    assert command("rules", "reject", first, second).code == 0
    command("rules", "replace", third, "Sign each commit.")
    assert [line["text"] for line in command("rules", "--json").json] == ["Sign each commit."]


def test_a_claim_is_audited_by_a_prefix(command, live):
    with use_store(live):
        claim = JournalEntry.create(agent_id="default", statement="Tea is at four.")
    assert command("audit", claim.entry_id[:6], "--json").json["id"] == claim.entry_id
    assert "has no entry" in command("audit", "zzzzzz").err


def test_times_may_be_words(command, memory):
    old, new = (
        memory.remember(text, key="day", at=time.time() - days * 86_400).ids[0]
        for text, days in (("Deploy on Tuesday", 20), ("Deploy on Thursday", 1))
    )
    for words, valid in (("3 days ago", old), ("yesterday", new), ("today", new)):
        assert ids(command("list", "--as-of", words, "--json")) == [valid]
    for words in ("yesterday", "last week", "3 days ago"):
        assert ids(command("list", "--history", "--since", words, "--json")) == [new]
    assert command("recall", "deploy", "--as-of", "monday").code == 0
