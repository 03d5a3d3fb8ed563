"""Seven scenarios, each built around one group of constants."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
from ebbtide.fields.td_value_field import TDValueField
from ebbtide.lab._tuning.scenarios import NoteStore, names, noisy_outcome
from ebbtide.lab._tuning.trial import Scenario, Trial
from ebbtide.recipes.context_assembler import ContextAssembler
from ebbtide.recipes.policy_cache import PolicyEntry, crystallize
from ebbtide.store.pipeline import Pipeline

_NOISE = 0.2


def decay(trial: Trial) -> None:
    """Old important notes should stay ahead of new trivial ones."""
    notes, uniform, every = NoteStore(trial), trial.random.uniform, names(trial, 16)
    important = {name: uniform(0.6, 1.0) for name in every[:6]}
    for name, importance in important.items():
        notes.add(name, importance, age=uniform(30, 365))
    for name in every[6:]:
        notes.add(name, uniform(0.1, 0.4), age=uniform(0, 3))
    notes.ask(important)
    notes.wait(7)
    notes.ask(important)


def confidence(trial: Trial) -> None:
    """True notes should lead false ones after noisy outcomes, which also scale their cycles."""
    notes, every = NoteStore(trial, cyclic=True), names(trial, 12)
    true = dict.fromkeys(every[:5], 1.0)
    for name in every:
        notes.add(name, trial.random.uniform(0.4, 0.8))
    for _ in range(4):
        notes.wait(1)
        used = trial.random.sample(every, 8)
        notes.report({name: noisy_outcome(trial, name in true, _NOISE) for name in used})
    for _ in range(4):
        notes.wait(0.25)
        notes.ask(true)
    notes.calibrate(true)


def write_filter(trial: Trial) -> None:
    """Useful and noisy notes overlap in their filter scores, and are alike in all else."""
    notes, random, every = NoteStore(trial), trial.random, names(trial, 24)
    for topic in range(3):
        own = every[topic::3]
        for name in own:
            salience = random.gauss(0.4, 0.2) if name in own[:3] else random.gauss(0.15, 0.1)
            notes.add(name, random.uniform(0.4, 0.6), random.uniform(1, 10), topic, salience)
    for topic in range(3):
        notes.ask(dict.fromkeys(every[topic::3][:3], 1.0), topic=topic)


def co_occurrence(trial: Trial) -> None:
    """Targets 1 to 3 hops away should beat better-scored notes, some of them linked by chance."""
    notes, random, every = NoteStore(trial), trial.random, names(trial, 13)
    chains, distractors = [every[:4], every[4:8]], every[8:]
    for name in every:
        importance = random.uniform(0.5, 0.65) if name in distractors else random.uniform(0.4, 0.55)
        notes.add(name, importance, age=random.uniform(1, 10))
    for chain in chains:
        for edge in (*pairwise(chain), (chain[0], random.choice(distractors))):
            notes.link(*edge)
    # Only the chains are used again, while all their edges fade.
    for chain in chains * 3:
        for edge in pairwise(chain):
            notes.weaken(edge[0])
            notes.strengthen(*edge)
    for seed, *targets in chains:
        notes.ask_around(seed, dict(zip(targets, (3.0, 2.0, 1.0), strict=True)))


def prediction_ledger(trial: Trial) -> None:
    """Notes whose forecasts miss by little should lead those that miss by much."""
    notes, uniform, every = (
        NoteStore(trial, PredictionLedgerMixin),
        trial.random.uniform,
        names(trial, 10),
    )
    reliable = dict.fromkeys(every[:5], 1.0)
    for name in every:
        notes.add(name, uniform(0.5, 0.65), age=uniform(1, 10))
    for _ in range(2):
        for note in notes.kept.values():
            note.record_prediction(note, {"minutes": 100}, notes.pipeline)
        notes.wait(1)
        errors = {name: uniform(0, 0.6) if name in reliable else uniform(0.3, 1) for name in every}
        for name, note in notes.kept.items():
            note.resolve_prediction(note, {"minutes": 100 * (1 - errors[name])}, notes.pipeline)
    notes.ask(reliable)
    notes.calibrate(reliable)


def context_assembler(trial: Trial) -> None:
    """What is assembled gets an outcome, and what loses is suppressed. Confidence then ranks."""
    notes, every = NoteStore(trial, cyclic=True), names(trial, 12)
    helpful = dict.fromkeys(every[:6], 1.0)
    for position, name in enumerate(every):
        importance = trial.random.uniform(0.2, 0.6) + 0.1 * (name in helpful)
        notes.add(name, importance, age=trial.random.uniform(1, 10), topic=position % 2)
    assembler = ContextAssembler(
        notes.model, {"relevance": 1.0}, 2, output_format="content", retrieval_mode="composite"
    )
    for turn in range(6):
        notes.wait(0.25)
        outcomes = {name: noisy_outcome(trial, name in helpful, _NOISE) for name in every}
        # Without a cue, only what passes the surfacing threshold is shown.
        cues = {"topic": "any"} if turn % 3 else None
        shown = assembler.assemble(cues, partition_filters={"topic": turn % 2}).records
        notes.report({note.name: outcomes[note.name] for note in shown})
    notes.ask(helpful, {"confidence": 1.0})
    notes.calibrate(helpful)


class _Action(NamedTuple):
    """`future` is the value of the state that it leads to. `guess` is the agent's own view."""

    state: str
    rate: float
    future: float
    guess: float
    outcomes: list[bool]


_LATER_REWARDS = 3


def _draw_action(trial: Trial, state: str) -> _Action:
    random = trial.random
    rate, count = random.uniform(0.3, 1.0), random.choice((3, 6, 9, 15, 30)) + _LATER_REWARDS
    outcomes = [random.random() < rate for _ in range(count)]
    return _Action(state, rate, random.uniform(0, 0.2), random.gauss(rate, 0.3), outcomes)


def policy_cache(trial: Trial) -> None:
    """An agent tries its policies first, then its own guesses. So a false policy has a cost."""
    actions = {name: _draw_action(trial, "ab"[at % 2]) for at, name in enumerate(names(trial, 12))}
    events = [
        {"state_fingerprint": one.state, "action_type": name, "outcome": "success" if won else ""}
        for name, one in actions.items()
        for won in one.outcomes[_LATER_REWARDS:]
    ]
    crystallize((f"{at}-0", event) for at, event in enumerate(events))
    pipeline = Pipeline()
    for policy in PolicyEntry.query.all(agent_id="default"):
        action = actions[policy.action_type]
        for won in action.outcomes[:_LATER_REWARDS]:
            TDValueField.td_update(
                policy, "q_value", reward=int(won), max_future_q=action.future, pipeline=pipeline
            )
    pipeline.execute()
    for state in "ab":
        own = {name: one for name, one in actions.items() if one.state == state}
        worth = {name: one.rate + one.future for name, one in own.items()}
        gains = {name: value - min(worth.values()) for name, value in worth.items()}
        trial.ask(partial(_actions_in_order, state, own), gains)


def _actions_in_order(state: str, actions: dict[str, _Action]) -> list[str]:
    query = PolicyEntry.query.filter(agent_id="default", state_fingerprint=state).no_track()
    policies: list[Any] = query.top_by_decay()
    guesses = sorted(actions, key=lambda name: -actions[name].guess)
    return list(dict.fromkeys([policy.action_type for policy in policies] + guesses))


_DESIGNS = (
    decay,
    confidence,
    write_filter,
    co_occurrence,
    prediction_ledger,
    context_assembler,
    policy_cache,
)


class FamilyScenarioFactory:
    """Builds one scenario of each family."""

    def __init__(self, random_state: int = 0) -> None:
        self._random_state = random_state

    def build(self, suffix: str = "") -> list[Scenario]:
        """Another `suffix` gives other draws of the same designs."""
        return [
            Scenario(play.__name__ + suffix, play.__name__, play, self._random_state)
            for play in _DESIGNS
        ]
