"""A document that is ingested again."""

import asyncio
import os

import pytest

from ebbtide import AsyncMemory
from ebbtide.conversation import read_messages
from ebbtide.memory.bank import bank_of
from ebbtide.memory.files import follow

RULES = "# Rules\n\nNever:\n- push to main\n- use {}\n  even in CI\n\n## {}\n\n1. Run ruff first."


def refresh(memory, path):
    return follow(bank_of(memory), path, str(path), None, False)


@pytest.fixture
def save(tmp_path, clock):
    """Writes a file a day later, and lets another hour pass."""

    def save(text, name="notes.md"):
        clock.advance(days=1)
        (path := tmp_path.resolve() / name).write_text(text)
        os.utime(path, (clock.now, clock.now))
        clock.advance(3600)
        return path

    return save


def texts(memory, **scope):
    return sorted(entry.text for entry in memory.entries(**scope))


@pytest.mark.parametrize("name", ["notes.md", "2020-01-01.md"])
@pytest.mark.parametrize("thread", [None, "handbook"])
def test_its_present_text_is_current_and_the_rest_is_history(memory, save, clock, name, thread):
    moments = []
    for text, counts in [("A\n\nB", (2, 0)), ("A\n\nC", (1, 1)), ("B\n\nA", (1, 1)), ("", (0, 2))]:
        receipt = memory.ingest_file(save(text, name), thread=thread)
        assert (receipt.stored, receipt.replaced) == counts
        moments.append(clock.now)
    assert [texts(memory, as_of=at) for at in moments] == [["A", "B"], ["A", "C"], ["A", "B"], []]


def test_files_in_one_thread_leave_each_other_alone(memory, save):
    memory.ingest(["Said."], thread="t")
    for name, text in [("a.md", "Both\n\nA"), ("b.md", "Both"), ("a.md", "A")]:
        memory.ingest_file(save(text, name), thread="t")
    assert texts(memory) == ["A", "Both", "Said."]


def test_context_shows_the_title_after_an_edit(memory, save):
    for title in ("Porto", "Faro"):
        memory.ingest_file(save(f"# {title}\n\nIt was sunny.\n\nThe hotel had a rooftop pool."))
    assert 'In "Faro": The hotel' in memory.context("Did the hotel have a rooftop pool?").text


def test_what_was_forgotten_returns_only_on_purpose(memory, save):
    memory.ingest_file(path := save("A\n\nB"))
    for _ in range(2):
        assert memory.forget_where(thread=str(path)) == 2
        assert refresh(memory, path).dropped == ["forgotten"] * 2
        assert memory.ingest_file(path).stored == 2
        assert refresh(memory, path).duplicates == 2


def test_rules_change_one_at_a_time(memory, save):
    push, _, ruff = memory.ingest_file(save(RULES.format("npm", "Style"), "CLAUDE.md")).ids
    memory.forget(ruff)
    receipt = refresh(memory, save(RULES.format("yarn", "Lint"), "CLAUDE.md"))
    assert (receipt.ids[0], receipt.stored) == (push, 1)
    assert texts(memory) == [
        "# Rules\n\nNever: push to main",
        "# Rules\n\nNever: use yarn\n  even in CI",
    ]


def test_an_item_keeps_the_heading_that_forbids_it(memory, save):
    memory.ingest_file(save("## Don't\n- edit dist\n\n## Do\n- use uv", "AGENTS.md"))
    assert texts(memory) == ["## Do\n\nuse uv", "## Don't\n\nDon't: edit dist"]


def test_a_refresh_keeps_retractions_and_corrections(memory, save):
    a, b = memory.ingest_file(save("A\n\nB")).ids
    memory.retract(a)
    memory.correct(b, "Better")
    refresh(memory, path := save("A\n\nB\n\nC"))
    assert texts(memory) == ["Better", "C"]
    memory.ingest_file(path)
    assert texts(memory) == ["Better", "C"]


def test_a_folder_again_spares_what_was_forgotten_and_retires_what_was_deleted(memory, save):
    kept, deleted = save("A\n\nB", "a.md"), save("C", "c.md")
    memory.forget(memory.ingest_file(kept.parent).ids[0])
    deleted.unlink()
    assert memory.ingest_file(kept.parent).replaced == 1
    assert texts(memory) == ["B"]
    kept.unlink()
    refresh(memory, kept)
    assert texts(memory) == []


@pytest.mark.parametrize("thread", [None, "handbook"])
def test_paragraphs_stored_without_a_title_are_not_doubled(memory, save, thread):
    bank, path = bank_of(memory), save("A\n\nC", "2020-01-01.md")
    bank.write(
        bank.draft_messages(read_messages(["A", "B"]), thread or str(path), is_document=True)
    )
    assert memory.ingest_file(path, thread=thread).stored == 1
    assert texts(memory, until="2020-01-02") == ["A", "C"]
    assert ("B" in texts(memory)) is (thread is not None)


def test_it_can_be_awaited(store, save):
    assert asyncio.run(AsyncMemory("a", store=store).ingest_file(save("A"))).stored == 1
