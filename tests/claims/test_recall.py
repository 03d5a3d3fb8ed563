"""From a turn to what a bank recalls, and back to its audit."""
# ruff: noqa: E501

import json
import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

from ebbtide import Memory, NotFound
from ebbtide.cli._app import app
from ebbtide.extraction import RuleResolver, RuleVerdict, TurnContext, audit_claim, audit_turn
from ebbtide.health import diagnose
from ebbtide.recipes import DefaultMemory, ProvenanceJournal as Journal
from ebbtide.recipes.reconciliation import TextJudge, reconcile_entry, reconcile_pending, replay
from tests import inspection
from tests.claims.helpers import audited, claim, classes, entries, judge, recallable
from tests.embedders import Words

pytestmark = pytest.mark.usefixtures("store")

ROOT = Path(__file__).parents[2]
QUESTION = [{"role": "user", "content": "Where does Ann live?"}]


def key_free(agent_id="a"):
    return audited(RuleVerdict(), agent_id, resolution_provider=RuleResolver(), judge=TextJudge())


@pytest.fixture
def hear(clock):
    def hear(text, speaker="Ann", turn_id=None, agent_id="a"):
        clock.advance(60)
        context = TurnContext(speaker, clock.now)
        return key_free(agent_id).extract_memories(text, turn_id=turn_id, context=context)

    return hear


def both_ways():
    """What the bank finds helpful, which must be what is injected."""
    hits = [hit.text for hit in Memory("a").context(QUESTION[0]["content"]).hits]
    assert [record.text for record in key_free().inject_context(QUESTION)[1].records] == hits
    return hits


def test_the_example_dates_a_claim_and_supersedes_it(clock, capsys):
    clock.advance(days=400)
    runpy.run_path(str(ROOT / "examples" / "auditable_claims.py"))
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "heard: Hi! I'm moving to Lisbon next Monday.",
        "recalled: Alice is moving to Lisbon on 2025-03-10.",
        "about alice, valid from 2025-03-10: current",
        "heard: Actually, I'm moving to Porto on April 7.",
        "recalled: Actually, Alice is moving to Porto on 2025-04-07.",
        "the first claim is superseded, on recency",
    ]


def test_only_the_current_representative_is_recalled(any_store, hear, clock):
    (porto,) = hear("I live in Porto.")
    assert both_ways() == ["Ann lives in Porto."]
    then = clock.now
    (lisbon,) = hear("I live in Lisbon.")
    hear("I still live in Lisbon.")
    assert both_ways() == ["Ann lives in Lisbon."]
    (past,) = Memory("a").recall("Ann", as_of=then)
    assert (past.id, past.superseded_by, past.speaker) == (porto.entry_id, lisbon.entry_id, "Ann")
    assert past.metadata == {"claim": True, "claim_type": "trait"}
    for left in (["Ann still lives in Lisbon."], []):
        Journal.retract(entries(kind="assert", validity__current=True)[0], agent_id="a")
        assert both_ways() == left
    replay("a", rebuild=True)
    assert both_ways() == []


def test_a_rival_in_other_words_is_found_among_many_claims(hear):
    hear("I live in Porto.")
    for thing in ("dog", "cat", "bike", "boat", "piano", "kite", "van", "drum", "tent"):
        hear(f"I have a {thing}.")
    hear("I moved to Lisbon.")
    assert [text for text in recallable() if " has " not in text] == ["Ann moved to Lisbon."]


def test_a_claim_can_be_annotated_by_the_id_that_recall_gives(hear):
    (fact,) = hear("I live in Porto.")
    with pytest.raises(ValueError, match="not in the journal"):
        Journal.retract(fact.entry_id, agent_id="b")
    assert Journal.retract(fact.entry_id, agent_id="a").target_closed and recallable() == []


def test_retracting_one_side_of_a_tie_ends_the_dispute(hear):
    acme, globex = hear("I work at Acme. I work at Globex.")
    assert [entry.metadata["uncertain"] for entry in Memory("a")] == [True, True]
    retraction = Journal.retract(acme.entry_id, agent_id="a").entry
    (left,) = Memory("a")
    assert left.id == globex.entry_id and "uncertain" not in left.metadata
    assert not audit_claim("a", left.id)["uncertain"]
    with pytest.raises(ValueError, match=f"not a claim.*{acme.entry_id}"):
        audit_claim("a", retraction.entry_id)


def test_speakers_and_agents_do_not_replace_each_other(hear):
    hear("I live in Porto.")
    hear("I live in Oslo.", "Bob")
    hear("I live in Rome.", None), hear("I live in Bern.", None)
    hear("I live in Cork.", agent_id="b")
    assert len(recallable()) == 4 and recallable("b") == ["Ann lives in Cork."]


def test_a_correction_takes_the_place_of_a_claim_and_its_restatements(hear):
    hear("I live in Porto."), hear("I still live in Porto.")
    Journal.supersede(entries()[0], agent_id="a", statement="Ann lives in Faro.")
    assert both_ways() == ["Ann lives in Faro."]
    hear("I live in Braga.")
    assert both_ways() == ["Ann lives in Braga."]


def test_a_correction_of_an_unreconciled_claim_is_caught_up():
    first = claim("prefers tea")
    second = Journal.supersede(first, agent_id="a", statement="prefers milk").entry
    Journal.supersede(second, agent_id="a", statement="prefers juice")
    assert recallable() == []
    reconcile_pending("a")
    assert recallable() == ["prefers juice"] and len(classes()[1]) == 1


def test_confirmations_move_the_representative():
    _, second = made = [claim("prefers tea"), claim("likes tea")]
    for entry in made:
        reconcile_entry(entry, client=judge())
    votes = [Journal.confirm(second, agent_id="a").entry for _ in range(2)]
    assert recallable() == ["likes tea"]
    for vote in votes:
        Journal.retract(vote, agent_id="a")
    assert recallable() == ["prefers tea"]


def test_a_claim_about_the_future_is_recalled_now_and_can_be_retracted_now(hear):
    hear("I'm moving to Lisbon next month.")
    assert recallable() == ["Ann is moving to Lisbon in 2024-11."]
    Journal.retract(entries()[0], agent_id="a")
    assert recallable() == []


def test_what_the_bank_forgot_or_evicted_does_not_come_back(hear):
    (home,), (job,) = hear("I live in Porto."), hear("I work at Acme.")
    bank = Memory("a", max_records=1)
    bank.forget(home.entry_id)
    bank.remember("A note.", importance=5)
    replay("a", rebuild=True)
    assert recallable() == ["A note."]
    Journal.retract(entries(entry_id=job.entry_id)[0], agent_id="a")
    with pytest.raises(NotFound):
        bank.restore(job.entry_id)


@pytest.mark.parametrize("by_scope", [False, True])
def test_a_forgotten_claim_leaves_no_words_and_no_say(any_store, hear, by_scope):
    hear("I work at Acme.", "Bob"), hear("I live in Porto.", "Eve", agent_id="b")
    (claim,) = hear("I live in Zagreb.", turn_id="t")
    hear("I still live in Zagreb.")
    bank = Memory("a")
    assert not Memory("b").forget(claim.entry_id)
    assert (bank.forget_where(tags=["ann"]) if by_scope else bank.forget(claim.entry_id)) == 1
    assert not bank.forget(claim.entry_id) and hear("I live in Zagreb.", turn_id="t") == []
    replay("a", rebuild=True), reconcile_pending("a")
    assert not inspection.holds(any_store, "Zagreb") and diagnose(any_store).problems == []
    assert recallable() == ["Bob works at Acme."] and recallable("b") == ["Eve lives in Porto."]
    # Its confirmation would have beaten this one.
    (faro,) = hear("I live in Faro.")
    assert both_ways() == ["Ann lives in Faro."]
    bank.forget(faro.entry_id)
    hear("I live in Faro.")
    assert both_ways() == ["Ann lives in Faro."]


@pytest.mark.parametrize("name", ["None", " ", "{a}:*", "é" * 200], ids=range(4))
def test_a_bank_with_no_journal_forgets_as_ever(store, name):
    bank = Memory(name)
    assert not bank.forget("a" * 32) and inspection.keys_of(store) == []
    for text in ("The port is open.", "Lunch is at noon.", "The logo is blue."):
        bank.remember(text, tags=["x"])
    first = next(iter(bank)).id
    assert bank.forget(first) and not bank.forget(first)
    assert [bank.forget_where(tags=["x"]) for _ in range(2)] == [2, 0]


def test_a_past_or_unreconciled_claim_can_be_forgotten(store, hear):
    hear("I live in Porto.")
    (past,), _ = hear("I live in Zagreb."), hear("I live in Faro.")
    waiting = claim("prefers zymurgy")
    assert Memory("a").forget(past.entry_id) and Memory("a").forget(waiting.entry_id)
    assert not inspection.holds(store, "Zagreb") and not inspection.holds(store, "zymurgy")
    replay("a", rebuild=True)
    assert recallable() == ["Ann lives in Faro."]


def test_claims_are_entries_like_any_other(any_store, hear):
    bank = Memory("a", embedder=Words())
    bank.remember("A note.")
    (dog,) = hear("I have a dog.")
    assert bank.embed() == 1 and [hit.id for hit in bank.recall("puppy")] == [dog.entry_id]
    hear("I don't have a dog.")
    assert diagnose(any_store).problems == []


@pytest.mark.parametrize("output_format", ["content", "structured", "xml", "natural"])
def test_claims_share_one_block_and_are_not_extracted_again(hear, output_format):
    hear("I live in Porto.")
    DefaultMemory.create(agent_id="a", content="Ann will live abroad for years.")
    memory = key_free()
    memory.assembler.output_format = output_format
    once, result = memory.inject_context(QUESTION)
    assert "Porto" in once[0]["content"] and "abroad" in once[0]["content"]
    assert key_free().extract_memories(once[0]) == []
    assert memory.inject_context(once)[0] == once
    keys = iter([result.records[0].pk])
    assert "Porto" not in memory.inject_context(QUESTION, exclude_keys=keys)[1].formatted
    memory.assembler.max_items = 1
    assert memory.inject_context(QUESTION)[1].records == result.records[:1]


def test_an_outcome_reaches_the_claim(hear):
    (fact,), memory = hear("I live in Porto."), key_free()
    memory.report_outcomes(memory.inject_context(QUESTION)[1], "acted")
    hear("I still live in Porto.")
    assert Memory("a").get(fact.entry_id).confidence == pytest.approx(0.7)


def test_export_carries_all_of_it_and_erasure_removes_it(any_store, hear, tmp_path):
    (first,) = hear("I live in Porto. Thanks!", turn_id="t")
    hear("I live in Lisbon.")
    before = classes(), audit_claim("a", first.entry_id), audit_turn("a", "t"), recallable()
    Memory("a").export(tmp_path / "a.jsonl")
    Memory("a").erase()
    assert inspection.keys_of(any_store) == []
    assert Memory("a").load(tmp_path / "a.jsonl").ok
    assert (
        classes(),
        audit_claim("a", first.entry_id),
        audit_turn("a", "t"),
        recallable(),
    ) == before
    hear("I live in Faro.")
    assert recallable() == ["Ann lives in Faro."]


@pytest.fixture
def audit(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)

    def audit(*arguments, bank="a"):
        command = ["audit", "--url", store.url, "--bank", bank, *arguments]
        output = CliRunner().invoke(app, command, catch_exceptions=False).output
        return re.sub("[0-9a-f]{32}", "ID", output)

    return audit


def test_the_audit_of_a_claim(hear, audit):
    (old,) = hear("I live in Porto.")
    (new,) = hear("Hi! I moved to Lisbon last Monday.", turn_id="t2")
    hear("I moved to Lisbon last Monday!", turn_id="t3")
    assert audit(new.entry_id).splitlines() == [
        "claim         Ann moved to Lisbon on 2024-09-30.",
        "id            ID",
        "about         ann (trait)",
        "status        current",
        "valid         from 2024-09-30 00:00 UTC",
        "said          stated by Ann at 2024-10-04 00:02 UTC in turn t2",
        'source        "I moved to Lisbon last Monday."',
        "verdict       accept: accepted (sentence at 4-34)",
        'resolved      "I" = Ann.',
        'assumed       "last Monday" = on 2024-09-30. "last Monday" is the nearest such day, 2024-09-30.',
        'confirmed     "Ann moved to Lisbon on 2024-09-30!", stated by Ann at 2024-10-04 00:03 UTC (id ID)',
        'rival         superseded on recency: "Ann lives in Porto.", stated by Ann at 2024-10-04 00:01 UTC (id ID)',
    ]
    report = json.loads(audit(old.entry_id, "--json"))
    assert (report["status"], report["closed_by"]["statement"]) == ("superseded", new.text)
    for id, bank in ((old.entry_id, "b"), (entries()[0].pk, "b"), ("absent", "a")):
        with pytest.raises(NotFound):
            audit(id, bank=bank)


def test_the_audit_of_a_turn_shows_what_was_left_out(hear, audit):
    text = "I live in Porto. Maybe I'll \x1b[2Jmove. Thanks!"
    hear(text, turn_id="t")
    assert audit("--turn", "t").splitlines() == [
        'accept        accepted (sentence at 0-16) "I live in Porto." id ID',
        'reject        not_a_fact (entity at 10-15) "Porto"',
        "withhold      low_confidence (sentence at 17-37)",
        "reject        not_a_fact (entity at 17-24)",
        "reject        not_a_fact (sentence at 38-45)",
    ]
    assert "Thanks" not in audit("--turn", "t", "--text", "x" + text)
    Memory("a").ingest([{"id": "t", "role": "user", "content": text}])
    assert audit("--turn", "t") == audit("--turn", "t", "--text", text)
    assert '"Thanks!"' in audit("--turn", "t") and "\x1b" not in audit("--turn", "t")
    with pytest.raises(NotFound):
        audit("--turn", "other")


def test_an_evicted_claim_returns_when_it_is_said_again(hear):
    (home,) = hear("I live in Porto.")
    Memory("a").evict(home.entry_id)
    hear("I still live in Porto.")
    assert len(recallable()) == 1
