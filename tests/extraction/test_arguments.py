from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.extraction import (
    DecisionLog,
    RuleResolver,
    RuleVerdict,
    TurnContext,
    WindowTurn,
    llm_verdict,
    resolve_references,
)
from ebbtide.recipes import ProvenanceJournal as Journal
from ebbtide.recipes.reconciliation import slot_for_entry
from tests import inspection
from tests.claims.helpers import audited, entries

WEST = "America/Los_Angeles"


@pytest.mark.parametrize(
    ("at", "day"),
    [
        ("2024-03-06T01:00", "2024-03-07"),
        (datetime.fromisoformat("2024-03-06T01:00"), "2024-03-07"),
        (date(2024, 3, 6), "2024-03-07"),
        ("2024-03-06T01:00Z", "2024-03-06"),
        (datetime(2024, 3, 6, 1, tzinfo=UTC), "2024-03-06"),
    ],
)
def test_a_time_with_no_offset_is_in_the_speakers_zone(store, at, day):
    memory = audited(resolution_provider=RuleResolver())
    (fact,) = memory.extract_memories("I start tomorrow.", context=TurnContext("Ann", at, WEST))
    assert fact.text == f"Ann starts on {day}."


def test_text_that_is_no_time_is_refused():
    with pytest.raises(InvalidValue, match="ISO 8601"):
        TurnContext("Ann", "soon", WEST)


@pytest.mark.parametrize("words", ["res:bad", "cand:t:sentence:1"])
def test_a_subject_cannot_pass_for_one_of_our_tags(store, words):
    memory = audited(RuleVerdict(), resolution_provider=RuleResolver())
    (fact,) = memory.extract_memories(f"{words} is a label.", turn_id="t")
    assert sorted(entries()[0].subjects) == ["cand:t:sentence:0", "res:resolved"]
    assert fact.resolution_status == "resolved"


@pytest.mark.parametrize(
    "call",
    [
        lambda: TurnContext(window=None),
        lambda: TurnContext(timezone=ZoneInfo(WEST)),
        lambda: WindowTurn("t", "Ann", None),
        lambda: Journal.append(agent_id="a", statement="s", subjects=5),
        lambda: Journal.append(agent_id="a", statement="s", stated=None),
        lambda: DecisionLog().write_pending("a", "text"),
        lambda: DecisionLog().write_terminal("a", "text", "reject", "not_a_fact"),
        lambda: DecisionLog().assemble("a", "text", Journal),
        lambda: DecisionLog().compute_metrics("a", None),
        lambda: llm_verdict("text"),
        lambda: resolve_references("text", "text", None),
        lambda: slot_for_entry("text"),
    ],
)
def test_a_wrong_type_is_our_error_and_writes_nothing(store, call):
    with pytest.raises(InvalidType):
        call()
    assert inspection.keys_of(store) == []
