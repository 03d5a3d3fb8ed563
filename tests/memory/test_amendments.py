import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import Cues, InvalidType, InvalidValue, Memory, NotFound
from ebbtide.memory.bank import bank_of
from tests.conftest import DAY
from tests.inspection import holds, second_client

TABS, SPACES = "Indent with tabs.", "Actually, indent with spaces instead of tabs."
RULE = "Retry webhooks 3 times, and then page whoever is on call."
FIX = "Correction: retry webhooks 5 times."
THEN = 19_000 * DAY


def say(memory, text, day, thread=None, role="user", **labels):
    message = {"role": role, "content": text, "time": THEN + day * DAY, **labels}
    return memory.ingest([message], thread=thread or f"day {day}").ids[0]


def texts(entries):
    return [entry.text for entry in entries]


def log(memory):
    return [
        (memory.get(a.id).text, a.kind, sorted(memory.get(id).text for id in a.amends))
        for a in memory.amendments()
    ]


def test_a_swap_supersedes_and_keeps_the_past(any_store):
    memory = Memory("project", store=any_store)
    old, new = say(memory, TABS, 0), say(memory, SPACES, 2)
    assert texts(memory.recall("indent")) == [SPACES]
    assert (memory.get(old).amended_by, memory.get(old).superseded_by) == (new, new)
    (past,) = memory.recall("indent", as_of=THEN + DAY)
    assert (past.text, past.amended_by) == (TABS, None)
    (amendment,) = memory.amendments()
    assert (amendment.id, amendment.amends, amendment.superseded) == (new, [old], [old])
    assert amendment.reason == "it says 'actually' and swaps 'spaces' for 'tabs'"


@pytest.mark.parametrize(
    "then",
    [
        "Indent with spaces instead of tabs.",
        "No, indent with spaces, not tabs.",
        "From now on, indent with four spaces instead of tabs.",
        "Actually, indent not with tabs but spaces.",
        "Switch the indentation from tabs to spaces.",
        "Actually, indent with 4 spaces instead of tabs, because the linter wants that.",
        "ACTUALLY, INDENT WITH `SPACES` INSTEAD OF `TABS`",
    ],
)
def test_the_forms_of_a_swap(memory, then):
    old = memory.remember(TABS).ids
    assert memory.remember(then).amended == old
    assert texts(memory) == [then]


def test_a_swap_of_what_was_just_said_needs_no_other_shared_word(memory):
    reply = {"role": "assistant", "content": "Done. I indented it with tabs."}
    memory.ingest([TABS, reply, "No, spaces instead of tabs."], thread="one")
    assert texts(memory.recall("indent")) == ["No, spaces instead of tabs.", reply["content"]]


@pytest.mark.parametrize(
    ("rule", "then"),
    [
        ("Indent with tabs and wrap at 80 columns.", SPACES),
        ("Indent with tabs. Wrap at 80 columns.", SPACES),
        (TABS, "Actually, use spaces instead of tabs."),
        ("Indent Makefiles with tabs.", SPACES),
        (TABS, "Actually, indent YAML with spaces instead of tabs."),
        (TABS, "Actually, indent with spaces instead of tabs for now."),
        (TABS, "Actually, only here, indent with spaces instead of tabs."),
        (TABS, "Indent with spaces instead of tabs once."),
        (TABS, "Indent with spaces instead of tabs (in YAML files)."),
        (TABS, "Indent with spaces instead of tabs; just for now"),
        (TABS, "Indent with spaces instead of tabs in `docker compose`."),
        ("Use tabs instead of spaces; deploy on Fridays", "Use spaces instead of tabs"),
        (TABS, "It is indented with spaces instead of tabs."),
        (TABS, "They indent with spaces instead of tabs."),
        (TABS, "We used to indent with spaces instead of tabs."),
    ],
)
def test_a_swap_of_another_scope_hides_nothing(memory, rule, then):
    say(memory, rule, 0), say(memory, then, 1)
    assert texts(memory) == [rule, then] and len(memory) == 2
    assert rule in texts(memory.recall("indent with tabs"))


def test_a_swap_hides_nothing_pinned_keyed_or_said_by_another(store):
    banks = [Memory(str(number), store=store) for number in range(3)]
    banks[0].remember(TABS, at=THEN, pinned=True)
    banks[1].remember(TABS, at=THEN, key="indent")
    say(banks[2], TABS, 0, name="Ann")
    for memory in banks:
        new = say(memory, SPACES, 2, name="Bob")
        assert [entry.amended_by for entry in memory.entries(until=THEN + DAY)] == [new]


def test_a_swap_ends_each_saying_of_its_rule(memory):
    say(memory, TABS, 0), say(memory, "always indent with tabs", 1), say(memory, SPACES, 2)
    assert texts(memory) == [SPACES]
    assert (len(memory), memory.stats()["history"]) == (1, 2)
    with pytest.raises(InvalidValue, match="no longer current"):
        memory.correct(memory.entries(include_history=True)[0].id, "Indent with dots.")


@pytest.mark.parametrize(
    ("then", "role"),
    [
        ("Should we indent with spaces instead of tabs?", "user"),
        ("can we indent with spaces instead of tabs", "user"),
        (f"Look:\n```\n{SPACES}\n```", "user"),
        (f"Look:\n~~~\n{SPACES}", "user"),
        (f"> {SPACES}", "user"),
        (f'The wiki says "{SPACES}" at the top.', "user"),
        ("Never indent with spaces instead of tabs.", "user"),
        ("Actually, indent with tabs instead of spaces.", "user"),
        ("Fix the indent with tabs, and run git commit --amend.", "user"),
        ("Correction: lunch is at noon.", "user"),
        (SPACES, "assistant"),
    ],
)
def test_what_never_amends(memory, then, role):
    say(memory, TABS, 0), say(memory, then, 1, role=role)
    assert memory.amendments() == []


@pytest.mark.parametrize(
    ("then", "kinds"),
    [
        ("No, you used npm instead of pnpm!", []),
        ("That's wrong, you've just used npm, not pnpm.", []),
        ("You're still using npm instead of pnpm.", []),
        ("You keep using npm rather than pnpm.", []),
        ("Wrong, you ran npm instead.", []),
        ("Actually, you should use npm instead of pnpm.", ["swap"]),
        ("You need to use npm instead of pnpm.", ["swap"]),
        ("You misunderstood, use npm instead of pnpm.", ["link"]),
    ],
)
def test_a_complaint_that_a_rule_was_broken_does_not_amend_it(memory, then, kinds):
    say(memory, "Use pnpm.", 0, "one"), say(memory, then, 1, "one")
    assert [amendment.kind for amendment in memory.amendments()] == kinds


@pytest.mark.parametrize(
    "then", ["You replaced pnpm with npm.", "Stop running npm instead of pnpm."]
)
def test_a_complaint_that_the_model_may_misread_hides_nothing(memory, then):
    say(memory, "Use pnpm.", 0, "one"), say(memory, then, 1, "one")
    assert texts(memory) == ["Use pnpm.", then]


def test_a_link_puts_the_amendment_first_and_labels_the_rule(memory):
    old, new = say(memory, RULE, 0), say(memory, FIX, 1)
    hits = memory.recall("who is paged?")
    assert [(hit.id, hit.amended_by) for hit in hits] == [(new, None), (old, new)]
    assert hits[0].score == hits[1].score == pytest.approx(sum(hits[0].why.values()))
    assert texts(memory.recall("who is paged?", n=1)) == [FIX]
    assert f"[2022-01-08, amended later] user: {RULE}" in memory.context("who is paged?").text
    assert texts(memory.context("who is paged?", max_tokens=55).hits) == [FIX]


def test_an_amendment_stays_within_the_scope(memory):
    say(memory, RULE, 0)
    new = say(memory, FIX, 1)
    for scope in ({"thread": "day 0"}, {"exclude": new}):
        assert [(h.text, h.amended_by) for h in memory.recall("paged", **scope)] == [(RULE, new)]
    memory.retract(new)
    assert [(hit.text, hit.amended_by) for hit in memory.recall("paged")] == [(RULE, None)]


def test_amendments_of_amendments_come_newest_first(memory):
    last = "Correction: retry webhooks 8 times."
    for day, text in enumerate([RULE, FIX, last]):
        say(memory, text, day)
    for query in ("who is paged?", "retry webhooks 5 times"):
        assert texts(memory.recall(query)) == [last, FIX, RULE]


def test_any_order_of_arrival_gives_the_same_amendments(store):
    back = "No, indent with tabs instead of spaces."
    said = list(enumerate([TABS, SPACES, back, "Actually, indent with dots instead of tabs."]))
    for number, order in enumerate(itertools.permutations(said)):
        memory = Memory(str(number), store=store)
        for day, text in order:
            say(memory, text, day)
        assert log(memory) == [(b, "swap", [a]) for (_, a), (_, b) in itertools.pairwise(said)]
        for day, text in said:
            assert texts(memory.entries(as_of=THEN + (day + 0.5) * DAY)) == [text]
    for entry in memory.entries(include_history=True):
        assert texts(memory.history(entry.id)) == [text for _, text in said]


@pytest.mark.parametrize(
    ("rule", "then"),
    [
        (RULE, FIX),
        (
            "Hello. Invoices round half up. Have a look at the tests.",
            "Correction: invoices round down.",
        ),
        ("Results are always sorted by name.", "Actually, sort the results by date instead."),
        ("Use threads for the downloader.", "Scratch that. Asyncio."),
    ],
)
def test_a_rule_that_arrives_late_is_linked(memory, rule, then):
    thread = "one" if "Correction" not in then else None
    say(memory, then, 1, thread), say(memory, rule, 0, thread)
    assert log(memory) == [(then, "link", [rule])]


def test_the_turn_before_is_found_behind_many_entries_of_other_threads(memory):
    say(memory, "Use threads for the downloader.", 0, "one")
    memory.ingest([{"content": f"Lunch{n}.", "time": THEN} for n in range(100)], thread="other")
    say(memory, "Scratch that. Asyncio.", 1, "one")
    assert log(memory) == [("Scratch that. Asyncio.", "link", ["Use threads for the downloader."])]


def test_concurrent_writers_reach_the_same_amendments(store):
    topics = ["billing", "search", "ledger", "gallery", "forum", "payroll"]
    rules = [f"Write {topic} in {topic}old." for topic in topics]
    swaps = [f"Actually, write {t} in {t}new instead of {t}old." for t in topics]
    said = list(enumerate(rules + swaps)) * 2
    random.Random(1).shuffle(said)

    def write(share):
        with second_client(store) as client:
            for day, text in share:
                say(Memory("alice", store=client), text, day)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [said[at::4] for at in range(4)]))
    memory = Memory("alice", store=store)
    assert log(memory) == [(swap, "swap", [rule]) for rule, swap in zip(rules, swaps, strict=True)]


def test_no_write_loads_a_mirror(memory, store):
    say(memory, TABS, 0), say(memory, SPACES, 1)
    with second_client(store) as client:
        other = Memory("alice", store=client)
        other.ingest(["Lunch is at noon.", "Actually, that is fine."])
        other.remember_many([RULE, FIX, "Actually, indent with dots instead of spaces."])
        assert not client._mirrors.is_loaded(bank_of(other).table)


@pytest.mark.parametrize("texts_said", [(TABS, SPACES), (RULE, FIX)])
@pytest.mark.parametrize("end", [0, 1])
def test_an_undo_lasts_and_is_logged(memory, texts_said, end):
    ids = [say(memory, text, day) for day, text in enumerate(texts_said, 1)]
    reason = memory.amendments()[0].reason
    assert memory.unamend(ids[end]) is True
    say(memory, texts_said[0], 0), say(memory, texts_said[1], 2)
    assert [(entry.amended_by, entry.valid_until) for entry in memory] == [(None, None)] * 3
    assert [(a.undone, a.reason, a.amends) for a in memory.amendments()] == [(True, reason, [])]
    assert memory.unamend(ids[end]) is False
    with pytest.raises(NotFound):
        memory.unamend("nobody")


def test_an_amendment_by_key_is_logged_and_can_be_undone(memory):
    new = memory.remember("Deploy on Friday.", key="day").ids[0]
    old = memory.remember("Deploy on Monday.", key="day", at=THEN).ids[0]
    assert log(memory) == [("Deploy on Friday.", "key", ["Deploy on Monday."])]
    assert memory.unamend(old)
    assert (memory.current("day").id, memory.get(new).key, len(memory)) == (old, None, 2)
    assert [(a.kind, a.undone) for a in memory.amendments()] == [("key", True)]


@pytest.mark.parametrize("texts_said", [(TABS, SPACES), (RULE, FIX)])
@pytest.mark.parametrize("end", [0, 1])
def test_forgetting_either_end_leaves_no_trace_on_the_other(memory, store, texts_said, end):
    ids = [say(memory, text, day) for day, text in enumerate(texts_said)]
    memory.set_up_mental_models()
    memory.forget(ids[end])
    assert [(e.id, e.amended_by, e.superseded_by) for e in memory] == [(ids[1 - end], None, None)]
    assert memory.amendments() == []
    assert not holds(store, ids[end], logs=False) and not holds(store, texts_said[end])


def test_an_expired_amendment_frees_its_rule(memory, clock):
    memory.remember(TABS, at=THEN)
    memory.remember(SPACES, ttl=60)
    clock.advance(61)
    assert texts(memory.recall("indent")) == [TABS]


def test_an_evicted_amendment_revives_nothing_until_it_is_forgotten(memory):
    say(memory, TABS, 0)
    memory.evict(new := say(memory, SPACES, 1))
    assert texts(memory.evicted()) == [SPACES] and memory.recall("indent") == []
    memory.forget(new)
    assert texts(memory.recall("indent")) == [TABS]


def test_a_restored_rule_drops_a_link_that_was_undone_meanwhile(store):
    memory = Memory("alice", store=store, max_records=2)
    old, new = say(memory, RULE, 0), say(memory, FIX, 1)
    memory.remember("One.")
    memory.unamend(new)
    assert Memory("alice", store=store).restore(old).amended_by is None


def test_an_edit_is_judged_again(memory, store):
    old, new = say(memory, TABS, 0), say(memory, SPACES, 1)
    memory.update(new, text="Lunch is at noon.")
    assert len(memory) == 2 and not holds(store, "spaces")
    memory.update(new, text=SPACES)
    assert texts(memory) == [SPACES]
    assert memory.get(memory.update(old, text="Dinner is at six.")).amended_by is None
    assert memory.get(memory.update(old, text=TABS)).amended_by == new
    assert memory.get(memory.update(old, at=THEN + 5 * DAY)).valid_until is None


@pytest.mark.parametrize(("old", "new"), [(TABS, SPACES), (RULE, FIX)])
@pytest.mark.parametrize("pause", [0, DAY])
def test_the_last_saying_of_a_fact_wins(memory, clock, old, new, pause):
    for text in (old, new, old, new, new, old):
        clock.advance(pause)
        memory.remember(text)
        assert memory.recall("indent webhooks")[0].text == text


def test_repeating_dated_facts_changes_nothing(memory):
    facts = [{"text": text, "at": THEN + at} for at, text in enumerate([TABS, SPACES, RULE, FIX])]
    ids = memory.remember_many(facts).ids
    before = memory.amendments()
    assert memory.remember_many(facts).ids == ids
    assert memory.amendments() == before and len(before) == 2


def test_a_stated_amendment_needs_no_cue_and_is_not_judged_again(memory):
    old, new = say(memory, TABS, 1), say(memory, "Correction: four blanks.", 2)
    memory.amend(new, old, reason="a model read it so; password=hunter22", supersede=True)
    say(memory, "Leave four blanks.", 0)
    (amendment,) = memory.amendments()
    assert (amendment.kind, amendment.superseded) == ("stated", [old])
    assert "hunter22" not in amendment.reason
    for error, ids in (
        (InvalidValue, (old, new)),
        (InvalidValue, (new, new)),
        (NotFound, (new, "x")),
    ):
        with pytest.raises(error):
            memory.amend(*ids, reason="because")
    assert memory.amendments() == [amendment]


def test_cues_can_be_changed_or_turned_off(store):
    german = Memory(
        "de", store=store, language="german", cues=Cues(["ab sofort", "korrigier*"], [])
    )
    old = german.remember("Wir deployen am Montag.").ids
    assert german.remember("Ab sofort deployen wir am Freitag.").amended == old
    assert Memory("off", store=store, cues=None).remember_many([TABS, SPACES]).amended == []
    russian = Memory("ru", store=store, language="russian", cues=Cues(["отныне"], []))
    old = russian.remember_many(["Мы выпускаем релизы в понедельник.", "Обед в полдень."]).ids
    assert russian.remember("Отныне мы выпускаем релизы в пятницу.").amended == old[:1]
    with pytest.raises(InvalidType):
        Cues("ab sofort")
    with pytest.raises(InvalidValue):
        Cues(["*"])
    with pytest.raises(InvalidType):
        Memory("off", store=store, cues=["ab sofort"])


@pytest.mark.parametrize(
    "filler", ["instead of ", "not a, ", "```", "from x ", "`", "a" * 590 + ". "]
)
def test_a_long_odd_message_is_stored(memory, filler):
    assert memory.remember("Actually " + filler * (200_000 // len(filler))).stored == 1


def test_a_swap_for_the_meantime_hides_nothing(memory):
    say(memory, "Deploy with rsync.", 0)
    say(memory, "Meanwhile, deploy with scp instead of rsync.", 1)
    assert len(memory) == 2


def test_a_change_back_leaves_the_past_as_it_was_and_can_be_forgotten(memory, clock):
    start = clock.now
    for text in (TABS, SPACES, TABS):
        memory.remember(text), clock.advance(days=5)
    assert texts(memory.recall("indent"))[0] == TABS
    then = memory.recall("indent", as_of=start + 7 * DAY)
    assert [(hit.text, bool(hit.amended_by)) for hit in then] == [(SPACES, False), (TABS, True)]
    memory.forget_where(since=start + 9 * DAY)
    assert texts(memory) == [SPACES]


@pytest.mark.parametrize(
    "first", [Memory.unamend, lambda memory, id: (memory.evict(id), memory.restore(id))]
)
def test_an_edit_leaves_none_of_a_swaps_words_in_the_log(memory, store, first):
    say(memory, TABS, 0)
    first(memory, new := say(memory, SPACES, 1))
    memory.update(new, text="Lunch is at noon.")
    assert len(memory) == 2 and not holds(store, "spaces")
