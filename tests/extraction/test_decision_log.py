import hashlib

import pytest

from ebbtide import Defaults, StoreUnavailable, get_redis
from ebbtide.extraction import (
    DecisionLog,
    ReasonCode,
    Resolution,
    ResolutionLog,
    TurnContext,
    Verdict,
    generate_candidates,
    llm_verdict,
)
from ebbtide.recipes import ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import erase_entry
from tests import inspection
from tests.claims.helpers import Scripted, accept_sentences, audited, claim, entries
from tests.privacy.made_up import Secrets

pytestmark = pytest.mark.usefixtures("store")

TURN = "Alice joined Acme Corp. She likes Rust. Thanks!"
FIRST = generate_candidates("t", TURN)[0]
IDS = ("a", "t", "t:sentence:0")
ACCEPT = {"candidate_id": IDS[2], "verdict": "accept", "reason_code": "accepted"}

log = DecisionLog()


def state():
    row = log.get(*IDS)
    return row.state, row.reason_code, row.detail_code


def failing(error):
    class Journal:
        @staticmethod
        def append(**_):
            raise error

    return Journal


def test_candidates_are_sentences_and_then_entities():
    found = [(one.candidate_id, one.start, one.end) for one in generate_candidates("t", TURN)]
    assert found == [
        ("t:sentence:0", 0, 23),
        ("t:sentence:1", 24, 39),
        ("t:sentence:2", 40, 47),
        ("t:entity:0", 13, 22),
        ("t:entity:1", 34, 38),
    ]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        (" \n", []),
        ("  Ok. Ok.", ["Ok.", "Ok."]),
        ("Ann Lee met Élan, iPhone and X1", ["Ann Lee met Élan, iPhone and X1", "Ann Lee", "X1"]),
        ("ask Dr. Okafor", ["ask Dr. Okafor", "Dr", "Okafor"]),
        ("😀 好。很好。", ["😀 好。", "很好。"]),
    ],
)
def test_a_candidate_is_an_exact_slice(text, spans):
    found = generate_candidates("t", text)
    assert [one.text for one in found] == [text[one.start : one.end] for one in found] == spans


def test_a_verdict_sends_one_span_and_keeps_only_a_subject_that_it_quotes():
    client = Scripted(ACCEPT | {"subject": "Alice", "claim_type": "trait"})
    result = llm_verdict(FIRST, client)
    assert (result.verdict, result.subject, result.claim_type) == ("accept", "Alice", "trait")
    assert client.requests == [{"candidate_id": IDS[2], "text": FIRST.text}]
    assert client.calls[0]["max_tokens"] == 256
    result = llm_verdict(FIRST, Scripted(ACCEPT | {"subject": "Bob", "claim_type": ["x"]}))
    assert (result.verdict, result.subject, result.claim_type) == ("accept", None, None)


@pytest.mark.parametrize(
    "reply",
    [
        OSError(),
        "accept",
        "[" * 100_000,
        ACCEPT | {"candidate_id": "t:sentence:1"},
        ACCEPT | {"reason_code": "not_a_fact"},
        ACCEPT | {"reason_code": ["accepted"]},
        ACCEPT | {"verdict": "firewall_drop", "reason_code": "turn_level_block"},
    ],
    ids=lambda reply: repr(reply)[-30:],
)
def test_a_bad_reply_is_no_verdict(reply):
    result = llm_verdict(FIRST, Scripted(reply))
    assert (result.verdict, result.reason_code) == (Verdict.REJECT, ReasonCode.LLM_UNAVAILABLE)


def test_some_verdicts_need_no_call():
    client, kind = Scripted(ACCEPT), type(FIRST)
    for text, reason in ((" ", "empty_turn"), (Secrets(1).github(), "pre_llm_candidate_block")):
        assert llm_verdict(kind(text, "t", "c", 0, 1, "sentence"), client).reason_code == reason
    assert client.calls == [] and llm_verdict(FIRST).reason_code == "llm_unavailable"


def test_each_candidate_gets_a_row_and_each_accepted_one_an_entry(any_store):
    memory = audited()
    facts = memory.extract_memories(TURN, turn_id="t")
    assert [(one.text, one.span_start, one.span_end, one.candidate_id) for one in facts] == [
        ("Alice joined Acme Corp.", 0, 23, "t:sentence:0"),
        ("She likes Rust.", 24, 39, "t:sentence:1"),
    ]
    assert (facts[0].resolution_status, facts[0].assumption) == ("indeterminate", None)
    assert memory.decision_log.turn_summary("a", "t") == {
        "state:accept": 2,
        "state:reject": 3,
        "reason:accepted": 2,
        "reason:not_a_fact": 3,
    }
    entry, row = entries()[0], log.get(*IDS)
    assert (entry.verbatim, entry.subjects) == (FIRST.text, ["cand:t:sentence:0", "res:degraded"])
    assert row.entry_id == entry.entry_id == facts[0].entry_id
    assert row.text_hash == hashlib.sha256(FIRST.text.encode()).hexdigest()
    assert not inspection.holds(any_store, "Thanks")
    assert memory.inject_context([{"role": "user", "content": "Acme?"}])[1].records == []


def test_a_rerun_asks_nothing_and_reports_the_same():
    facts, asked = audited().extract_memories(TURN, turn_id="t"), []
    assert audited(asked.append).extract_memories(TURN, turn_id="t") == facts
    assert asked == [] and len(entries()) == 2


def test_a_rerun_does_not_bring_back_an_erased_entry():
    audited().extract_memories(FIRST.text, turn_id="t")
    erase_entry(entries()[0])
    assert audited().extract_memories(FIRST.text, turn_id="t") == entries() == []


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        ({"verdict_provider": None}, ("reject", "llm_unavailable", "")),
        ({"verdict_provider": lambda _: 1 / 0}, ("reject", "llm_unavailable", "")),
        ({"verdict_provider": lambda _: "accept"}, ("reject", "llm_unavailable", "")),
        ({"journal": failing(KeyError())}, ("reject", "assembly_failed", "KeyError")),
    ],
)
def test_a_rerun_replaces_a_failure(broken, reason):
    assert audited(**broken).extract_memories(TURN, turn_id="t") == []
    assert state() == reason
    assert len(audited().extract_memories(TURN, turn_id="t")) == len(entries()) == 2


def test_an_outage_of_the_store_is_raised_and_leaves_the_row_pending(clock):
    with pytest.raises(StoreUnavailable):
        audited(journal=failing(StoreUnavailable())).extract_memories(TURN, turn_id="t")
    assert [row.candidate_id for row in log.list_pending("a", clock.now + 1)] == [IDS[2]]
    assert log.list_pending("a", clock.now) == [] and log.turn_summary("a", "t") == {}
    audited(None).extract_memories(TURN, turn_id="t")
    assert state()[0] == "pending"
    audited().extract_memories(TURN, turn_id="t")
    assert log.list_pending("a") == [] and len(entries()) == 2


@pytest.mark.parametrize("text", ["Bob left.", FIRST.text, "", TURN.replace("Rust", "Java")])
def test_a_turn_id_cannot_be_used_for_other_text(store, text):
    audited().extract_memories(TURN, turn_id="t")
    before = inspection.dump(store)
    with pytest.raises(ValueError, match="another text"):
        audited().extract_memories(text, turn_id="t")
    assert inspection.dump(store) == before


def test_the_log_itself_refuses_other_text():
    log.assemble("a", FIRST, ProvenanceJournal)
    other = generate_candidates("t", "Bob left.")[0]
    for call in (log.write_pending, lambda *ids: log.assemble(*ids, ProvenanceJournal)):
        with pytest.raises(ValueError, match="another text"):
            call("a", other)


def test_ids_are_unique_by_default_and_may_be_random_but_not_secret():
    memory = audited()
    assert len({memory.extract_memories("It works.")[0].turn_id for _ in range(3)}) == 3
    assert memory.extract_memories("It works.", turn_id=Secrets(1).opaque())
    with pytest.raises(ValueError, match="secret"):
        memory.extract_memories("It works.", turn_id=Secrets(1).github())


def test_a_blank_or_blocked_turn_gets_one_row(store):
    asked, secret = [], Secrets(1).github()
    memory = audited(asked.append)
    assert memory.extract_memories(" ", turn_id="e") == []
    assert not memory.last_extraction_privacy_dropped
    assert memory.extract_memories(f"We use uv. The key is {secret}.", turn_id="s") == []
    assert memory.last_extraction_privacy_dropped and asked == []
    assert [(row.candidate_id, row.state, row.reason_code) for row in log.list_for_agent("a")] == [
        ("e:empty:0", "reject", "empty_turn"),
        ("s:turn_firewall:0", "firewall_drop", "turn_level_block"),
    ]
    assert not inspection.holds(store, secret)


def test_a_secret_that_a_resolver_brings_in_is_blocked(store):
    secret = Secrets(1).github()
    memory = audited(resolution_provider=lambda one, *_: Resolution(f"Use {secret}", one.text))
    assert memory.extract_memories(FIRST.text, turn_id="t") == []
    assert state() == ("firewall_drop", "post_accept_journal_block", "")
    assert memory.last_extraction_privacy_dropped and not inspection.holds(store, secret)


def test_an_accepted_row_is_final():
    assert log.write_terminal("a", FIRST, "withhold", "low_confidence")
    assert log.assemble("a", FIRST, ProvenanceJournal) is None
    assert log.write_terminal("a", FIRST, Verdict.ACCEPT, ReasonCode.ACCEPTED, "e1")
    assert not log.write_pending("a", FIRST) and state() == ("accept", "accepted", "")
    assert not log.write_terminal("a", FIRST, "reject", "not_a_fact")
    assert state() == ("accept", "accepted", "terminal_conflict_refused")
    assert log.assemble("a", FIRST, ProvenanceJournal) == "e1"
    for wrong in (("pending", "accepted"), ("reject", "it was dull")):
        with pytest.raises(ValueError):
            log.write_terminal("a", FIRST, *wrong)


def test_a_claim_is_exclusive_until_it_lapses(any_store, clock):
    token = log.acquire_claim(*IDS)
    clock.advance(29.9)
    assert log.acquire_claim(*IDS) is None and log.assemble("a", FIRST, ProvenanceJournal) is None
    assert log.acquire_claim("b", *IDS[1:])
    clock.advance(0.2)
    later = log.acquire_claim(*IDS)
    assert not log.release_claim(*IDS, token) and log.release_claim(*IDS, later)
    assert log.assemble("a", FIRST, ProvenanceJournal) and log.acquire_claim(*IDS)


def test_a_runner_that_outlives_its_claim_adds_no_second_entry(clock):
    class Slow(ProvenanceJournal):
        @classmethod
        def append(cls, **values):
            clock.advance(Defaults.M3_ASSEMBLY_CLAIM_TTL_MS)
            log.assemble("a", FIRST, ProvenanceJournal)
            return super().append(**values)

    assert [log.assemble("a", FIRST, Slow)] == [entry.entry_id for entry in entries()]


@pytest.mark.parametrize("left", [0, 1, 2])
def test_recovery_looks_for_the_agents_own_entries(left):
    log.write_pending("a", FIRST)
    agents = ["b", *["a"] * left]
    ids = [
        claim(FIRST.text, "cand:" + IDS[2], agent_id=one, turn_id="t").entry_id for one in agents
    ]
    resolution = Resolution(FIRST.text, FIRST.text, context=TurnContext())
    found = log.assemble("a", FIRST, ProvenanceJournal, resolution=resolution)
    if left == 2:
        assert (found, state()) == (None, ("reject", "ambiguous_reconciliation", ",".join(ids[1:])))
    else:
        assert [found] == [entry.entry_id for entry in entries()]
        assert ResolutionLog().get(*IDS).entry_id == found


def test_metrics_score_only_labelled_rows():
    assert log.compute_metrics("a", {}).f1 == 0
    audited().extract_memories(TURN, turn_id="t")
    labels = {"t:sentence:0": True, "t:sentence:1": False, "t:entity:0": True, "t:entity:1": True}
    found = log.compute_metrics("a", labels | {"unknown": True})
    assert (found.true_positives, found.false_positives, found.false_negatives) == (1, 1, 2)
    assert (found.precision, found.recall, found.f1) == (0.5, 1 / 3, 0.4)
    assert found.per_reason_code == {"accepted": 2, "not_a_fact": 3}
    assert found.per_generator_rule == {
        "sentence": {"accept": 2, "reject": 1},
        "entity": {"reject": 2},
    }


def test_the_configuration_is_checked_at_once():
    with pytest.raises(ValueError, match="journal"):
        audited(journal=None)
    for wrong in ({"verdict_provider": 3}, {"client": "claude"}, {"judge": accept_sentences}):
        with pytest.raises(TypeError):
            audited(**wrong)
    with pytest.raises(ValueError, match="store"):
        DecisionLog(object())
    assert DecisionLog(get_redis()).list_for_agent("a") == []
    assert SubconsciousMemory(agent_id="a").decision_log is None
