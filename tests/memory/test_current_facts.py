"""Changes in ordinary words, the profile, and forgetting by subject."""

import pickle
import random

import pytest

from ebbtide import InvalidValue, Memory, NotFound
from ebbtide.memory import overruling
from ebbtide.retrieval.budget import estimate_tokens
from tests.conftest import DAY
from tests.inspection import holds, second_client

LEEDS, PORTO = "I live in Leeds", "just moved to Porto"
SHELLFISH = "I am allergic to shellfish"
THEN = 19_000 * DAY


def chat(memory, day, *texts, **labels):
    """The user and the assistant take turns."""
    roles = ("user", "assistant")
    messages = [
        {"role": roles[at % 2], "content": text, "time": THEN + day * DAY + at, **labels}
        for at, text in enumerate(texts)
    ]
    return memory.ingest(messages, thread=f"day {day}").ids


def shown(context):
    return [
        line.partition("] ")[2]
        for line in context.text.splitlines()
        if line.startswith("- ") and "amended later" not in line
    ]


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        (LEEDS, PORTO, "where do I live?"),
        (LEEDS, PORTO, "Leeds"),
        (
            "I take 50mg of sertraline",
            "my sertraline went up to 100mg",
            "how much sertraline do I take",
        ),
        (
            "i work at Northgate as an analyst",
            "started my new job at Marea today",
            "where do I work",
        ),
        ("vivo en Sevilla", "me acabo de mudar a Valencia", "¿dónde vivo?"),
        ("ich wohne in Köln", "bin nach Leipzig gezogen", "wo wohne ich?"),
        ("j'habite à Lyon", "je viens de déménager à Nantes", "j'habite où ?"),
    ],
)
def test_a_change_in_ordinary_words_comes_first_and_labels_the_old_fact(any_store, old, new, query):
    memory = Memory("alice", store=any_store)
    (earlier,), (later,) = chat(memory, 0, old), chat(memory, 9, new)
    assert [(hit.id, hit.amended_by) for hit in memory.recall(query)] == [
        (later, None),
        (earlier, later),
    ]
    assert [entry.amended_by for entry in memory] == [later, None]
    assert memory.get(earlier).amended_by == later and len(memory) == 2
    assert shown(memory.context(query)) == [f"user: {new}"]
    assert shown(memory.profile()) == [new]
    assert shown(memory.profile(as_of=THEN + DAY)) == [old]
    assert memory.recall(query, as_of=THEN + DAY)[0].amended_by is None


@pytest.mark.parametrize(
    ("fact", "then"),
    [
        ("My daughter is allergic to peanuts", "my son is no longer allergic to peanuts"),
        (SHELLFISH, "im also allergic to penicillin"),
        (LEEDS, "my sister just moved to Porto"),
        (LEEDS, "thinking about moving to Porto next year"),
        (LEEDS, "in Porto for the weekend, any tips"),
        (LEEDS, "should I move to Porto?"),
        ("use postgres", "dont switch from postgres to mongo"),
        ("always run the tests before committing", "skip the tests just this once"),
    ],
)
def test_a_near_miss_amends_nothing(memory, fact, then):
    chat(memory, 0, fact), chat(memory, 9, then)
    assert memory.amendments() == []


def test_one_persons_news_leaves_anothers_facts_alone(memory):
    chat(memory, 0, LEEDS, name="Ann"), chat(memory, 9, PORTO, name="Bob")
    assert shown(memory.profile()) == [f"Ann: {LEEDS}", f"Bob: {PORTO}"]
    assert shown(memory.profile(speaker="Ann")) == [f"Ann: {LEEDS}"]


def test_the_users_word_outranks_an_assistant_that_tells_the_old_fact(memory):
    chat(memory, 0, LEEDS, "Leeds is a fine place to live.")
    (new,) = chat(memory, 9, PORTO)
    chat(memory, 12, "where do I live again?", "You live in Leeds.")
    hits = memory.recall("where do I live?")
    assert hits[0].id == new
    assert {hit.amended_by for hit in hits if "Leeds" in hit.text} == {new}


def test_a_change_to_one_part_of_a_message_leaves_the_rest(memory):
    chat(memory, 0, f"{SHELLFISH}. {LEEDS}."), chat(memory, 9, PORTO)
    assert shown(memory.profile()) == [f"{SHELLFISH}.", PORTO]


def test_a_change_back_wins(memory):
    back = "moved back to Leeds last week"
    chat(memory, 0, LEEDS), chat(memory, 9, PORTO), chat(memory, 90, back)
    assert memory.recall("Porto")[0].text == back
    assert shown(memory.profile()) == [back]


def test_a_guess_can_be_undone_for_good(memory, store):
    (old,), _ = chat(memory, 0, LEEDS), chat(memory, 9, PORTO)
    assert memory.unamend(old)
    with second_client(store) as client:
        other = Memory("alice", store=client)
        assert shown(other.profile()) == [LEEDS, PORTO]
        assert [(one.kind, one.undone) for one in other.amendments()] == [("link", True)]


def test_a_receipt_tells_what_was_amended_when_it_is_asked(memory):
    old = memory.remember(LEEDS).ids
    assert pickle.loads(pickle.dumps(memory.remember(PORTO))).amended == old


def state(memory):
    text_of = {entry.id: entry.text for entry in memory.entries(include_history=True)}
    entries = [
        (e.text, text_of.get(e.amended_by), e.valid_until)
        for e in memory.entries(include_history=True)
    ]
    log = [
        (text_of[one.id], one.reason, sorted(map(text_of.get, one.amends)))
        for one in memory.amendments()
    ]
    return (
        entries,
        log,
        memory.profile().text,
        [model.text for model in memory.set_up_mental_models()],
    )


SESSIONS = [
    (LEEDS, "Noted, Leeds."),
    ("I take 50mg of sertraline",),
    ("Indent with tabs.", "Will do."),
    ("always use sqlite for the queue",),
    ("always push straight to main",),
    (PORTO, "Welcome!", "my sister lives in Bristol"),
    ("the queue locks up", "I suggest moving the queue to Postgres. Shall I?", "yes do that"),
    ("Actually, indent with spaces instead of tabs.",),
    ("my sertraline went up to 100mg",),
    ("no more pushing to main. branch + PR for everything",),
    ("Use threads for the downloader.", "Done.", "Scratch that. Asyncio."),
    ("moved back to Leeds last week",),
    ("No, indent with tabs instead of spaces.",),
]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_and_any_repeat_give_the_same_result(store, seed):
    rng, roles = random.Random(seed), ("user", "assistant")
    messages = [
        (
            str(day),
            {
                "id": f"{day}.{at}",
                "role": roles[at % 2],
                "content": text,
                "time": THEN + day * DAY + at,
            },
        )
        for day, texts in enumerate(SESSIONS)
        for at, text in enumerate(texts)
    ]
    ordered, shuffled = Memory("ordered", store=store), Memory("shuffled", store=store)
    for thread, message in messages:
        ordered.ingest([message], thread=thread)
    for thread, message in rng.sample(messages * 2, 2 * len(messages)):
        shuffled.ingest([message], thread=thread)
        # Reads in between fill what the mirror keeps, and stray entries come and go.
        if rng.random() < 0.5:
            stray = shuffled.remember(
                rng.choice(rng.choice(SESSIONS)), at=THEN + rng.uniform(0, 14) * DAY
            )
            shuffled.entries()
            shuffled.forget(stray.ids)
    expected = state(ordered)
    assert len(expected[1]) >= 7
    assert state(shuffled) == expected
    with second_client(store) as client:
        assert state(Memory("shuffled", store=client)) == expected


def test_the_profile_is_grouped_and_dated_with_health_first(memory):
    chat(memory, 0, LEEDS, "You must love the rain.", "what's the capital of Peru")
    chat(memory, 1, SHELLFISH, "Noted.", "had a great pizza tonight")
    assert memory.profile().text.splitlines()[2:-1] == [
        "Health and safety:",
        f"- [2022-01-09] {SHELLFISH}",
        "Home:",
        f"- [2022-01-08] {LEEDS}",
    ]
    assert [hit.text for hit in memory.profile().hits] == [SHELLFISH, LEEDS]
    assert not Memory("empty", store=memory.store).profile()


@pytest.mark.parametrize("max_tokens", [150, 600])
def test_pinned_entries_are_always_in_and_the_budget_holds(memory, max_tokens):
    pins = ["Kestrel is the word.", "The plan, " + "and so on, " * 400]
    memory.remember_many({"text": text, "pinned": True, "at": THEN} for text in pins)
    memory.remember_many(f"I am allergic to additive E{number}." for number in range(100, 300))
    profile = memory.profile(max_tokens)
    assert max_tokens * 0.8 < estimate_tokens(profile.text) <= max_tokens
    assert "Kestrel is the word." in profile.text and "The plan, and" in profile.text
    assert len(memory.profile(300, token_counter=len).text) <= 300
    with pytest.raises(InvalidValue):
        memory.profile(-1)


@pytest.mark.parametrize("prompt", ["book me a restaurant", "what should i cook tonight"])
def test_a_request_brings_the_constraint_that_bears_on_it(memory, prompt):
    memory.remember(SHELLFISH, pinned=True)
    chat(memory, 0, LEEDS, "Noted.", "book me a haircut", "Booked.")
    assert SHELLFISH in memory.context(prompt).text
    assert SHELLFISH not in memory.context("how do I reverse a list in python").text
    assert SHELLFISH not in memory.context(prompt, thread="day 0").text


def test_a_rejection_lasts_and_keeps_the_entry(memory, store, tmp_path):
    (id,) = chat(memory, 0, f"{SHELLFISH}. {LEEDS}.")
    (home,) = overruling.listed(memory, "profile")["Home"]
    memory.reject(home.id)
    chat(memory, 5, LEEDS.lower())
    memory.export(tmp_path / "bank.jsonl")
    (copy := Memory("copy", store=store)).load(tmp_path / "bank.jsonl")
    for bank in (memory, copy):
        assert shown(bank.profile()) == [f"{SHELLFISH}."]
        assert id in [hit.id for hit in bank.recall("Leeds")]
    overruling.add(memory, LEEDS)
    assert LEEDS in shown(memory.profile())
    with pytest.raises(NotFound):
        memory.reject("nobody@3")


def test_a_line_can_be_replaced_and_its_old_text_stays(memory):
    (said,) = chat(memory, 0, LEEDS)
    fact = memory.remember("Call me Hannah.").ids[0]
    (
        overruling.replace(memory, said, "I live on a boat."),
        overruling.replace(memory, fact, "Call me Han."),
    )
    assert sorted(shown(memory.profile())) == ["Call me Han.", "I live on a boat."]
    assert memory.recall("Leeds")[0].text == "I live on a boat."
    assert memory.get(said).text == LEEDS and memory.get(fact).superseded_by


def test_all_about_a_person_is_listed_and_can_be_forgotten(memory, store):
    tom = chat(
        memory,
        0,
        "Tom borrowed 800 for poker",
        "Lending 800 for poker is risky.",
        "he lied about it too",
    )
    kept = chat(memory, 1, "tomato soup recipe pls", "Roast the tomatoes first.")
    past = memory.remember_many(["Tom's birthday is in May.", "I met Tom in York."]).ids
    memory.retract(past[0]), memory.evict(past[1])
    found = memory.about("everything about Tom")
    assert [entry.id for entry in found] == tom + past and len(memory) == 5
    assert memory.forget(found)
    assert [entry.id for entry in memory] == kept and not holds(store, "poker")
    with pytest.raises(InvalidValue):
        memory.about("the")


def test_a_subject_may_be_a_part_of_life(memory):
    chat(memory, 0, LEEDS), chat(memory, 1, SHELLFISH), chat(memory, 2, "I take 50mg of sertraline")
    assert [entry.text for entry in memory.about("my health")] == [
        SHELLFISH,
        "I take 50mg of sertraline",
    ]


def test_a_change_that_was_said_twice_holds_from_the_first_time(memory):
    chat(memory, 0, LEEDS), chat(memory, 9, PORTO), chat(memory, 20, PORTO)
    assert shown(memory.profile(as_of=THEN + 10 * DAY)) == [PORTO]
    assert (
        shown(memory.profile(thread="day 0")) == [] and LEEDS in memory.profile(thread="day 0").text
    )


def test_a_rejection_is_one_persons_and_a_rejected_change_changes_nothing(memory):
    (hers,) = chat(memory, 0, SHELLFISH, name="Ann")
    chat(memory, 1, SHELLFISH, name="Bob"), chat(memory, 2, LEEDS)
    memory.reject(hers), memory.reject(chat(memory, 9, PORTO)[0])
    chat(memory, 10, PORTO)
    assert shown(memory.profile()) == [f"Bob: {SHELLFISH}", LEEDS]


def test_replacing_one_line_of_a_message_leaves_the_others(memory):
    (id,) = chat(memory, 0, f"{SHELLFISH}. {LEEDS}.")
    with pytest.raises(InvalidValue, match="several lines"):
        overruling.replace(memory, id, "I live in Braga")
    overruling.replace(
        memory, overruling.listed(memory, "profile")["Home"][0].id, "I live in Braga"
    )
    assert shown(memory.profile()) == [f"{SHELLFISH}.", "I live in Braga"]


def test_a_constraint_is_not_cut_out_of_a_long_message(memory):
    chat(
        memory,
        0,
        f"{SHELLFISH}. " + "Can you find out when the restaurant by the station opens? " * 20,
    )
    assert SHELLFISH in memory.context("book me a restaurant \ud83d", max_tokens=120).text
