import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import Defaults, Memory, NotFound, ProviderError
from ebbtide.recipes import ProvenanceJournal as Journal, reconciliation as rec
from ebbtide.recipes.reconciliation import reconcile_entry, replay, representative_for
from tests import inspection
from tests.claims.helpers import Scripted, claim, classes, entries, judge, recallable
from tests.embedders import Words
from tests.privacy.made_up import Secrets

pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture
def say(clock):
    """Appends a claim a second after the last, and reconciles it."""

    def say(*args, client=judge(), provider=None, **values):  # noqa: B008
        clock.advance(1)
        entry = claim(*args, **values)
        outcome = reconcile_entry(entry, client=client, provider=provider)
        outcome.entry = entry
        return outcome

    return say


def wipe_classes():
    for model in (rec.ClaimClass, rec.ClaimMembership):
        for record in model.query.all():
            record.delete()


def test_slots():
    assert rec.claim_slot("a", "alice", "preference") == "fd5a3ee474cbae30a0c9325cbecf1a07"
    assert rec.claim_slot("a", "alice", "whim") == rec.claim_slot("a", "alice", "note")
    tags = ["zoe", "cand:t:sentence:0", "res:resolved", "tom"]
    entry = Journal.append(agent_id="a", statement="x", subjects=tags).entry
    assert rec.slot_for_entry(entry) == rec.claim_slot("a", "tom", "note")


def test_a_confirmed_preference_beats_a_newer_one(any_store, say):
    tea, again, coffee = map(say, ["prefers tea", "likes tea", "prefers coffee"])
    steps = [(one.action, one.judge_calls) for one in (tea, again, coffee)]
    assert steps == [("created", 0), ("joined", 2), ("superseded", 1)]
    assert coffee.superseded_key == coffee.entry_key and coffee.class_id == tea.class_id
    assert representative_for(tea.class_id) == (tea.entry, False)
    assert rec.confirmation_count(tea.entry) == 1
    assert rec.ClaimClass.query.get(class_id=tea.class_id).member_count == 3
    assert Journal.chain(coffee.entry)[-1].statement == "prefers tea"
    assert recallable() == ["prefers tea"]
    assert reconcile_entry(again.entry, client=judge()).action == "noop"
    assert replay("a") == 4


def test_a_loser_takes_its_restatements_with_it(say):
    for text in ("prefers tea", "likes tea"):
        say(text, stated=False)
    say("prefers coffee")
    live = entries(kind="assert", validity__current=True)
    assert [one.statement for one in live] == recallable() == ["prefers coffee"]


@pytest.mark.parametrize(
    ("kind", "old", "new", "winner", "basis"),
    [
        ("trait", {}, {"stated": False}, "old", "rule0_stated"),
        ("trait", {"confirms": 1, "stated": False}, {}, "new", "rule0_stated"),
        ("goal", {"confirms": 1}, {}, "old", "confirmations"),
        ("procedure", {}, {}, "new", "recency"),
        ("deadline", {"confirms": 2}, {}, "new", "recency"),
        ("relationship", {"captured_at": 2}, {}, None, "tie"),
        ("note", {"stated": False}, {}, None, "tie"),
    ],
)
def test_precedence(kind, old, new, winner, basis):
    values = {"captured_at": 1} | old
    confirms = values.pop("confirms", 0)
    made = {"old": claim("old", **values), "new": claim("new", captured_at=2, **new)}
    for _ in range(confirms):
        Journal.confirm(made["old"], agent_id="a")
    loser = made.get({"old": "new", "new": "old"}.get(winner))
    assert rec.resolve_precedence(made["new"], made["old"], kind) == (
        made.get(winner),
        loser,
        basis,
    )


def test_a_tie_keeps_both_until_a_later_claim_settles_it(say):
    tea, coffee = say("likes tea", captured_at=5), say("likes coffee", captured_at=5)
    assert coffee.action == "disjoined"
    assert {one["disjunction_id"] for one in classes()[0].values()} == {coffee.disjunction_id}
    assert representative_for(tea.class_id) == (coffee.entry, True)
    assert recallable() == ["likes coffee", "likes tea"]
    assert all(entry.metadata["uncertain"] for entry in Memory("a"))
    assert say("likes water").action == "superseded"
    assert [(one.text, "uncertain" in one.metadata) for one in Memory("a")] == [
        ("likes water", False)
    ]


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("tea tea coffee coffee", "coffee"),
        ("tea tea tea tea coffee water", "water"),
        ("tea tea coffee tea coffee", "tea"),
        ("tea tea coffee confirm coffee", "tea"),
        ("tea confirm coffee coffee", "coffee"),
        ("tea tea coffee? coffee", "tea"),
        ("tea tea coffee coffee?", "tea"),
        ("tea tea coffee coffee coffee tea", "coffee"),
        ("tea tea coffee coffee coffee tea tea", "tea"),
    ],
)
def test_confirmations_turn_away_one_denial_and_not_two(say, clock, said, left):
    """A question mark is for what was inferred."""
    first, *others = said.split()
    first = say(f"prefers {first}").entry
    for word in others:
        if word == "confirm":
            clock.advance(1)
            Journal.confirm(first, agent_id="a")
        else:
            say(f"prefers {word.rstrip('?')}", stated="?" not in word)
    assert recallable() == [f"prefers {left}"]
    before = classes()
    replay("a", rebuild=True)
    assert classes() == before


@pytest.mark.parametrize(("times", "left"), [((3, 4), "coffee"), ((3, 3), "tea"), ((0, 4), "tea")])
def test_denials_count_by_when_they_were_said(say, times, left):
    for word, at in zip(("tea", "tea", "coffee", "coffee"), (1, 2, *times), strict=True):
        say(f"prefers {word}", captured_at=at)
    assert recallable() == [f"prefers {left}"]


def test_claims_that_can_both_hold_do_not_contest(say):
    client = judge(conflict=False)
    for kind in ("preference", "deadline"):
        for text in ("tea", "window seats"):
            assert (
                say(f"{kind} {text} {kind[0]}{text[0]}", "alice", kind, client=client).action
                == "created"
            )
    assert len(recallable()) == 4


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"subject": "alice"}, {"subject": "bob"}),
        ({"subject": None}, {"subject": None}),
        ({"subject": "cand:t:sentence:0"}, {"subject": "cand:t:sentence:0"}),
        ({"claim_type": "note"}, {"claim_type": "note"}),
        ({"claim_type": "goal"}, {"claim_type": "trait"}),
        ({"agent_id": "a"}, {"agent_id": "b"}),
    ],
    ids=str,
)
def test_there_is_no_contest_outside_a_slot(say, first, second):
    say("prefers tea", **first)
    assert say("prefers coffee", **second).action == "created"


def test_the_judge_is_told_whom_an_unnamed_claim_is_about(say):
    client = judge(str.__eq__)
    say("prefers tea", "alice")
    assert say("prefers tea", "bob", client=client).action == "created"
    assert client.requests == [{"claim_a": "bob: prefers tea", "claim_b": "alice: prefers tea"}]
    say("I like jam", None, speaker="Ann")
    assert say("I like jam", None, speaker="Joe", client=client).action == "created"
    assert say("I like jam", None, speaker="Joe", client=client).action == "joined"


def test_with_no_client_only_deadlines_contest(say):
    assert [say(f"prefers {x}", client=None).action for x in "ab"] == ["created", "created"]
    friday, monday = (say(f"due {day}", "tax", "deadline", client=None) for day in ("Fri", "Mon"))
    assert (monday.action, monday.superseded_key) == ("superseded", friday.entry_key)
    Journal.retract(monday.entry, agent_id="a")
    later = say("due Tue", "tax", "deadline", client=None)
    assert (later.action, later.class_id, later.judge_calls) == ("joined", friday.class_id, 0)


def test_a_repeated_deadline_is_judged_and_confirmed(say):
    assert [say("due Fri", "tax", "deadline").action for _ in "12"] == ["created", "joined"]


def test_a_judge_that_disagrees_in_reverse_makes_no_mega_class(say):
    client = judge(lambda a, b: (a, b) in {("B", "A"), ("C", "B"), ("C", "A")})
    a, b, c = (say(text, claim_type="note", client=client) for text in "ABC")
    assert [one.action for one in (a, b, c)] == ["created", "disjoined", "disjoined"]
    assert [row["member_count"] for row in classes()[1].values()] == [1, 1, 1]
    assert all(representative_for(one.class_id) == (one.entry, True) for one in (a, b, c))
    with Defaults.override(M5_SYMMETRY_PROBE_ENABLED=False):
        outcomes = [say(text, "x", "note", agent_id="b", client=client) for text in "ABC"]
    assert len({one.class_id for one in outcomes}) == 1


def test_later_matches_merge_and_many_at_once_warn(say, caplog):
    apart = [say(f"claim {n}", claim_type="note") for n in range(6)]
    bridge = say("all of them", claim_type="note", client=judge(lambda a, b: True))
    assert {bridge.class_id, *bridge.merged_class_ids} == {one.class_id for one in apart}
    assert (bridge.action, bridge.judge_calls, len(recallable())) == ("joined", 12, 1)
    assert [row["member_count"] for row in classes()[1].values()] == [7]
    assert "joined 6 classes" in caplog.text


@pytest.mark.parametrize(
    "reply",
    [TimeoutError(), "{", "[]", {"verdict": "maybe"}, {"verdict": "different", "conflict": "no"}],
    ids=repr,
)
@pytest.mark.parametrize("good_calls", [0, 1])
def test_a_failed_judge_writes_nothing_and_a_rerun_finishes(store, say, reply, good_calls):
    say("prefers tea")
    entry, before = claim("likes tea"), inspection.dump(store)
    replies = iter([{"verdict": "same"}] * good_calls + [reply])
    assert reconcile_entry(entry, client=Scripted(lambda _: next(replies))).action == "deferred"
    assert inspection.dump(store) == before
    assert [one.action for one in rec.reconcile_pending("a", client=judge())] == ["joined"]
    assert rec.reconcile_pending("a", client=judge()) == []


def test_the_judge_abstains_without_a_call():
    client = judge()
    assert rec.judge_sameness(" ", "x", client).reason == "empty_statement"
    assert rec.judge_sameness("x", Secrets(1).github(), client).reason == "firewall_drop"
    assert rec.judge_sameness("x", "y") == rec.SamenessResult(None, True, "llm_unavailable")
    assert client.calls == []
    assert rec.judge_sameness("x", "x", client) == rec.SamenessResult("same", False, "same")
    assert (client.calls[0]["max_tokens"], client.calls[0]["model"]) == (256, rec.M5_JUDGE_MODEL)


def test_a_future_entry_is_confirmed_and_superseded(say, clock):
    future = say("moves to Lisbon", at=clock.now + 900, stated=False)
    assert say("goes to Lisbon", stated=False).action == "joined"
    assert recallable() == ["moves to Lisbon"]
    assert say("moves to Porto").superseded_key == future.entry_key
    assert recallable() == ["moves to Porto"]
    assert {one.validity for one in Journal.annotations_for(future.entry)} == {
        future.entry.validity
    }


def test_an_old_conversation_leaves_its_own_history(say):
    for text, at in (("likes tea", 100), ("likes coffee", 200)):
        say(text, captured_at=at, at=at)
    for as_of, text in ((199, "likes tea"), (200, "likes coffee")):
        assert [one.statement for one in entries(kind="assert", validity__as_of=as_of)] == [text]
        assert [one.text for one in Memory("a").entries(as_of=as_of)] == [text]


def test_a_claim_that_was_retracted_first_contests_nothing(say):
    say("prefers tea")
    late = claim("prefers coffee")
    Journal.retract(late, agent_id="a")
    assert reconcile_entry(late, client=judge()).judge_calls == 0
    assert recallable() == ["prefers tea"]


def test_only_a_stored_claim_is_reconciled():
    entry = claim("x")
    with pytest.raises(ValueError, match="no claim"):
        reconcile_entry(Journal.confirm(entry, agent_id="a").entry)
    rec.erase_entry(entry)
    with pytest.raises(NotFound):
        reconcile_entry(entry)


def test_a_decision_on_stale_classes_is_made_again(say, clock):
    say("prefers tea")
    entry = claim("prefers juice", captured_at=clock.now + 5)

    def meanwhile(pair):
        if len(client.calls) == 1:
            say("prefers coffee")
        return {"verdict": "different"}

    client = Scripted(meanwhile)
    assert reconcile_entry(entry, client=client).action == "superseded"
    assert [pair["claim_b"] for pair in client.requests] == ["prefers tea", "prefers coffee"]
    assert recallable() == ["prefers juice"]


def test_racing_reconcilers_make_one_class(any_store):
    made = [claim("prefers tea") for _ in range(6)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda one: reconcile_entry(one, client=judge()), made * 2))
    assert sorted(one.action for one in outcomes) == ["created", *["joined"] * 5, *["noop"] * 6]
    assert len(entries(kind="confirm")) == 5 and recallable() == ["prefers tea"]


def test_the_shortlist_puts_the_slot_first_and_is_capped(say):
    own = say("likes tea", client=None).class_id
    others = [say(f"note {n}", "bob", client=None).class_id for n in range(9)]
    entry = claim("likes jam")
    assert rec.shortlist_candidates(entry) == [own, *others[::-1][:7]]
    assert rec.shortlist_candidates(entry, exclude_class_ids=[own]) == others[::-1][:8]


def test_a_crowded_slot_is_ranked_by_shared_words(say):
    old = say("lives in Porto", client=None).class_id
    for n in range(9):
        say(f"owns thing {n}", client=None)
    assert rec.shortlist_candidates(claim("lives in Lisbon"))[0] == old


def test_vectors_rank_the_shortlist_and_are_cached(any_store, say, caplog):
    dog, _, bike = (say(text, "bob", client=None) for text in ("a dog", "one boat", "the bike"))
    entry, words = claim("my puppy"), Words()
    for _ in range(2):
        assert rec.shortlist_candidates(entry, provider=words)[0] == dog.class_id
    assert words.seen().count("a dog") == 1
    assert rec.shortlist_candidates(entry, provider=Words("other", 64))[0] == dog.class_id
    words.is_down = True
    assert rec.shortlist_candidates(entry, provider=words)[0] == bike.class_id
    assert "without vectors" in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_replay_rebuilds_the_same_classes_with_no_judge(say, clock, seed):
    draw = random.Random(seed)
    client = Scripted(
        lambda _: {"verdict": draw.choice(["same", "different"]), "conflict": draw.random() < 0.6}
    )
    said = []
    for n in range(16):
        kind, at = (
            draw.choice(["trait", "note", "deadline"]),
            draw.choice([None, 7, clock.now + 99]),
        )
        said.append(
            say(f"claim {n}", "x", kind, client=client, at=at, captured_at=draw.randrange(4))
        )
        if draw.random() < 0.3:
            annotate = draw.choice([Journal.confirm, Journal.retract, Journal.supersede])
            annotate(draw.choice(said).entry, agent_id="a", statement=f"change {n}")
        clock.advance(draw.choice([-1, 0]))
    before, calls = (classes(), recallable(), len(entries())), len(client.calls)
    count = len(entries(kind__in=["merge", "disjoin"]))
    for prepare, rebuild in ((list, False), (list, True), (wipe_classes, False)):
        prepare()
        assert replay("a", rebuild=rebuild) == count
        assert (classes(), recallable(), len(entries())) == before
    assert len(client.calls) == calls and len({one.action for one in said}) > 2


def test_replay_since_is_strict_and_cannot_rebuild(say):
    first, _ = say("prefers tea"), say("likes tea")
    assert replay("a", since=first.entry.captured_at) == 1
    with pytest.raises(ValueError, match="since"):
        replay("a", since=1, rebuild=True)


def test_retracting_a_decision_and_rebuilding_undoes_it(say):
    say("prefers tea")
    wrong = say("hates tea")
    (decision,) = Journal.annotations_for(wrong.entry)
    assert json.loads(decision.payload)["rationale"] == "confirmed"
    Journal.retract(decision, agent_id="a")
    assert replay("a", rebuild=True) == 1
    rec.reconcile_pending("a", client=judge(str.__eq__, conflict=False))
    assert recallable() == ["hates tea", "prefers tea"]


def test_erasure_leaves_no_copy_of_the_text(any_store, say):
    say("prefers tea")
    say("owns a boat", "bob"), say("owns a kite", "eve")
    winner = say("prefers zymurgy")
    rec.shortlist_candidates(claim("x", "y"), provider=Words())
    assert rec.erase_entry(winner.entry) and not rec.erase_entry(winner.entry)
    assert not inspection.holds(any_store, "zymurgy")
    assert representative_for(winner.class_id) == (None, False)
    before = classes()
    replay("a", rebuild=True)
    assert classes() == before and recallable() == ["owns a boat", "owns a kite"]


def test_the_consumer_reconciles_each_claim_and_retries_one_that_was_deferred(any_store, clock):
    claim("prefers tea"), claim("likes tea"), claim("prefers jam", agent_id="b")
    client = Scripted(TimeoutError())
    mine, everyone = (
        rec.reconciliation_consumer(agent_id=agent, consumer_name="w", client=client)
        for agent in ("a", None)
    )
    with pytest.raises(ProviderError, match="deferred"):
        mine.process_batch_sync()
    client.answer = {"verdict": "same"}
    clock.advance(200)
    mine.process_batch_sync()
    assert (len(classes()[0]), recallable(), recallable("b")) == (2, ["prefers tea"], [])
    everyone.process_batch_sync()
    assert recallable("b") == ["prefers jam"]
