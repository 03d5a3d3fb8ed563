"""The arithmetic and the decisions, on qualities that are given rather than measured."""

import pytest

from ebbtide.lab._tuning import analysis, findings, knobs, report, tables
from ebbtide.lab._tuning.analysis import Experiment, Ratchet
from ebbtide.lab._tuning.knobs import Knob
from ebbtide.lab._tuning.trial import Evaluation, Evaluations, Scenario

X, Y = Knob("x", (1, 2, 2.1, 4), 1), Knob("y", (0, 1), 0)


def scenarios(*names):
    return [Scenario(name, name) for name in names]


def swept(experiment, quality):
    """`quality` takes a scenario's name and the changed settings. None stands for an error."""

    def evaluate(jobs):
        for scenario, settings in jobs:
            found = quality(scenario.name, dict(settings))
            yield Evaluation({}, "Broken: no") if found is None else Evaluation({"ndcg@5": found})

    ledger = Evaluations(evaluate, lambda evaluations, *_: evaluations)
    ledger.run(experiment.title, experiment.scenarios, experiment.settings)
    return ledger


def along_x(**curves):
    return lambda name, settings: curves[name][X.values.index(settings.get("x", 1))]


def test_sensitivity_is_the_range_of_the_means_and_families_stand_apart():
    experiment = Experiment("t", [X], scenarios("a", "b"))
    ledger = swept(experiment, along_x(a=[0.5, 0.5, 0.7, 0.7], b=[0.9] * 4))
    found = analysis.sensitivity(ledger, experiment, X)
    assert (found["variance"], found["rating"]) == (0.1, "Medium")
    assert found["statistical_variance"] == pytest.approx(0.0025)
    assert [family["rating"] for family in found["families"].values()] == ["High", "Low"]
    assert analysis.most_sensitive(found) == "0.200 in a"
    assert found["gain_intervals"] is None


def test_the_defaults_are_evaluated_once_for_all_knobs():
    ledger = swept(Experiment("t", [X, Y], scenarios("a"), [(X, Y)]), lambda *_: 1.0)
    assert len(ledger.done) == 8


def test_many_scenarios_give_intervals():
    experiment = Experiment("t", [Y], scenarios(*map(str, range(20))))
    ledger = swept(experiment, lambda name, settings: 0.5 + settings.get("y", 0) * int(name) / 100)
    same, (low, high) = analysis.sensitivity(ledger, experiment, Y)["gain_intervals"]
    assert same == [0, 0] and 0.06 < low < 0.095 < high < 0.13


def test_an_error_is_never_a_zero():
    experiment = Experiment("t", [X], scenarios("a", "b"))
    ledger = swept(experiment, along_x(a=[0.9, None, 0.9, 0.9], b=[0.5] * 4))
    found = analysis.sensitivity(ledger, experiment, X)
    assert (found["curves"], found["left_out"]) == ({"ndcg@5": [0.5] * 4}, ["a"])
    assert analysis.cliffs(ledger, experiment, X) == []
    failed = {"scenario": "a", "settings": {"x": 2}, "measures": None, "error": "Broken: no"}
    assert failed in ledger.records()


def test_a_run_in_which_everything_failed_is_still_reported():
    experiment = Experiment("tier 1", [X], scenarios("<b>"), [(X, Y)])
    ledger = swept(experiment, lambda *_: None)
    run = {"wall_seconds": 1, "query_ms": None, "versions": {}, "started": "", "platform": ""}
    results = {
        "run": run | {"tier_evaluations": 0},
        "random_state": 0,
        "sensitivities": [analysis.sensitivity(ledger, experiment, X)],
        "cliffs": [],
        "interactions": [analysis.interaction(ledger, experiment, X, Y)],
        "ratchet": Ratchet(ledger, scenarios("v")).run([experiment]),
        "recall_ratchet": None,
        "evaluations": ledger.records(),
    }
    results["findings"] = findings.compare(results)
    assert {row["verdict"] for row in results["findings"]} == {"not comparable"}
    assert results["ratchet"]["accepted"] == {}
    page = report.render(results)
    assert "Broken: no" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_a_cliff_names_its_good_side():
    experiment = Experiment("t", [X], scenarios("a"))
    ledger = swept(experiment, along_x(a=[0.65, 0.8, 0.66, 0.33]))
    up, down = analysis.cliffs(ledger, experiment, X)
    assert [(cliff["edge"], cliff["beyond"]) for cliff in (up, down)] == [(2, 1), (2.1, 4)]
    assert (down["drop"], down["relative_drop"]) == pytest.approx((0.33, 0.5))


@pytest.mark.parametrize(
    ("quality", "residual"),
    [(lambda x, y: x / 10 + y / 2, 0), (lambda x, y: 0.8 * (x == 4 and y == 1), 0.3)],
)
def test_only_a_joint_effect_is_an_interaction(quality, residual):
    experiment = Experiment("t", [], scenarios("a"), [(X, Y)])
    ledger = swept(experiment, lambda _, given: quality(given.get("x", 1), given.get("y", 0)))
    found = analysis.interaction(ledger, experiment, X, Y)
    assert (found["largest_residual"], found["interacts"]) == (residual, residual > 0)


@pytest.mark.parametrize(
    ("training", "validation", "proposed", "decision", "reason"),
    [
        ([0.5, 0.5, 0.5, 0.4], [0.5, 0.9, 0.9, 0.9], 1, "keep", "no value beats"),
        ([0.5, 0.6, 0.6, 0.6], [0.5, 0.51, 0.5, 0.5], 2, "accept", "both splits"),
        ([0.5, 0.6, 0.6, 0.6], [0.5, 0.509, 0.9, 0.9], 2, "reject", "under 0.01"),
        ([0.5, 0.6, 0.6, 0.6], [0.5, None, 0.9, 0.9], 2, "reject", "failed"),
        ([0.5, 0.6, 0.59, 0.2], [0.5, 0.9, 0.9, 0.9], 2, "reject", "from 2.1 to 4"),
        ([0.2, 0.6, 0.6, 0.6], [0.5, 0.9, 0.9, 0.9], 4, "accept", "clear of cliffs"),
    ],
)
def test_the_ratchet(training, validation, proposed, decision, reason):
    experiment = Experiment("t", [X], scenarios("train"))
    ledger = swept(experiment, along_x(train=training, check=validation))
    found = Ratchet(ledger, scenarios("check")).run([experiment])
    (one,) = found["decisions"]
    assert (one["proposed"], one["decision"]) == (proposed, decision) and reason in one["reason"]
    assert found["accepted"] == ({"x": proposed} if decision == "accept" else {})
    assert (f"+ x = {proposed}" in tables.ratchet_diff(found)) == (decision == "accept")


@pytest.mark.parametrize(("winners", "decision"), [(2, "reject"), (12, "accept")])
def test_a_gain_on_sampled_questions_must_be_beyond_chance(winners, decision):
    experiment = Experiment("t", [Y], scenarios("0"))
    ledger = swept(
        experiment, lambda name, given: 0.5 + 0.14 * (given != {} and int(name) < winners)
    )
    validation = scenarios(*map(str, range(20)))
    found = Ratchet(ledger, validation, needs_interval=True).run([experiment])
    assert found["decisions"][0]["validation_gain"] > 0.01
    assert found["decisions"][0]["decision"] == decision


def verdicts(quality):
    every = [knob for tier in knobs.FIELD_TIERS for knob in knobs.GROUPS[tier]]
    pairs = [(knobs.BY_NAME[a], knobs.BY_NAME[b]) for a, b in knobs.FIELD_PAIRS]
    every.append(knobs.BY_NAME["default_importance"])
    experiment = Experiment("tier 1", every, scenarios("temporal_scheduling"), pairs)
    ledger = swept(experiment, lambda _, settings: quality(settings))
    results = {
        "run": {"tier_evaluations": 650, "tier_seconds": 5, "evaluations_per_second": 130},
        "generated_scenarios": {},
        "sensitivities": [analysis.sensitivity(ledger, experiment, knob) for knob in every],
        "cliffs": [one for knob in every for one in analysis.cliffs(ledger, experiment, knob)],
        "interactions": [analysis.interaction(ledger, experiment, *pair) for pair in pairs],
    }
    return {row["subject"]: row["verdict"] for row in findings.compare(results)}


def test_a_world_like_the_published_one_reproduces_it_and_a_flat_one_does_not():
    losses = dict.fromkeys(
        ("WF_MIN_THRESHOLD", "DECAY_RATE", "COMPETITIVE_SUPPRESSION_SIGNAL"), 0.06
    )
    losses |= dict.fromkeys(("CO_OCCURRENCE_INITIAL_WEIGHT", "CO_OCCURRENCE_DECAY_PER_HOP"), 0.12)
    losses["WILSON_CI_THRESHOLD"] = 0.13

    def published(settings):
        if settings.get("ACTED_CYCLE_STRENGTHEN_FACTOR", 1) < 1:
            return 0.31 + 0.4 * (settings.get("ACTED_CONFIDENCE_SIGNAL") == 1)
        hidden = settings.get("default_importance", 1) <= 0.1
        return 0 if hidden else 1 - sum(losses.get(name, 0) for name in settings)

    alike = verdicts(published)
    assert alike.pop("Sensitive constants") == "not comparable"
    assert len(alike) == 13 and set(alike.values()) == {"reproduced"}
    flat = verdicts(lambda _: 1.0)
    assert [subject for subject in flat if flat[subject] == "reproduced"] == [
        *("Other rated constants", "Pairs 1, 2, 4, 5", "Defaults", "Full run")
    ]
