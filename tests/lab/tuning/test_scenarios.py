import pytest

from ebbtide import Defaults, Store, StoreUnavailable, _core, health
from ebbtide.lab._tuning import conversations, knobs, scenarios, secrets
from ebbtide.lab._tuning.families import FamilyScenarioFactory
from ebbtide.lab._tuning.scenarios import NoteStore, ScenarioFactory
from ebbtide.lab._tuning.trial import Sandbox, Scenario
from tests.inspection import keys_of

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        *scenarios.SCENARIOS,
        *FamilyScenarioFactory().build(),
        *conversations.SCENARIOS,
        *scenarios.scenarios(scenarios.modulation, 0),
        *scenarios.scenarios(scenarios.lifecycle, 0),
    )
}
# The constants whose code each scenario is there to reach.
REACHES = {
    "decay": ["DECAY_RATE"],
    "confidence": [
        *("ACTED_CONFIDENCE_SIGNAL", "CONTRADICTED_CONFIDENCE_SIGNAL", "INITIAL_CONFIDENCE"),
        *("ACTED_CYCLE_STRENGTHEN_FACTOR", "DISMISSED_CYCLE_WEAKEN_FACTOR"),
        *("CONTRADICTED_CYCLE_WEAKEN_FACTOR", "AUTO_DISCHARGE_CONFIDENCE_THRESHOLD"),
    ],
    "write_filter": ["WF_MIN_THRESHOLD", "WF_PRIORITY_THRESHOLD"],
    "co_occurrence": [
        *("CO_OCCURRENCE_DECAY_FACTOR", "CO_OCCURRENCE_INITIAL_WEIGHT"),
        *("CO_OCCURRENCE_DECAY_PER_HOP", "delta"),
    ],
    "prediction_ledger": ["PL_CONFIDENCE_ERROR_THRESHOLD", "PL_CONFIDENCE_LOW_SIGNAL"],
    "context_assembler": ["COMPETITIVE_SUPPRESSION_SIGNAL", "DEFAULT_SURFACING_THRESHOLD"],
    "policy_cache": [
        "MIN_EVENTS_FOR_CRYSTALLIZATION",
        "WILSON_CI_THRESHOLD",
        "TD_ALPHA",
        "TD_GAMMA",
    ],
    "research_agent": [knob.name for knob in knobs.GROUPS["4"]],
    "modulation_0.2_0": [knob.name for knob in knobs.GROUPS["modulation"]],
    "lifecycle_0.2_0": [knob.name for knob in knobs.GROUPS["lifecycle"]],
}


@pytest.fixture
def sandbox(server_url):
    sandbox = Sandbox(server_url)
    with sandbox.store:
        yield sandbox


def played(sandbox, scenario, settings):
    """The labels, and all that the library made of the scenario: rankings, rows and edges."""
    trial, client = sandbox.play(scenario, settings), sandbox.store._transport.client
    stored = []
    for key in sorted(keys_of(sandbox.store)):
        if key.endswith((b":rows", b":side")):
            values = [
                v
                for name, v in client.hgetall(key).items()
                if key.endswith(b":rows") or name[:1] == b"e"
            ]
            maps = [dict(_core.unpack(value)) for value in values if value]
            # A policy's id is random.
            stored += sorted(
                repr(sorted(i for i in one.items() if i[0] != "entry_id")) for one in maps
            )
    sandbox.clear()
    return [gains for _, gains in trial.answers], ([names for names, _ in trial.answers], stored)


@pytest.mark.parametrize("name", REACHES)
def test_each_constant_changes_what_the_library_does_and_never_the_labels(sandbox, name):
    labels, usual = played(sandbox, SCENARIOS[name], ())
    assert played(sandbox, SCENARIOS[name], ()) == (labels, usual)
    for knob in map(knobs.BY_NAME.get, REACHES[name]):
        ends = [played(sandbox, SCENARIOS[name], knob.at(knob.values[at])) for at in (0, -1)]
        assert ends[0][0] == ends[1][0] == labels, knob.name
        assert ends[0][1] != ends[1][1], knob.name


def test_every_swept_constant_has_a_scenario_that_reaches_it():
    swept = knobs.BY_NAME.keys() - {knob.name for knob in knobs.GROUPS["secrets"]}
    assert swept == {name for names in REACHES.values() for name in names}


def test_every_tier_s_grid_holds_its_default():
    for knob in knobs.BY_NAME.values():
        assert knob.default in knob.grid and 4 <= len(knob.grid) <= 7, knob.name


def test_a_changed_default_joins_its_grid():
    with Defaults.override(DECAY_RATE=0.2):
        knob = knobs.BY_NAME["DECAY_RATE"]
        assert (knob.values[1:4], knob.at(0.2)) == ([0.1, 0.2, 0.3], ())


def test_scenarios_leave_nothing_on_any_server(any_url):
    sandbox = Sandbox(any_url)
    with sandbox.store:
        for name in (*(one.name for one in scenarios.SCENARIOS), "policy_cache", "support_agent"):
            evaluation = sandbox.evaluate(SCENARIOS[name], ())
            assert evaluation.error is None and 0.5 < evaluation.measures["ndcg@5"] <= 1
        assert keys_of(sandbox.store) == []
        assert health.version(sandbox.store).startswith(("Redis ", "Valkey "))


def test_a_failure_is_recorded_and_cleaned_up(sandbox):
    def play(trial):
        notes = NoteStore(trial)
        notes.add("a", 0.5)
        notes.wait(1)
        notes.ask({}, {"nothing": 1})

    evaluation = sandbox.evaluate(Scenario("bad", "bad", play), (("DECAY_RATE", 0.7),))
    assert evaluation.measures == {} and evaluation.error.startswith("QueryException: ")
    assert Defaults.DECAY_RATE == 0.1 and keys_of(sandbox.store) == []


def test_a_lost_server_stops_the_run(sandbox, tmp_path):
    def play(trial):
        Store(f"unix://{tmp_path}/none").banks()

    with pytest.raises(StoreUnavailable):
        sandbox.evaluate(Scenario("lost", "lost", play), ())


def test_generated_scenarios_cover_their_axes_and_split_apart(sandbox):
    factory = ScenarioFactory(3)
    every, (training, validation) = factory.build(), factory.split()
    assert (len(training), len(validation), len({*training, *validation})) == (35, 15, 50)
    axes = [scenario.play for scenario in every]
    assert axes == [scenario.play for scenario in ScenarioFactory(3).build()]
    assert axes != [scenario.play for scenario in ScenarioFactory(4).build()]
    assert len({one.importance_shape for one in axes}) == 5
    assert len({one.access_pattern for one in axes}) == 4
    assert all(5 <= one.record_count <= 100 and one.noise_ratio <= 0.5 for one in axes)
    for scenario in every[:4]:
        labels, _ = played(sandbox, scenario, ())
        assert all(labels) and played(sandbox, scenario, (("WF_MIN_THRESHOLD", 0.5),))[0] == labels


@pytest.mark.parametrize(
    ("name", "turns"), [("support_agent", 25), ("coding_assistant", 30), ("research_agent", 9)]
)
def test_a_fixture_asks_only_for_what_was_said_and_still_holds(name, turns):
    fixture, said, overturned = conversations.fixture(name), set(), set()
    assert len(fixture["turns"]) == turns
    for turn in fixture["turns"]:
        assert {*turn.get("needs", ()), *turn.get("overturns", ())} <= said - overturned
        sentences = [sentence for sentence, _ in turn["reply"]]
        assert _core.split_sentences(" ".join(sentences)) == sentences
        said |= {fact for _, fact in turn["reply"]}
        overturned |= set(turn.get("overturns", ()))
    assert fixture["briefing"].keys() <= said - overturned


def test_tier_4_measures(sandbox):
    found = sandbox.evaluate(SCENARIOS["research_agent"], (("max_tokens", 100),)).measures
    replies = [
        pair for turn in conversations.fixture("research_agent")["turns"] for pair in turn["reply"]
    ]
    facts, kept = (
        sum(fact is not None for _, fact in replies),
        sum(len(s) >= 10 for s, _ in replies),
    )
    assert found["extraction_f1"] == pytest.approx(2 * facts / (facts + kept))
    assert 0.1 < found["token_utilization"] < 1
    assert found["importance_deviation"] > 0 and 5 < found["importance_distinct"] <= kept


def test_noisy_feedback_costs_true_notes_only_under_a_hasty_lifecycle(sandbox):
    hasty = (("LIFECYCLE_FORGET_CONFIDENCE_CEILING", 0.5), ("LIFECYCLE_FORGET_MIN_EVIDENCE", 1))
    clean, noisy = (sandbox.evaluate(SCENARIOS[f"lifecycle_{n}_0"], hasty) for n in (0.0, 0.4))
    assert clean.measures["true_forgotten"] == 0 < noisy.measures["true_forgotten"]
    assert clean.measures["false_forgotten"] > 0.5


def test_secret_thresholds_trade_misses_for_false_alarms(tmp_path):
    (tmp_path / "app.py").write_text("x = 1\n" * 3 + "x = 'q7Zp2LmX9vKc4RtB'\n")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_app.py").write_text("y = 2\n")
    scanner = secrets.Scanner(secrets.source_lines(tmp_path), 0)
    jobs = [(secrets.SCENARIO, (("NR_ENTROPY_MIN_TOKEN_LEN", length),)) for length in (12, 40)]
    loose, strict = (evaluation.measures for evaluation in scanner.evaluate(jobs))
    assert (loose[secrets.ALARMS], strict[secrets.ALARMS]) == (25_000, 0)
    assert loose["missed_bare_tokens"] + 0.3 < strict["missed_bare_tokens"]
