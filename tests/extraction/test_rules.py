"""The providers that need no key."""

import runpy
from pathlib import Path

import pytest

from ebbtide import _extras
from ebbtide.exceptions import MissingExtra
from ebbtide.extraction import (
    Reference,
    Resolution,
    RuleResolver,
    RuleVerdict,
    TurnContext,
    WindowTurn,
    generate_candidates,
)
from ebbtide.extraction._references import subject_tag
from ebbtide.recipes.reconciliation import TextJudge, judge_sameness
from tests.embedders import Words

ROOT = Path(__file__).parents[2]
LOCOMO = ROOT.parent / "shared" / "data" / "locomo-dev.json"
WEDNESDAY = "2026-03-04T15:00"


def resolved(text, speaker="Ann", at=WEDNESDAY, zone="UTC", others=("Bob",)):
    context = TurnContext(speaker, at, zone, [WindowTurn("0", name, "Hi.") for name in others])
    return RuleResolver().resolve_references(generate_candidates("t", text)[0], text, context)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Actually, I prefer tea.", ("accepted", "I", "preference")),
        ("The tax return is due on Friday.", ("accepted", "The tax return", "deadline")),
        ("Priya's car is blue.", ("accepted", "Priya", "trait")),
        ("Never push to main.", ("accepted", None, "procedure")),
        ("Could you fix it?", ("not_a_fact", None, None)),
        ("I like " + "very " * 200 + "long sentences.", ("not_a_fact", None, None)),
        ("I'm so tired right now.", ("not_memorable", None, None)),
        ("I might move to Spain.", ("low_confidence", None, None)),
        ("She works in finance.", ("needs_confirmation", None, None)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_verdicts(text, wanted):
    found = RuleVerdict().llm_verdict(generate_candidates("t", text)[0])
    assert (found.reason_code, found.subject, found.claim_type) == wanted


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("I’m moving next Monday.", "Ann is moving on 2026-03-09."),
        ("I really study, and I don't watch TV.", "Ann really studies, and Ann doesn't watch TV."),
        ("I need my keys, as I lost yours.", "Ann needs Ann's keys, as Ann lost Bob's."),
        ("Sam and I bake.", "Sam and Ann bake."),
        ("You owe me a call by Friday.", "Bob owes Ann a call by 2026-03-06."),
        ("Yesterday I called on Monday's order.", "On 2026-03-03 Ann called on Monday's order."),
        ("I left last month, and last year.", "Ann left in 2026-02, and in 2025."),
        ("I fly next week.", "Ann flies in the week of 2026-03-09."),
        ('Ravi said "I leave tomorrow".', 'Ravi said "I leave tomorrow".'),
        ("World War I ended on 11 November 1918.", "World War I ended on 11 November 1918."),
        ("I wrote {0} on February 30.", "Ann wrote {0} on February 30."),
    ],
)
def test_statements(text, statement):
    assert resolved(text).statement == statement


def test_a_date_is_read_in_the_speakers_zone():
    found = resolved("I start tomorrow.", at=WEDNESDAY + "Z", zone="Pacific/Auckland")
    assert (found.statement, found.valid_from) == ("Ann starts on 2026-03-06.", 1772708400)
    found = resolved("I land in 3 hours.", at="2026-03-29T00:00", zone="Europe/Lisbon")
    assert found.statement == "Ann lands at 2026-03-29 04:00."


@pytest.mark.parametrize(("phrase", "day"), [("next Monday", "03-09"), ("last Monday", "02-23")])
def test_a_named_day_is_never_the_day_it_is_said_on(phrase, day):
    assert day in resolved(f"It is {phrase}.", at="2026-03-02T09:00").statement


@pytest.mark.parametrize(
    ("text", "context", "status"),
    [
        ("I cook.", {}, "resolved"),
        ("I cook.", {"speaker": None}, "indeterminate"),
        ("You cook.", {}, "assumed"),
        ("You cook.", {"others": ("Ann", "Bob", "Eve")}, "evidence_gap"),
        ("You cook.", {"others": ()}, "indeterminate"),
        ("I like her.", {}, "indeterminate"),
        ("I leave in 9999 years.", {}, "resolved"),
    ],
)
def test_what_is_not_known_is_said(text, context, status):
    found = resolved(text, **context)
    assert (found.status, found.degraded) == (status, False)


def test_the_resolver_names_its_extra(monkeypatch):
    monkeypatch.setattr(_extras, "find_spec", lambda _: None)
    with pytest.raises(MissingExtra, match=r"ebbtide\[dates\]"):
        RuleResolver()


@pytest.mark.parametrize(
    ("words", "speaker", "tag"),
    [
        ("I", "Ann Lee", "ann lee"),
        ("my sister", "Ann", "ann's sister"),
        ("The  API", None, "api"),
        ("She", None, "eve"),
        ("I", None, None),
        ("they", "Ann", None),
        ("Italy", "Ann", "italy"),
        ("I/O", "Ann", "i/o"),
    ],
)
def test_subjects(words, speaker, tag):
    she = Reference("she", 0, 3, "pronoun", "resolved", resolved_text="Eve")
    assert subject_tag(words, Resolution("", "", (she,)), speaker) == tag


@pytest.mark.parametrize(
    ("left", "right", "wanted"),
    [
        ("Ann doesn't like TEA!", "ann hates tea", "same"),
        ("Ann lives in Porto.", "Ann moved to Oslo in 2025.", "conflict"),
        ("Ann moves to Oslo on 2026-01-01.", "Ann moves to Oslo on 2026-02-01.", "conflict"),
        ("Ann lives in Porto.", "No, in 2025 Ann moved to Oslo.", "conflict"),
        ("The port is 8080.", "The port is 9090.", "conflict"),
        ("Ann lives in Porto.", "Ann lives in Porto, Portugal.", "both"),
        pytest.param(
            "deadline " * 50_000 + "is 1", "deadline " * 50_000 + "is 2", "both", id="long"
        ),
        ("Ann owes Bob.", "Bob owes Ann.", "both"),
        ("Ann writes C.", "Ann writes C++.", "both"),
        ("我住在上海", "我住在北京", "both"),
    ],
)
def test_the_judge_answers_alike_both_ways(left, right, wanted):
    for pair in ((left, right), (right, left)):
        found = judge_sameness(*pair, TextJudge())
        assert (
            "same" if found.verdict == "same" else "conflict" if found.conflict else "both"
        ) == wanted


def test_the_judge_knows_paraphrases_by_its_embedder_and_abstains_if_that_fails():
    words, pair = Words(), ("Ann has a puppy", "Ann has a dog")
    assert judge_sameness(*pair, TextJudge()).verdict == "different"
    assert judge_sameness(*pair, TextJudge(words)).verdict == "same"
    words.is_down = True
    assert judge_sameness(*pair, TextJudge(words)).reason == "llm_unavailable"


@pytest.mark.parametrize("source", ["invented", "locomo"])
def test_the_published_figures_are_what_the_sets_give(source):
    bench = runpy.run_path(str(ROOT / "benches" / "claim_providers.py"))
    if source == "invented":
        cases = [*bench["references"]("held_out"), *bench["pairs"]("held_out")]
    elif LOCOMO.exists():
        cases = bench["locomo"](LOCOMO)
    else:
        pytest.skip(f"{LOCOMO} is absent")
    published = (ROOT / "docs" / "claims.md").read_text().splitlines()
    assert set(bench["table"](cases)) <= set(published)
