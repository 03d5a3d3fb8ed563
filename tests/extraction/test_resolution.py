import json
import math
import os
import subprocess
import sys

import pytest

from ebbtide import Defaults
from ebbtide.extraction import (
    Resolution,
    ResolutionLog,
    TurnContext,
    WindowTurn,
    generate_candidates,
    resolve_references,
)
from ebbtide.recipes.reconciliation import erase_entry
from tests import inspection
from tests.claims.helpers import Scripted, audited, entries
from tests.privacy.made_up import Secrets

TEXT, REWRITE = "She starts tomorrow.", "Ann starts on 2026-03-02."
CANDIDATE = generate_candidates("t", TEXT)[0]
IDS = ("a", "t", CANDIDATE.candidate_id)
CONTEXT = TurnContext("Bob", "2026-03-01T10:00")
SHE = {"surface": "She", "start": 0, "end": 3, "kind": "pronoun", "status": "resolved"}
ANN = SHE | {"resolved_text": "Ann"}
GAP = SHE | {"status": "evidence_gap", "candidates": ["Ann", "Eve"], "question": "Who?"}
ASSUMED = ANN | {"status": "assumed", "assumption": "She is Ann."}
TOMORROW = {
    "surface": "tomorrow",
    "start": 11,
    "end": 19,
    "kind": "relative_time",
    "status": "resolved",
    "temporal_role": "onset",
    "resolved_text": "2026-03-02",
    "resolved_iso": "2026-03-02",
}


def replying(*found, **changes):
    reply = {"candidate_id": IDS[2], "statement": REWRITE, "references": list(found)}
    return Scripted(reply | changes)


def resolved(*found, context=CONTEXT, **changes):
    return resolve_references(CANDIDATE, TEXT, context, replying(*found, **changes))


def test_an_onset_dates_the_claim_and_a_deadline_does_not():
    found = resolved(ANN, TOMORROW)
    assert (found.statement, found.verbatim, found.valid_from) == (REWRITE, TEXT, 1772409600.0)
    assert found.subject_tag == "res:resolved"
    deadline = TOMORROW | {"temporal_role": "deadline"}
    assert resolved(ANN, deadline).valid_from is None
    with Defaults.override(M4_VALID_FROM_ROLES=("onset", "deadline")):
        assert resolved(deadline).valid_from == 1772409600.0


def test_several_onsets_date_nothing():
    found = resolved(TOMORROW, TOMORROW)
    note = found.references[-1]
    assert (found.valid_from, found.status, found.statement) == (None, "assumed", REWRITE)
    assert (note.surface, note.start, note.end, note.status) == ("", 0, 0, "assumed")
    assert resolved(GAP, TOMORROW, TOMORROW).status == "evidence_gap"


@pytest.mark.parametrize(
    ("zone", "iso", "hours"),
    [
        ("Asia/Tokyo", "2026-03-02", -9),
        ("Asia/Tokyo", "2026-03-02T00:00-01:00", 1),
        ("", "2026-03-02", 0),
    ],
)
def test_a_date_with_no_offset_is_in_the_contexts_zone(zone, iso, hours):
    found = resolved(TOMORROW | {"resolved_iso": iso}, context=TurnContext(timezone=zone))
    assert found.valid_from == 1772409600 + 3600 * hours


@pytest.mark.parametrize("reference", [ANN, ASSUMED, GAP, SHE | {"status": "indeterminate"}])
def test_the_status_is_the_worst_among_the_references(reference):
    found = resolved(reference, TOMORROW)
    assert (found.status, found.statement, len(found.references)) == (
        reference["status"],
        REWRITE,
        2,
    )


def test_a_rewrite_needs_a_reference():
    assert (resolved().statement, resolved().status) == (TEXT, "resolved")


@pytest.mark.parametrize(
    "reference",
    [
        "She",
        None,
        SHE,
        ANN | {"start": 1},
        ANN | {"start": -20},
        ANN | {"start": "0"},
        ANN | {"surface": "", "end": 0},
        ANN | {"surface": TEXT, "end": 99},
        ANN | {"kind": "noun"},
        ANN | {"temporal_role": "soon"},
        ANN | {"status": "indeterminate"},
        ASSUMED | {"assumption": None},
        ASSUMED | {"assumption": "two\nlines"},
        ASSUMED | {"assumption": "x" * 201},
        GAP | {"candidates": ["Ann"]},
        GAP | {"candidates": list("abcde")},
        GAP | {"candidates": "ab"},
        GAP | {"candidates": ["Ann", 3]},
        GAP | {"question": "x" * 201},
        TOMORROW | {"resolved_iso": "2026-02-30"},
        TOMORROW | {"resolved_iso": None},
        TOMORROW | {"resolved_iso": "0001-01-01T00:00+14:00"},
    ],
)
def test_a_bad_reference_is_dropped_with_the_rewrite(reference):
    found = resolved(ANN, reference)
    assert (found.statement, found.status, found.degraded) == (TEXT, "indeterminate", False)
    assert len(found.references) == 1


@pytest.mark.parametrize(
    "client",
    [
        None,
        Scripted(OSError()),
        Scripted('{"statement": "Ann'),
        replying(ANN, candidate_id="other"),
        replying(ANN, statement=" "),
        replying(ANN, statement="\ud800"),
        replying(ANN, statement="x" * (2 * len(TEXT) + 121)),
        replying(*[ANN] * 9),
        replying(references=None),
    ],
)
def test_a_failed_reply_is_degraded(client):
    found = resolve_references(CANDIDATE, TEXT, CONTEXT, client)
    assert found == Resolution(TEXT, TEXT, (), "indeterminate", None, True, CONTEXT)
    assert found.subject_tag == "res:degraded"


def test_the_limits_are_inclusive():
    assert not resolved(*[ANN] * 8, statement="x" * (2 * len(TEXT) + 120)).degraded


@pytest.mark.parametrize(
    ("turns", "size", "kept"), [(10, 600, 6), (9, 1, 8), (8, 500, 8), (1, 4001, 0)]
)
def test_the_window_drops_whole_turns_oldest_first(turns, size, kept):
    window = tuple(WindowTurn(str(n), "Ann", "x" * size) for n in range(turns))
    assert TurnContext(window=window).bounded_window() == (window[turns - kept :], kept < turns)


def test_a_time_that_is_not_finite_becomes_now():
    assert math.isclose(
        TurnContext(None, math.nan).captured_at, TurnContext.now().captured_at, abs_tol=60
    )


def test_the_request_has_the_time_and_no_secret():
    secret, client = Secrets(1).github(), replying(ANN)
    window = [WindowTurn("1", "Ann", f"use {secret}"), WindowTurn("2", "Ann", "I got the job")]
    context = TurnContext("Bob", "2026-03-01T10:00Z", "Asia/Tokyo", window)
    resolve_references(CANDIDATE, TEXT, context, client)
    assert resolve_references(CANDIDATE, f"{TEXT} {secret}", context, client).degraded
    assert client.requests == [
        {
            "candidate_id": IDS[2],
            "text": TEXT,
            "turn_text": TEXT,
            "speaker": "Bob",
            "captured_at": "2026-03-01T19:00:00+09:00",
            "timezone": "Asia/Tokyo",
            "window": [{"turn_id": "2", "speaker": "Ann", "text": "I got the job"}],
        }
    ]
    assert client.calls[0]["max_tokens"] == 1024


def test_the_entry_and_its_sidecar_take_the_resolution(any_store):
    memory = audited(client=replying(ASSUMED, TOMORROW, ASSUMED))
    (fact,) = memory.extract_memories(TEXT, turn_id="t", context=CONTEXT)
    assert (fact.text, fact.verbatim, fact.resolution_status) == (REWRITE, TEXT, "assumed")
    assert fact.assumption == "She is Ann.; She is Ann."
    (entry,), record = entries(kind="assert"), ResolutionLog().get(*IDS)
    assert (entry.validity, entry.speaker, entry.captured_at) == (
        1772409600,
        "Bob",
        CONTEXT.captured_at,
    )
    assert "res:assumed" in entry.subjects
    assert (record.entry_id, record.valid_from, record.speaker) == (
        entry.entry_id,
        1772409600,
        "Bob",
    )
    assert json.loads(record.references_json)[1]["resolved_epoch"] == 1772409600
    erase_entry(entry)
    assert not inspection.holds(any_store, "starts")


def test_a_sidecar_with_a_secret_is_left_out_and_the_entry_stays(store):
    secret = Secrets(1).github()
    memory = audited(client=replying(ASSUMED | {"assumption": secret}))
    assert memory.extract_memories(TEXT, turn_id="t")[0].text == REWRITE
    assert ResolutionLog().get(*IDS) is None and not inspection.holds(store, secret)


def test_a_degraded_resolution_has_no_sidecar(store):
    assert not ResolutionLog().write(*IDS, resolved(statement=""))
    assert ResolutionLog().write(*IDS, resolved(ANN))


@pytest.mark.parametrize("provider", [lambda *_: 1 / 0, lambda *_: None])
def test_a_provider_that_fails_costs_no_claim(store, provider):
    assert audited(resolution_provider=provider).extract_memories(TEXT)[0].text == TEXT


def test_the_kill_switch(store, clock):
    client = replying(ANN)
    with Defaults.override(M4_RESOLUTION_ENABLED=False):
        (fact,) = audited(client=client).extract_memories(TEXT, turn_id="t", context=CONTEXT)
    (entry,) = entries(kind="assert")
    assert (fact.text, fact.resolution_status, client.calls) == (TEXT, None, [])
    assert (entry.subjects, entry.speaker, entry.captured_at) == (
        ["cand:" + IDS[2]],
        None,
        clock.now,
    )
    assert ResolutionLog().get(*IDS) is None
    code = "import ebbtide; raise SystemExit(ebbtide.Defaults.M4_RESOLUTION_ENABLED)"
    off = os.environ | {"EBBTIDE_M4_RESOLUTION_ENABLED": "Off"}
    subprocess.run([sys.executable, "-c", code], env=off, check=True)


def test_an_unknown_zone_is_an_error():
    with pytest.raises(ValueError, match="IANA name"):
        TurnContext(timezone="Mars/Olympus")
