"""ebbtide against Popoto 1.10.1, and docs/migrating.md against both."""

import re
from collections import Counter
from pathlib import Path

import pytest

from ebbtide import Defaults
from tests.differential.harness import ENGINES, difference, first_difference
from tests.differential.oracle import EXEMPTIONS
from tests.differential.player import Raised
from tests.differential.popoto_process import expectation, popoto_process, public_names
from tests.differential.sequences import ACTIONS, generate

# Together these reach every action and every exemption.
SEEDS = (0, 1, 2, 3, 5, 25, 31, 88, 180)
PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text()


@pytest.fixture(scope="module")
def popoto():
    with popoto_process() as process:
        yield process


@pytest.fixture(scope="module")
def played(popoto):
    """Popoto works ahead while ebbtide plays."""
    return [popoto.submit(expectation, generate(seed)) for seed in SEEDS]


def table_rows(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| ")]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_sequence_gives_the_same_results(played, server_url, seed, engine):
    report = first_difference(played[SEEDS.index(seed)].result(), server_url, engine)
    assert report is None, report


@pytest.mark.parametrize(
    "wrong",
    [
        {"ACTED_CONFIDENCE_SIGNAL": 0.900001},
        {"DECAY_CONFIDENCE_MODULATION_STRENGTH": 0.51},
        {"CO_OCCURRENCE_DECAY_PER_HOP": 0.49},
        {"WF_PRIORITY_THRESHOLD": 0.9},
        {"VALIDITY_GATING_ENABLED": False},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_a_wrong_constant_is_caught(played, server_url, wrong):
    with Defaults.override(**wrong):
        assert any(first_difference(one.result(), server_url, "server") for one in played)


def test_an_error_must_be_of_the_same_class():
    general, exact = Raised(("ValueError",)), Raised(("InvalidValue", "ValueError"))
    assert difference([general], [exact]) is None
    for ours in (Raised(("TypeError",)), None):
        assert difference([general], [ours])
    assert difference(1, True)


def test_every_action_succeeds_somewhere(played):
    succeeded = {
        step.action
        for expected in (one.result() for one in played)
        for step, seen in zip(expected.sequence.steps, expected.trace, strict=False)
        if not isinstance(seen["result"], Raised)
    }
    assert succeeded == set(ACTIONS)


def test_every_exemption_applies_somewhere_and_is_documented(played):
    used = sum((one.result().exemptions for one in played), Counter())
    documented = re.findall(r"`([a-z-]+)`", " ".join(row[0] for row in table_rows("Differences")))
    assert sorted(used) == sorted(EXEMPTIONS) == sorted(documented)


def test_the_page_lists_exactly_what_is_not_offered(popoto):
    theirs, ours = popoto.submit(public_names, "popoto").result(), public_names("ebbtide")
    missing = {(owner, name) for owner in theirs for name in theirs[owner] - ours[owner]}
    listed = {
        (owner.strip(" `"), name)
        for owner, names, _ in table_rows("Not offered")
        for name in re.findall(r"`(\w+)`", names)
    }
    assert listed == {(owner or "popoto", name) for owner, name in missing}
