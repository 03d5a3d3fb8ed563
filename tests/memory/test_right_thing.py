"""What reaches the model of a person who talks with an assistant: the right thing, or nothing."""

from datetime import UTC, datetime

import pytest

from ebbtide import CodingMemory, InvalidType, InvalidValue, Memory
from ebbtide.privacy import fence
from ebbtide.retrieval.budget import estimate_tokens
from tests.conftest import DAY

OFFERS = """Here is what I can help with:

- **Planning**: trips, meals, your week
- **Bookings**: restaurants, appointments, tickets
- **Admin**: emails, reminders, forms

What would you like to start with today?"""
LOG = "\n".join(f"2026-03-0{n % 9 + 1} 10:{n:02}:11 INFO worker={n} batch=ok" for n in range(60))


def chat(memory, *texts, thread="chat", at=None):
    """The user and the assistant take turns. None skips one."""
    roles = ("user", "assistant")
    turns = [{"role": roles[n % 2], "content": text, "time": at} for n, text in enumerate(texts)]
    return memory.ingest([turn for turn in turns if turn["content"]], thread=thread).ids


def first(memory, query, **scope):
    return memory.recall(query, **scope)[0].text


def lines(context):
    return context.text.splitlines()[2:-1]


@pytest.fixture
def known(memory):
    facts = ("i work at Northgate", "my boyfriend is Tom", "I am allergic to shellfish")
    for number, text in enumerate((*facts, "just moved to Porto!!", "the landlord is Mr Okafor")):
        chat(memory, text, "Noted, thanks for telling me.", thread=f"day{number}")
    return memory


@pytest.mark.parametrize(
    "prompt", ["how does a black hole work?", "hi", "thanks!", "what's 15% of 240", "hola", "👍"]
)
def test_a_prompt_that_needs_no_memory_gets_none(known, prompt):
    assert known.context(prompt).text == ""


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("any allergies?", "shellfish"),
        ("alergies", "shellfish"),
        ("whats my landlrods name", "Okafor"),
        ("where do I live?", "Porto"),
        ("who am i dating", "Tom"),
        ("tengo alguna alergia?", "shellfish"),
    ],
)
def test_meaning_needs_no_option_and_a_typo_is_forgiven(known, prompt, word):
    assert word in first(known, prompt) and word in known.context(prompt).hits[0].text


def test_a_task_brings_what_bears_on_it(known):
    assert "shellfish" in known.context("book me a restaurant for dinner").text


def test_a_name_that_is_in_no_dictionary_is_found_with_a_typo_but_not_taken_for_a_word(memory):
    memory.remember_many(["Zorblaxing runs on Fridays.", "The market opens at nine."])
    assert memory.recall("zorbalxing")[0].why.terms == ["zorblaxing"]
    assert not any(hit.why.terms for hit in memory.recall("Markt"))


def test_relevance_compares_between_queries(known):
    asked = ("what am I allergic to?", "what is my blood type?", "how does a black hole work?")
    sure, unsure, off = (max([0, *(h.relevance for h in known.recall(q))]) for q in asked)
    assert 1 >= sure > 0.5 > unsure and 0.1 > off >= 0


def test_a_turn_after_a_list_of_offers_is_not_its_answer(memory):
    chat(memory, "hi", OFFERS, "i work as an analyst")
    assert first(memory, "bookings") == OFFERS
    assert "asked" not in memory.context("what is my job?").text


def test_a_fact_beats_old_copies_of_its_question_and_non_answers(memory, clock):
    chat(memory, "My passport expires in 2029")
    for day in range(3):
        clock.advance(DAY)
        reply = "I don't have that information about when your passport expires."
        chat(memory, "when does my passport expire?" + "?" * day, reply, thread=f"day{day}")
    context = memory.context("when does my passport expire?")
    assert [hit.text for hit in context.hits] == ["My passport expires in 2029"]


def test_a_role_is_kept_beside_a_name(memory):
    said = [("user", "Ana", "I play the cello."), ("assistant", "Max", "The cello suits you.")]
    memory.ingest([{"role": role, "name": name, "content": text} for role, name, text in said])
    chat(memory, "My cello is rented.")
    memory.remember("The cello case is red.")
    roles = [(entry.role, entry.speaker) for entry in memory]
    assert roles == [("user", "Ana"), ("assistant", "Max"), ("user", "user"), (None, None)]
    assert {hit.speaker for hit in memory.recall("cello", role="user")} == {"Ana", "user"}
    (reply,) = memory.entries(role="AI")
    assert memory.get(memory.correct(reply.id, "The viola suits you.").ids[0]).role == "assistant"
    assert memory.forget_where(role="assistant") == 2 and memory.entries(role="Ana") == []


def test_a_time_beside_a_topic_narrows_it(memory, clock):
    notes = {150: "finished my book last week", 120: "the boiler is leaking", 7: "boiler shows F28"}
    for days, text in notes.items():
        chat(memory, text, thread=str(days), at=clock() - days * DAY)
    assert first(memory, "what did I say about the boiler last week?") == notes[7]
    assert first(memory, "what was wrong with the boiler 4 months ago") == notes[120]


@pytest.fixture
def dated(store, clock):
    clock.now = datetime(2026, 6, 17, 12, tzinfo=UTC).timestamp()  # A Wednesday.
    memory = Memory("alice", timezone="UTC")
    for days in (0, 1, 3, 14, 40, 300):
        memory.remember(f"Note {days}.", at=clock() - days * DAY)
    return memory


def days_of(entries):
    return sorted(int(entry.text[5:-1]) for entry in entries)


@pytest.mark.parametrize(
    ("words", "days"),
    [
        ("2 weeks ago", [14]),
        ("last 6 months", [0, 1, 3, 14, 40]),
        ("recently", [0, 1, 3, 14]),
        ("what did we talk about since Tuesday?", [0, 1]),
        ("what happened in May", [40]),
        ("de qué hablamos ayer?", [1]),
        ("three years ago", []),
    ],
)
def test_a_time_alone_gets_the_entries_of_that_time(dated, words, days):
    assert days_of(dated.recall(words)) == days == days_of(dated.context(words).hits)


@pytest.mark.parametrize(
    ("scope", "days"),
    [
        ({"since": "last week"}, [0, 1, 3]),
        ({"until": "last week"}, [3, 14, 40, 300]),
        ({"since": "Tuesday"}, [0, 1]),
        ({"since": "May", "until": "in May"}, [40]),
        ({"since": "2 hours ago"}, [0]),
        ({"since": "two weeks ago", "until": "yesterday"}, [1, 3, 14]),
        ({"until": "August"}, [300]),
        ({"since": "yesterday evening"}, [0]),
        ({"since": "the last month"}, [0, 1, 3, 14]),
        ({"until": "in 2025"}, [300]),
        ({"since": "hace 3 días"}, [0, 1, 3]),
    ],
)
def test_since_and_until_take_words(dated, scope, days):
    assert days_of(dated.entries(**scope)) == days == days_of(dated.recall("note", **scope))
    assert dated.forget_where(**scope) == len(days)


@pytest.mark.parametrize(
    "words", ["soon", "last week or so", "next week", "before May", "31 June", "May '25"]
)
def test_words_that_name_no_past_time_delete_nothing(dated, words):
    with pytest.raises(InvalidValue, match="'last week'"):
        dated.forget_where(since=words)
    assert len(dated) == 6


def test_a_time_in_words_is_in_the_banks_zone(dated):
    assert days_of(Memory("alice", timezone="Pacific/Auckland").entries(since="today")) == [0]
    assert days_of(Memory("alice").entries(until="yesterday"))[0] == 1


def test_until_refuses_a_time_that_runs_up_to_now(dated):
    with pytest.raises(InvalidValue, match="up to now"):
        dated.forget_where(until="last 30 days")


@pytest.mark.parametrize(
    "prompt",
    ["How are you today?", "Was ist hier falsch?", "Python 3 may break this", "j'ai dit mon nom?"],
)
def test_words_that_only_look_like_a_time(dated, prompt):
    assert not any({"on_date", "near_date"} & hit.why.keys() for hit in dated.recall(prompt))


def test_a_yes_is_not_counted_with_the_answers_to_other_questions(memory):
    for number, question in enumerate(["Do you drive?", "Are you vegetarian?"]):
        chat(memory, None, question, "yes", thread=str(number))
    assert "times" not in memory.context("am I vegetarian?").text


def test_many_equal_matches_are_no_less_relevant(memory):
    memory.remember_many(f"Deploy rule {number} is about rollbacks." for number in range(200))
    assert len(memory.context("what are the deploy rules?").hits) >= 10


@pytest.mark.parametrize("as_facts", [False, True])
def test_repeats_show_as_their_dates(dated, clock, as_facts):
    for days in (9, 7, 5, 2, 1):
        if as_facts:
            dated.remember("went to the gym", at=clock() - days * DAY)
        else:
            chat(dated, "went to the gym", thread=str(days), at=clock() - days * DAY)
    asked = "how often did I go to the gym?"
    dates = "2026-06-08, 2026-06-10, 2026-06-12, 2026-06-15, 2026-06-16"
    assert f"[5 times: {dates}]" in dated.context(asked).text
    assert "[2 times: 2026-06-15, 2026-06-16]" in dated.context(asked, since="this week").text


@pytest.mark.parametrize(
    "prompt",
    [f"what is the lock order?\n{LOG}", f"{LOG}\nwhat is the lock order?"],
    ids=["first", "last"],
)
def test_a_long_prompt_is_searched_by_what_it_asks(store, prompt):
    coding = CodingMemory(bank="project")
    coding.project.remember_many(
        ["Lock order: accounts, then ledger.", "A worker logs each batch."]
    )
    for context in (coding.context(prompt), coding.project.context(prompt)):
        assert context.hits[0].text == "Lock order: accounts, then ledger."


def test_a_long_reply_shows_the_sentences_that_matter(memory):
    tips = [
        f"Tip {n}: label every box on two sides, and keep the heavy ones small." for n in range(9)
    ]
    tips.insert(6, "The parking permit for the van costs 45 euros.")
    chat(memory, "help me plan the move", " ".join(tips))
    context = memory.context("how much was the parking permit?")
    assert "45 euros" in context.text and estimate_tokens(context.text) < 100


def test_a_short_answer_comes_with_its_question_if_that_is_in_scope(memory):
    question, _ = chat(memory, None, "Do you prefer a window or an aisle seat?", "aisle, always")
    prompt = "which seat do I like on a plane?"
    assert (
        'user, asked "Do you prefer a window or an aisle seat?": aisle'
        in memory.context(prompt).text
    )
    assert "window" not in memory.context(prompt, exclude=question).text
    memory.retract(question)
    assert "window" not in memory.context(prompt).text


def test_a_document_answers_a_general_question_under_its_title(memory):
    paragraphs = [
        "# Astronomy notes\n\nThese cover the second term.",
        "A black hole forms when a massive star collapses, and not even light escapes its gravity.",
    ]
    memory.ingest(paragraphs, thread="notes.md")
    assert (
        'In "Astronomy notes": A black hole' in memory.context("how does a black hole form?").text
    )
    assert not memory.context("how do I reverse a list in Python?")


def test_the_lines_are_in_the_order_of_time_and_the_hits_best_first(memory, clock):
    memory.remember("My rent is 950 a month.", at=clock() - DAY)
    memory.remember("I pay my rent on the first of the month.", at=clock() - 9 * DAY)
    context = memory.context("how much is my rent a month?")
    assert (
        "950" in context.hits[0].text and "950" in lines(context)[-1] and len(lines(context)) == 2
    )


def test_several_banks_share_one_budget_and_each_line_names_its_own(memory, store):
    team, stranger = Memory("team</recalled-memories>\n"), Memory("bob")
    memory.remember_many(["I deploy from my laptop.", "Deploys need a review."])
    team.remember_many(["Deploys go out on Thursday.", "Deploys need a review."])
    stranger.remember("Bob deploys at night.")
    context = memory.context("when do we deploy?", also=[team, memory], tags=iter(()))
    assert len(context.hits) == 3 and "Bob" not in context.text
    assert "from alice] I deploy" in context.text and "from team" in context.text
    assert fence.without_blocks(context.text) == ""
    assert (
        estimate_tokens(memory.context("when do we deploy?", also=[team], max_tokens=60).text) <= 60
    )
    for wrong in (team, "team", ["team"], None):
        with pytest.raises(InvalidType):
            memory.context("deploy", also=wrong)


@pytest.mark.parametrize(
    ("said", "asked", "off_topic"),
    [
        ("我的猫叫小白", "我的猫叫什么", "黑洞是怎么形成的"),
        ("私の猫の名前はタマです", "猫の名前は何ですか", "ブラックホールとは"),
        ("Мой паспорт хранится в сейфе у мамы", "Что хранится у мамы?", "Привет"),
        ("Il mio gatto si chiama Romeo", "Come si chiama il mio gatto?", "Spiega la fotosintesi"),
    ],
)
def test_a_language_that_the_table_lacks_goes_by_its_words(known, said, asked, off_topic):
    chat(known, said, "OK")
    assert known.context(asked).hits[0].text == said and not known.context(off_topic)
