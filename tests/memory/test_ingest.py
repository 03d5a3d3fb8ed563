"""Conversations: stored once, whatever is replayed."""

import json
from pathlib import Path

import pytest

from ebbtide import Memory
from tests.inspection import dump

CHAT = [
    {"role": "system", "content": "You are terse."},
    {"role": "user", "content": "Which database does billing use?", "name": "Ada", "id": 7},
    {"role": "assistant", "content": [{"type": "text", "text": "Postgres."}], "time": 1e9},
    {"role": "tool", "content": "exit 0", "tool_call_id": "c"},
    {"role": "user", "content": "yes"},
    {"role": "user", "content": "yes"},
]
LOCOMO = Path(__file__).parents[3] / "shared/data/locomo-dev.json"


def test_what_was_said_is_stored_with_its_source(memory):
    receipt = memory.ingest(CHAT, thread="t")
    entries = [memory.get(id) for id in receipt.ids]
    assert [(e.speaker, e.text, e.source_id) for e in entries] == [
        ("Ada", "Which database does billing use?", "7"),
        ("assistant", "Postgres.", None),
        ("user", "yes", None),
        ("user", "yes", None),
    ]
    assert (entries[1].at.timestamp(), {e.thread for e in entries}) == (1e9, {"t"})


@pytest.mark.parametrize("thread", ["t", None])
def test_a_replay_changes_nothing(any_store, clock, thread):
    memory = Memory("alice")
    first = memory.ingest(CHAT, thread=thread)
    before = dump(any_store)
    clock.advance(days=1)
    again = memory.ingest(CHAT, thread=thread)
    assert (again.ids, again.stored, again.duplicates) == (first.ids, 0, 4)
    assert dump(any_store) == before
    assert memory.ingest([*CHAT, "one more"], thread=thread).stored == 1


def test_ids_differ_between_threads_and_banks(store):
    ids = [Memory(b).ingest(CHAT, thread=t).ids for b, t in (("a", "1"), ("a", "2"), ("b", "1"))]
    assert len({id for some in ids for id in some}) == 12


def test_a_replay_revives_neither_the_forgotten_nor_the_evicted(store):
    memory = Memory("alice", max_records=3)
    ids = memory.ingest(CHAT).ids
    memory.forget(ids[0])
    again = memory.ingest(CHAT)
    assert (again.stored, again.dropped, len(memory)) == (0, ["system", "forgotten", "tool"], 2)
    assert memory.remember("Which database does billing use?").stored == 1


def test_a_replay_keeps_an_edit(memory):
    id = memory.ingest(["teh typo"]).ids[0]
    memory.update(id, text="the typo")
    memory.ingest(["teh typo"])
    assert [entry.text for entry in memory] == ["the typo"]


@pytest.mark.parametrize("thread", ["t", None])
def test_an_answer_is_found_by_its_question(memory, thread):
    memory.ingest(["What is your cat called?", "Biscuit."], thread=thread)
    memory.ingest(["Nice weather today.", "Indeed."], thread=thread and "other")
    assert {hit.text for hit in memory.recall("cat")} == {"What is your cat called?", "Biscuit."}


def test_a_role_is_not_searchable_text(memory):
    memory.ingest([{"role": "user", "content": "Lunch is at noon."}])
    assert memory.recall("user authentication") == []


def test_injected_context_is_never_stored(memory):
    memory.remember("Deploys go out on Tuesday.")
    for turn in range(50):
        block = memory.context("deploys").text
        forms = [block, block.replace("\n", "\r\n"), json.dumps(block)[1:-1], block[:-30]]
        receipt = memory.ingest(forms, thread=str(turn))
        assert receipt.dropped == ["recalled_context"] * 4
    assert (memory.remember(block).ids, len(memory)) == ([], 1)
    kept = memory.ingest([f"When do we deploy?\n\n{block}"]).ids[0]
    assert memory.get(kept).text == "When do we deploy?"


def test_a_long_text_is_one_entry_and_is_recalled_by_its_best_chunk(memory):
    words = [f"füller{number}" for number in range(3000)]
    words[1500] = words[2500] = "skylark"
    words[2501] = "codeword"
    (id,) = memory.remember(text := " ".join(words)).ids

    (hit,) = memory.recall("codeword skylark")

    assert "skylark codeword" in hit.text
    assert (len(hit.text.split()), text[slice(*hit.span)]) == (64, hit.text)
    assert (hit.id, len(memory), memory.get(id).text) == (id, 1, text)


def test_a_text_at_the_limit_is_stored_and_found(memory):
    text = ("lorem ipsum dolor " * 600_000)[: (10 << 20) - 7] + " needle"
    (id,) = memory.remember(text).ids
    assert memory.recall("needle")[0].text.endswith(" needle")
    memory.report(id, "acted")
    assert memory.get(id).text == text


@pytest.mark.skipif(not LOCOMO.exists(), reason="the conversation set is not beside the checkout")
def test_the_evidence_for_a_real_question_is_among_the_first_three(memory):
    conversation = json.loads(LOCOMO.read_bytes())[0]
    for session in {turn["session"] for turn in conversation["turns"]}:
        turns = [turn for turn in conversation["turns"] if turn["session"] == session]
        memory.ingest(turns, thread=str(session))
    question = conversation["questions"][0]
    found = {hit.source_id for hit in memory.recall(question["question"], 3)}
    assert set(question["evidence"]) <= found
