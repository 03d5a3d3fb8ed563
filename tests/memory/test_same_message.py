"""A retry or a longer form of a conversation adds nothing. The same words said again do."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from ebbtide import AsyncMemory, Memory
from ebbtide.health import diagnose


def chat(*texts):
    return [
        {"role": ("assistant", "user")[at % 2], "content": text} for at, text in enumerate(texts)
    ]


def user(text, **more):
    return {"role": "user", "content": text, **more}


def texts(entries):
    return [entry.text for entry in entries]


ALLERGIES = chat("Allergic to nuts?", "Yes.", "Allergic to penicillin?", "Yes.")


@pytest.mark.parametrize("thread", ["clinic", None])
@pytest.mark.parametrize("size", [1, 2])
def test_a_second_yes_is_a_second_answer(memory, thread, size):
    for at in range(0, 4, size):
        for stored in (size, 0):
            assert memory.ingest(ALLERGIES[at : at + size], thread=thread).stored == stored
    assert texts(memory) == [message["content"] for message in ALLERGIES]
    assert memory.ingest(ALLERGIES, thread=thread).stored == 0


def test_moving_back_ends_where_the_person_is(memory, clock):
    for city in ("Leeds", "Porto", "Leeds"):
        clock.advance(days=30)
        memory.ingest([user(f"I live in {city}")], thread="life")
    assert texts(memory)[-1] == "I live in Leeds" and len(memory) == 3
    assert memory.recall("where do I live?")[0].text == "I live in Leeds"


def test_another_process_lines_up_with_the_same_thread(memory):
    memory.ingest(ALLERGIES[:3], thread="clinic")
    assert asyncio.run(AsyncMemory("alice").ingest(ALLERGIES[3:], thread="clinic")).stored == 1
    assert memory.ingest(ALLERGIES[2:], thread="clinic").stored == 0


def conversation(rng):
    """The assistant's words are mostly its own, and the user's mostly not."""
    asked = (rng.choice([f"Question {n}?", f"Question {n}?", "Anything else?"]) for n in range(99))
    said = []
    for question in asked:
        # Two equal rounds in a row cannot be told from a retry.
        if said[-2:-1] != [question]:
            said += [question, rng.choice(["Yes.", "No.", "ok", f"Answer {len(said)}"])]
    return chat(*said[: 2 * rng.choice([3, 10, 45])])


@pytest.mark.parametrize("habit", ["whole", "window", "exchange", "single"])
def test_each_way_to_send_a_conversation_stores_it_once(store, rounds, habit):
    for seed in rounds(8):
        rng, memory = random.Random(seed), Memory(f"bank{seed}")
        messages, step = conversation(rng), 1 if habit == "single" else 2
        for end in range(step, len(messages) + 1, step):
            start = {"whole": 0, "window": max(end - 6, 0)}.get(habit, end - step)
            for _ in range(rng.choice([1, 1, 2])):
                memory.ingest(messages[start:end], thread="t")
        assert texts(memory) == [message["content"] for message in messages], f"seed {seed}"
        assert memory.ingest(messages, thread="t").stored == 0, f"seed {seed}"


def test_clients_that_send_one_conversation_at_once_store_it_once(memory):
    messages = conversation(random.Random(3))
    with ThreadPoolExecutor(4) as pool:
        for end in range(2, len(messages) + 1, 2):
            list(pool.map(lambda sent: memory.ingest(sent, thread="t"), [messages[:end]] * 4))
    assert len(memory) == len(messages)


def test_a_forgotten_message_stays_out_of_a_replay(memory):
    messages = chat("What is new?", "I am seeing a therapist.", "I see.", "Thanks.")
    memory.forget(memory.ingest(messages[:2], thread="t").ids[1])
    receipt = memory.ingest(messages, thread="t")
    assert (receipt.stored, receipt.dropped) == (2, ["forgotten"])


def test_a_keys_values_sent_twice_leave_its_history_alone(memory, clock):
    values = [{"text": f"Deploys go out on {day}.", "key": "day"} for day in ("Monday", "Friday")]
    first = memory.remember_many(values)
    clock.advance(5)
    again = memory.remember_many(values)
    assert (again.ids, again.stored) == (first.ids, 0)
    assert texts(memory.history(first.ids[1])) == [value["text"] for value in values]


def test_a_rule_and_its_swap_sent_twice_change_nothing(memory, clock):
    rules = ["We use npm", "We switched from npm to pnpm"]
    memory.remember_many(rules)
    before = memory.entries(include_history=True)
    clock.advance(5)
    assert memory.remember_many(rules).stored == 0
    assert memory.entries(include_history=True) == before and texts(memory) == rules[1:]


@pytest.mark.parametrize("days", [("2024-01-10", "2024-03-10"), ("2024-03-10", "2024-01-10")])
def test_a_fact_said_on_two_dates_is_found_at_both(memory, days):
    memory.remember("On call for billing", at="2024-02-10")
    for day in days:
        memory.remember("On call for payments", at=day)
    for scope in ({"since": "2024-03-01"}, {"until": "2024-01-31"}):
        assert texts(memory.recall("on call", **scope)) == ["On call for payments"]
    assert texts(memory.recall("on call", since="2024-02-01", until="2024-02-28")) == [
        "On call for billing"
    ]
    first = memory.recall("on call")[0]
    assert (first.text, first.at) == ("On call for payments", datetime(2024, 3, 10, tzinfo=UTC))


def test_a_messages_tags_and_metadata_are_kept(memory):
    memory.ingest([user("Book the ferry.", tags=["trip"], metadata={"channel": "sms"})])
    (entry,) = memory.entries(tags=["trip"])
    assert entry.metadata == {"channel": "sms"}


def test_the_receipt_says_why_a_message_was_not_stored(memory):
    image = [{"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}]
    receipt = memory.ingest([user("  "), {"role": "system", "content": "Be brief."}, user(image)])
    assert (receipt.stored, receipt.dropped) == (0, ["no_text", "system", "no_text"])


def test_half_an_emoji_costs_no_message(memory):
    assert memory.ingest([user("Fine."), user("So good \ud83d")]).stored == 2
    assert memory.remember_many(["Also \ud83d"]).stored == 1
    assert texts(memory) == ["Fine.", "So good \ufffd", "Also \ufffd"]
    assert memory.recall("good \ud83d")


def test_a_list_goes_on_after_an_entry_that_was_just_forgotten(memory):
    ids = memory.remember_many(f"note {number}" for number in range(5)).ids
    memory.forget(memory.entries(limit=2)[-1].id)
    assert [entry.id for entry in memory.entries(after=ids[1], limit=2)] == ids[2:4]


def test_a_long_exchange_may_come_again(memory):
    asked = "Have you taken your blood pressure tablets this morning?"
    answers = ["Yes, I took them with breakfast as usual today.", "No"]
    for answer in (*answers, *answers):
        assert memory.ingest(chat(asked, answer), thread="t").stored == 2


def test_old_words_in_a_new_order_are_no_retry(memory):
    for call in (chat("Nuts?", "No."), chat("Eggs?", "Yes."), chat("Nuts?", "Yes.")):
        assert memory.ingest(call).stored == 2


def test_a_conversation_with_its_replies_filled_in_adds_only_those(memory):
    messages = chat(*(f"line {number}" for number in range(8)))
    for message in messages[1::2]:
        memory.ingest([message], thread="t")
    assert [memory.ingest(messages, thread="t").stored for _ in range(2)] == [4, 0]


def test_a_message_that_is_not_stored_still_parts_two_equal_ones(memory):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "ls"}]}
    sent = [user("continue"), call, user("continue"), user("continue")]
    assert [memory.ingest([message], thread="t").stored for message in sent] == [1, 0, 1, 0]


def test_a_forgotten_message_stays_out_of_a_history_that_was_edited(memory):
    messages = chat("Where to?", "I have diabetes, so no long hikes", "Understood")
    memory.forget(memory.ingest(messages, thread="t").ids[1])
    memory.ingest([*chat("Summary: a trip"), *messages[1:], user("next")], thread="t")
    assert "diabetes" not in str(texts(memory))


def test_a_session_that_is_retained_in_pieces_keeps_its_second_yes(memory):
    for call, stored in (
        (ALLERGIES[:2], 2),
        (ALLERGIES[2:], 2),
        (ALLERGIES[2:], 0),
        (ALLERGIES, 0),
    ):
        assert memory.retain(call, thread="t").stored == stored


@pytest.mark.parametrize("key", [None, "duty"])
@pytest.mark.parametrize(
    ("span", "other", "month"),
    [
        ({"until": "2024-01-31"}, {"since": "2024-03-01"}, 3),
        ({"since": "2024-03-01"}, {"until": "2024-01-31"}, 1),
    ],
)
def test_a_span_shows_and_forgets_only_its_own_saying(memory, store, key, span, other, month):
    for day in ("2024-01-10", "2024-03-10"):
        memory.remember("On call", at=day, key=key)
    assert f"[2024-0{month}-10]" in memory.context("call", **other).text
    assert memory.forget_where(**span) == 0
    assert memory.recall("call", **span) == [] and memory.entries()[0].at.month == month
    assert diagnose(store).problems == []
    assert memory.forget_where(**other) == 1
