import json

import pytest
from click.testing import CliRunner

from ebbtide import CodingMemory, Defaults, ProviderError
from ebbtide.cli._app import app
from ebbtide.health import diagnose
from ebbtide.memory.reflection import Reflector
from tests import inspection
from tests.claims.helpers import Scripted
from tests.llm.loopback import serving
from tests.privacy.made_up import Secrets

TABS, SPACES = "Always indent with tabs.", "Always indent with four spaces."
PROSE = "Indent by four spaces, since zebras object to tabs."


def answer(request):
    if "earlier" in request:
        is_change = request["message"]["text"] == SPACES
        return {"amends": [one["id"] for one in request["earlier"] if is_change]}
    return {"statements": [{"text": PROSE, "sources": [one["id"] for one in request["entries"]]}]}


def fill(memory, clock, **options):
    """Returns the ids of a rule, and of a later one that changes it with no cue."""
    ids = memory.remember(TABS, **options).ids
    clock.advance(days=1)
    ids += memory.retain([SPACES, {"role": "assistant", "content": "I indent so."}], thread="t").ids
    memory.set_up_mental_models("conventions")
    assert stated(memory) == []
    return ids[:2]


def stated(memory):
    return [one for one in memory.amendments() if one.kind == "stated"]


def conventions(memory):
    return memory.mental_models()[0].text


def test_an_amendment_with_no_cue_is_linked_and_the_model_is_worded(any_store, clock):
    coding, client = CodingMemory(bank="alice"), Scripted(answer)
    memory = coding.project
    old, new = fill(memory, clock)
    done = Reflector(memory, client).refine()
    assert (done.amendments, done.models, done.errors) == ([new], ["conventions"], [])
    assert (memory.get(old).amended_by, memory.get(old).valid_until) == (new, None)
    assert conventions(memory) == f"- [2024-10-05] {PROSE}" and PROSE in coding.briefing()
    assert set(memory.mental_models()[0].sources) == {old, new}
    assert Reflector(memory, client).refine() == type(done)() and len(client.calls) == 2
    assert diagnose(any_store).problems == []


def test_an_undone_or_decided_amendment_is_left_alone(memory, clock):
    old, new = fill(memory, clock)
    memory.amend(new, old, reason="by hand")
    memory.unamend(new)
    memory.remember("Indent with tabs after all.", key="indent")
    client = Scripted(answer)
    assert Reflector(memory, client).refine().amendments == []
    assert not any("earlier" in request for request in client.requests)


def test_prose_gives_way_to_a_new_line_and_never_feeds_itself(memory, clock):
    fill(memory, clock)
    client = Scripted(answer)
    Reflector(memory, client).refine()
    memory.remember("Never commit to main.")
    assert "main" in conventions(memory) and PROSE not in conventions(memory)
    assert Reflector(memory, client).refine().models == ["conventions"]
    assert PROSE not in str(client.requests)


@pytest.mark.parametrize("change", ["forget", "edit", "expire"])
def test_prose_does_not_outlive_a_source(store, memory, clock, tmp_path, change):
    old, _ = fill(memory, clock, ttl=9e5)
    Reflector(memory, Scripted(answer)).refine()
    memory.export(tmp_path / "bank.jsonl"), memory.erase()
    assert memory.load(tmp_path / "bank.jsonl").ok and PROSE in conventions(memory)
    {
        "forget": lambda: memory.forget(old),
        "edit": lambda: memory.update(old, text=TABS + " Or so."),
        "expire": lambda: (clock.advance(9e5), len(memory)),
    }[change]()
    assert not inspection.holds(store, "zebras") and SPACES in conventions(memory)


@pytest.mark.parametrize("asked", ["earlier", "digest"])
def test_a_source_that_is_forgotten_during_the_call_leaves_nothing(store, memory, clock, asked):
    old, _ = fill(memory, clock)

    def slow(request):
        if asked in request:
            memory.forget(old)
        return answer(request)

    done = Reflector(memory, Scripted(slow)).refine()
    assert len(done.errors) == 1 and stated(memory) == []
    assert inspection.holds(store, "zebras") == (asked == "earlier")


@pytest.mark.parametrize(
    "reply",
    [
        TimeoutError(),
        {},
        {"amends": ["unknown"], "statements": [{"text": PROSE, "sources": ["unknown"]}]},
        {"amends": [[]], "statements": [{"text": PROSE, "sources": []}]},
        {"amends": "all", "statements": ["text"]},
    ],
    ids=str,
)
def test_a_failure_keeps_the_result_that_needs_no_model(memory, clock, reply):
    _, new = fill(memory, clock)
    before, reflector = conventions(memory), Reflector(memory, Scripted(reply))
    assert len(reflector.refine().errors) == 2
    assert (conventions(memory), stated(memory)) == (before, [])
    found = reflector.reflect("How do we indent?")
    assert found.error and found.text == memory.context("How do we indent?").text
    assert Reflector(memory, Scripted(answer)).refine().amendments == [new]


@pytest.mark.parametrize(
    ("text", "cited"),
    [(PROSE, 1), ("word " * 2000, 2), (Secrets(1).github(), 2)],
    ids=["drops", "long", "secret"],
)
def test_prose_that_drops_a_rule_is_too_long_or_holds_a_secret_is_refused(
    memory, clock, text, cited
):
    reply = {"amends": [], "statements": [{"text": text, "sources": fill(memory, clock)[:cited]}]}
    assert Reflector(memory, Scripted(reply)).refine().models == []
    assert TABS in conventions(memory)


def test_reviews_go_on_from_where_they_stopped_and_an_outage_ends_one(memory):
    memory.remember_many([f"The port is {n}." for n in range(9)])
    down, client = Scripted(OSError()), Scripted(answer)
    assert len(Reflector(memory, down).refine().errors) == len(down.calls) == 3
    for calls in (5, 8, 8):
        Reflector(memory, client).refine(limit=5)
        assert len({one["message"]["id"] for one in client.requests}) == len(client.calls) == calls


def test_a_reflection_cites_its_sources_and_sends_no_secret(store, memory):
    secret, client = Secrets(1).github(), Scripted(answer)
    with Defaults.override(NEVER_RECORD_ENABLED=False):
        (id,) = memory.remember(f"Indent as {secret} says.").ids
    before, reflector = inspection.dump(store), Reflector(memory, client)
    found = reflector.reflect(f"How does {secret} indent?")
    assert (found.sources, found.error) == ([id], None) and f"- {PROSE} ({id})" in found.text
    assert reflector.reflect("kubernetes").text == ""
    assert reflector.reflect("Off the record: how do we indent?").error
    assert len(client.calls) == 1 and secret not in str(client.calls)
    assert inspection.dump(store) == before


def test_the_commands(store, memory, clock, monkeypatch):
    old, new = fill(memory, clock)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)

    def run(*arguments):
        options = ["--url", store.url, "--bank", "alice", "--llm", "openai:small"]
        return CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False).output

    with serving(answer, monkeypatch) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        server.fault = lambda _: "refusal"
        with pytest.raises(ProviderError, match="refusal"):
            run("refine")
        server.fault = lambda _: None
        assert run("refine") == "Amendments: 1. In prose: conventions.\n"
        assert {old, new} <= set(json.loads(run("reflect", "indent", "--json"))["sources"])


def test_the_language_model_sees_an_old_fact_that_shares_no_word(memory, clock):
    (old,) = memory.remember("I live in Leeds").ids
    memory.remember_many(f"The boxes of order {n} are everywhere." for n in range(12))
    clock.advance(days=1)
    (new,) = memory.ingest(["just moved to Porto, boxes everywhere"]).ids
    client = Scripted(answer)
    Reflector(memory, client).refine()
    (asked,) = (one for one in client.requests if one.get("message", {}).get("id") == new)
    assert old in [one["id"] for one in asked["earlier"]]
