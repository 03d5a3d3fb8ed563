"""A document that is ingested again."""

import asyncio
import os
import zipfile

import pytest

from ebbtide import AsyncMemory, Memory
from ebbtide.conversation import read_messages
from ebbtide.conversation.paragraphs import with_leads
from ebbtide.memory import overruling
from ebbtide.memory.bank import bank_of
from ebbtide.memory.files import follow
from ebbtide.terminal import rules_file
from tests.privacy.made_up import Secrets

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


NOTE = "Deploys are on {}.\n\nBilling runs on Postgres, in Frankfurt.\n\nTom is leaving."


def zipped(path, **notes):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in notes.items():
            archive.writestr(f"vault/{name}.md", text)
    return path


def forget(memory, text):
    assert memory.forget(next(entry.id for entry in memory if entry.text == text))


@pytest.mark.parametrize(
    ("name", "day", "stays"),
    [
        ("old/notes.md", "Friday", False),
        ("other.md", "Monday", False),
        ("notes (1).md", "Friday", True),
    ],
)
def test_it_is_followed_to_another_path(memory, save, tmp_path, name, day, stays):
    (tmp_path / "old").mkdir()
    _, billing, _ = memory.ingest_file(first := save(NOTE.format("Monday"))).ids
    forget(memory, "Tom is leaving.")
    if not stays:
        first.unlink()
    path = save(NOTE.format(day), name)
    for _ in range(2):
        assert memory.ingest_file(path).dropped == ["forgotten"]
        assert texts(memory) == texts(memory, thread=str(path))
        assert texts(memory) == [
            "Billing runs on Postgres, in Frankfurt.",
            f"Deploys are on {day}.",
        ]
    assert memory.forget(billing)
    assert memory.ingest_file(path).dropped == ["forgotten"] * 2


def test_a_new_file_may_take_the_place_of_one_that_moved(memory, save):
    memory.ingest_file(first := save("A\n\nB"))
    memory.ingest_file(first.rename(first.with_name("moved.md")))
    assert memory.ingest_file(save("A\n\nCcc")).stored == 2
    assert texts(memory) == ["A", "A", "B", "Ccc"]


def test_a_copy_is_its_own_document_less_what_was_forgotten(memory, save):
    memory.ingest_file(original := save(NOTE.format("Monday")))
    forget(memory, "Tom is leaving.")
    for name in ("b.md", "b.md", "c.md"):
        copy = save(NOTE.format("Friday"), name)
        assert memory.ingest_file(copy).dropped == ["forgotten"]
    assert len(texts(memory, thread=str(original))) == 2
    assert memory.forget_where(thread=str(copy)) == 2
    assert memory.ingest_file(copy).stored == 3


def test_a_correction_moves_with_its_note(memory, save):
    memory.ingest_file(first := save(NOTE.format("Monday"), "2020-01-01.md"))
    memory.correct(memory.entries()[0].id, "Deploys are on Friday.")
    before = texts(memory)
    memory.ingest_file(path := first.rename(first.with_name("Standup 2020-01-01.md")))
    assert "Monday" not in "".join(texts(memory))
    assert len(texts(memory, thread=str(path))) == len(before)


def test_a_folder_again_never_brings_back_a_forgotten_line(memory, save, tmp_path):
    (folder := tmp_path.resolve() / "daily").mkdir()
    for day in range(1, 13):
        save(
            f"Stretch, read ten pages and walk the dog, each day.\n\nDay {day}.", f"daily/{day}.md"
        )
    save("Alone.", "daily/alone.md")
    memory.ingest_file(tmp_path)
    for text in ("Day 5.", "Alone."):
        forget(memory, text)
    for _ in range(2):
        assert memory.ingest_file(tmp_path).dropped == ["forgotten"] * 2
        assert len(memory) == 23
        folder = folder.rename(folder.with_name(f"{folder.name}s"))


def test_a_short_line_that_was_forgotten_may_be_true_of_another_day(memory, save):
    memory.ingest_file(save("Went to the gym.\n\nRain.", "2020-01-01.md"))
    forget(memory, "Went to the gym.")
    assert memory.ingest_file(save("Went to the gym.\n\nSun.", "2020-01-02.md")).stored == 2


def test_an_evicted_paragraph_is_not_stored_again(store, save):
    memory, path = Memory("small", store=store, max_records=2), save("A\n\nB\n\nC")
    assert [memory.ingest_file(path).stored for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("order", ["ab", "ba", "aba", "*", "a*", "ab*", "**"])
def test_the_latest_download_holds_in_any_order(memory, tmp_path, is_zipped, order):
    paths = {"*": tmp_path}
    for mark, name, day, more in [("a", "v", "Monday", "Goes."), ("b", "v (1)", "Friday", "Came.")]:
        if is_zipped:
            notes = {"a": NOTE.format(day), "b": "Stays.", more[0]: more}
            paths[mark] = zipped(tmp_path / f"{name}.zip", **notes)
        else:
            paths[mark] = tmp_path / f"{name}.md"
            paths[mark].write_text(NOTE.format(day))
    for mark in order:
        memory.ingest_file(paths[mark])
    bare = sorted(text.rpartition("\n")[2] for text in texts(memory))
    assert bare == sorted(NOTE.format("Friday").split("\n\n") + ["Stays.", "Came."] * is_zipped)


@pytest.mark.parametrize(
    "names", [("a/docs.zip", "b/docs (1).zip"), ("T (2023).zip", "T (2024).zip")]
)
def test_zips_that_only_have_like_names_stay_apart(memory, tmp_path, names):
    for name, day in zip(names, ("Monday", "Friday"), strict=True):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        assert memory.ingest_file(zipped(path, a=NOTE.format(day), b="B", c=day)).replaced == 0


def test_the_rules_of_one_file_never_amend_each_other(memory, save):
    text = "Do not use mocks in the tests.\nUse these tools instead:\n- pytest\n- testcontainers"
    memory.ingest_file(save(text, "CLAUDE.md"))
    assert [entry.amended_by for entry in memory] == [None] * 3
    assert "Use these tools instead: pytest" in texts(memory)


@pytest.mark.parametrize(
    ("names", "second"),
    [(("ana.md", "bo.md"), "Friday"), (("2020-01-01.md", "2020-01-02.md"), "Monday")],
)
def test_a_note_of_the_same_form_takes_nothing_from_a_deleted_one(memory, save, names, second):
    memory.ingest_file(first := save(NOTE.format("Monday"), names[0]))
    first.unlink()
    receipt = memory.ingest_file(save(NOTE.format(second), names[1]))
    assert (receipt.stored, receipt.replaced) == (3, 0)


@pytest.mark.parametrize("name", ["vault.zip", "vault (1).zip", "vault2026-03-01.zip"])
def test_a_later_zip_takes_the_place_of_the_earlier(memory, tmp_path, name):
    notes = {"a": NOTE.format("Monday"), "b": "Stays.", "c": "Port 80.", "d": "Goes."}
    memory.ingest_file(zipped(tmp_path / "vault.zip", **notes))
    forget(memory, "Tom is leaving.")
    del notes["d"]
    for expected in [(1, 2), (0, 0)]:
        receipt = memory.ingest_file(zipped(tmp_path / name, **notes | {"c": "Port 81."}))
        assert (receipt.stored, receipt.replaced) == expected
    assert texts(memory)[2:] == ["Port 81.", "Stays."]


def test_another_zip_or_a_member_that_cannot_be_read_retires_nothing(memory, tmp_path):
    memory.ingest_file(zipped(tmp_path / "client1.zip", a=NOTE.format("Monday"), b="B"))
    assert memory.ingest_file(zipped(tmp_path / "client2.zip", a=NOTE.format("Friday"))).stored == 3
    assert memory.ingest_file(zipped(tmp_path / "client1.zip", a=b"\xff", b="B")).replaced == 0
    assert len(texts(memory)) == 7


def test_a_moved_folder_brings_its_edits_and_its_losses(memory, save, tmp_path):
    (folder := tmp_path.resolve() / "one").mkdir()
    for name in "abcd":
        save(name.upper(), f"one/{name}.md")
    memory.ingest_file(folder)
    moved = folder.rename(tmp_path.resolve() / "two")
    (moved / "c.md").unlink()
    save("Edited", "two/d.md")
    assert memory.ingest_file(moved).replaced == 2
    assert texts(memory) == ["A", "B", "Edited"]


def test_a_note_whose_name_is_redacted_outlasts_its_folders_next_ingest(memory, save):
    path = save("A", f"{Secrets(1).github()}.md")
    for _ in range(2):
        assert memory.ingest_file(path.parent).replaced == 0
    assert [path.name in entry.thread for entry in memory] == [False]


WHY = "since they have each cost the team a weekend and a customer, "


@pytest.mark.parametrize("way", ["remembered", "instructions", "shared"])
@pytest.mark.parametrize(
    "lead",
    [
        f"Never do any of the things below, {WHY * 6}ever:",
        f"These are the team's rules, {WHY * 5}so never do any of these:",
        f"Never do any of the things below, {WHY}\nwhich are these:",
        f"Please, {WHY * 3}never do any of the things below, {WHY * 3}ever:",
        f"Never do any of these. We banned them, {WHY}\n{WHY}\nand we mean it.",
    ],
)
def test_a_long_or_wrapped_lead_stays_with_its_items(memory, save, way, lead):
    text = f"{lead}\n- commit straight to the main branch\n- use default exports in components\n"
    if way == "shared":
        lines = [rule.text for rule in rules_file.read(text)]
    elif way == "instructions":
        memory.ingest_file(save(text, "CLAUDE.md"))
        lines = texts(memory)
    else:
        memory.remember(text)
        lines = [line.text for its in overruling.listed(memory, "rules").values() for line in its]
    items = [line for line in lines if "main branch" in line or "default exports" in line]
    assert items and all("never" in line.lower() for line in items)


A, B, C = "Deploys are on Tuesday.", "Billing runs on Postgres.", "The office is in Leeds."


def test_a_retraction_and_a_correction_outlast_a_spell_out_of_the_file(memory, save):
    a, b, _ = memory.ingest_file(save(f"{A}\n\n{B}\n\n{C}")).ids
    memory.retract(a)
    memory.correct(b, "Better")
    for text in (C, f"{A}\n\n{B}\n\n{C}"):
        refresh(memory, save(text))
        assert texts(memory) == ["Better", C]


@pytest.mark.parametrize("how", ["correct", "update"])
def test_a_file_that_catches_up_with_a_correction_takes_it_over(memory, save, how):
    a, _ = memory.ingest_file(save(f"{A}\n\n{B}")).ids
    better = "Deploys are on Friday."
    memory.correct(a, better) if how == "correct" else memory.update(a, text=better)
    for text, expected in [(A, better), (better, better), (C, C)]:
        memory.ingest_file(save(f"{text}\n\n{B}"))
        assert texts(memory) == [B, expected]


def test_what_was_cut_and_pasted_and_then_forgotten_stays_away(memory, save):
    save(f"{A}\n\n{B}", "a.md")
    memory.ingest_file(folder := save(C, "b.md").parent)
    save(B, "a.md")
    memory.ingest_file(save(f"{C}\n\n{A}", "b.md").parent)
    forget(memory, A)
    (folder / "b.md").rename(folder / "c.md")
    memory.ingest_file(folder)
    memory.ingest_file(save(f"{A}\n\nAnd something new.", "d.md"))
    assert A not in texts(memory)


def test_a_bare_answer_is_forgotten_only_under_its_heading(memory, save):
    memory.forget(memory.ingest_file(save(f"## Tom's allergies\n\nNone.\n\n{A}", "a.md")).ids[0])
    assert memory.ingest_file(save(f"## Ann's allergies\n\nNone.\n\n{B}", "b.md")).stored == 2


def test_a_folder_that_leaves_a_link_behind_has_moved(memory, save, tmp_path):
    (folder := tmp_path.resolve() / "notes").mkdir()
    memory.ingest_file(save(f"{A}\n\n{B}", "notes/a.md").parent)
    folder.symlink_to(folder.rename(folder.with_name("cloud")))
    assert memory.ingest_file(folder).stored == 0


def test_a_statement_that_starts_within_a_lead_gets_the_rest_of_it():
    before = f"Never do any of these. We banned them, {WHY}\n"
    assert with_leads(before, "and we mean it.\n- push to main").startswith("Never do any")
