"""Scenarios on a model of notes: fixed ones, generated ones, and one with wrong feedback."""

import math
import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from ebbtide.constants import TemporalPeriod
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.observation import ObservationProtocol
from ebbtide.fields.write_filter import WriteFilterMixin
from ebbtide.lab._scratch import DAY
from ebbtide.lab._tuning.knobs import declared_constants
from ebbtide.lab._tuning.trial import Gains, Scenario, Trial, calibration_error, share
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import FloatField, IndexedField, KeyField
from ebbtide.recipes.memory_lifecycle import MemoryLifecycle
from ebbtide.store.pipeline import Pipeline

WEIGHTS = {"relevance": 0.5, "confidence": 0.3, "priority": 0.2}
_DEPTH = 10


@lru_cache(maxsize=64)
def _declare(mixins: tuple[type, ...], cyclic: bool, constants: tuple[object, ...]) -> Any:
    """One model for each set of `constants`."""
    rhythm: dict[str, Any] = {"cycles": [(TemporalPeriod.DAILY, 0.3)], "pressure_rate": 0.05}
    decay, options = (CyclicDecayField, rhythm) if cyclic else (DecayingSortedField, {})
    body = {
        "name": KeyField(),
        "topic": IndexedField(type=int),
        "importance": FloatField(),
        "relevance": decay(base_score_field="importance", **options),
        "confidence": ConfidenceField(),
        "links": CoOccurrenceField(),
        "compute_filter_score": lambda note: note.salience,
    }
    return type("Note", (*mixins, WriteFilterMixin, Model), body)


def names(trial: Trial, count: int) -> list[str]:
    """Ties go to the smaller key, so a name must say nothing of its record's label."""
    return [f"n{number:03}" for number in trial.random.sample(range(count), count)]


class NoteStore:
    """Notes by name. Writes queue until the clock moves or something is read.

    A note that the write filter declined is still labelled, but takes no links or outcomes.
    """

    def __init__(self, trial: Trial, *mixins: type, cyclic: bool = False) -> None:
        self.model = _declare(mixins, cyclic, declared_constants())
        self.kept: dict[str, Any] = {}
        self.pipeline = Pipeline()
        self._trial = trial

    def add(
        self,
        name: str,
        importance: float,
        age: float = 0.0,
        topic: int = 0,
        salience: float | None = None,
    ) -> None:
        """`age` is in days. The write filter scores `salience`, by default the importance."""
        said = self._trial.now - age * DAY
        note = self.model(name=name, topic=topic, importance=importance, relevance=said)
        note.salience = importance if salience is None else salience
        note.save(pipeline=self.pipeline, skip_auto_now=True)
        # A declined save says so at once.
        if "was_saved" not in vars(note):
            self.kept[name] = note

    def link(self, source: str, target: str) -> None:
        if ends := self._keys(source, target):
            self.model.links.link(self.model, *ends, pipeline=self.pipeline)

    def strengthen(self, source: str, target: str) -> None:
        if ends := self._keys(source, target):
            delta = self._trial.arguments["delta"]
            self.model.links.strengthen(self.model, *ends, delta, self.pipeline)

    def weaken(self, name: str) -> None:
        for key in self._keys(name):
            self.model.links.weaken_all(self.model, key, pipeline=self.pipeline)

    def report(self, outcomes: Mapping[str, str]) -> None:
        notes = [self.kept[name] for name in outcomes if name in self.kept]
        by_key = {note.pk: outcomes[note.name] for note in notes}
        ObservationProtocol.on_context_used(notes, by_key, self.pipeline)

    def wait(self, days: float) -> None:
        self.pipeline.execute()
        self._trial.wait(days)

    def ask(self, gains: Gains, weights: Mapping[str, float] = WEIGHTS, **terms: object) -> None:
        """Scores the composite ranking of the notes that match `terms`."""
        self.pipeline.execute()
        self._trial.ask(lambda: self._ranked(weights, None, **terms), gains)

    def ask_around(self, seed: str, gains: Gains) -> None:
        """Scores the other notes' ranking, boosted by what spreads three hops from `seed`."""

        def query() -> list[str]:
            boost = self.model.links.propagate(self.model, self._keys(seed), depth=3)
            return [name for name in self._ranked(WEIGHTS, boost) if name != seed]

        self.pipeline.execute()
        self._trial.ask(query, {name: gain for name, gain in gains.items() if name != seed})

    def calibrate(self, right: Iterable[str]) -> None:
        """Measures how well the stored confidences foretell which notes are right."""
        self.pipeline.execute()
        truths = set(right)
        beliefs = [(note.confidence, note.name in truths) for note in self.model.query.all()]
        self._trial.measures["calibration_error"] = calibration_error(sorted(beliefs))

    def _ranked(
        self, weights: Mapping[str, float], boost: Mapping[str, float] | None, **terms: object
    ) -> list[str]:
        query = self.model.query.filter(**terms).no_track()
        found = query.composite_score(weights, _DEPTH, co_occurrence_boost=boost)
        return [note.name for note in found]

    def _keys(self, *names: str) -> list[str]:
        """None of them, unless all were kept."""
        return [self.kept[name].pk for name in names] if self.kept.keys() >= set(names) else []


def noisy_outcome(trial: Trial, is_right: bool, noise: float) -> str:
    """With the chance `noise`, the agent misjudges. One rejection in four is only a dismissal."""
    misjudged, mild = trial.random.random() < noise, trial.random.random() < 0.25
    return "acted" if is_right != misjudged else "dismissed" if mild else "contradicted"


# Name, importance, and age in days.
_FACTS = [
    ("penicillin_allergy", 0.95, 60),
    ("contract_deadline", 0.9, 5),
    ("backup_policy", 0.8, 30),
    ("manager_name", 0.7, 90),
    ("time_zone", 0.65, 14),
    ("preferred_editor", 0.5, 2),
    ("team_size", 0.45, 45),
    ("meeting_room", 0.35, 1),
    ("coffee_order", 0.3, 7),
    ("parking_spot", 0.2, 0.5),
    ("lunch_menu", 0.15, 0.1),
    ("weather", 0.1, 0.2),
    ("greeting", 0.05, 0),
]
_CHAIN = [("alert", 0.6, 4), ("slow_query", 0.5, 4), ("missing_index", 0.45, 3), ("fix", 0.55, 3)]
_DISTRACTORS = [
    ("roadmap", 0.65, 6),
    ("hiring", 0.55, 2),
    ("offsite", 0.5, 1),
    ("licence", 0.45, 5),
    ("printer", 0.35, 1),
]
# Name, importance, and whether it has just been done.
_TASKS = [
    ("backups", 0.8, True),
    ("invoices", 0.7, False),
    ("triage", 0.6, False),
    ("standup", 0.55, True),
    ("metrics", 0.5, False),
    ("inbox", 0.4, False),
    ("logs", 0.35, True),
    ("plants", 0.3, False),
]


def factual_recall(trial: Trial) -> None:
    """The facts of importance 0.5 or more should lead, in that order."""
    notes = NoteStore(trial)
    for fact in _FACTS:
        notes.add(*fact)
    notes.ask({name: importance for name, importance, _ in _FACTS if importance >= 0.5})


def multi_step_reasoning(trial: Trial) -> None:
    """A chain was followed twice. Each of its steps should bring back the other three."""
    notes, chain = NoteStore(trial), [name for name, _, _ in _CHAIN]
    for note in _CHAIN + _DISTRACTORS:
        notes.add(*note)
    for edge in pairwise(chain):
        notes.link(*edge)
        notes.strengthen(*edge)
        notes.strengthen(*edge)
    for step in chain:
        notes.ask_around(step, dict.fromkeys(chain, 1.0))


def temporal_scheduling(trial: Trial) -> None:
    """After ten days, three daily tasks are done. The others should lead all through that day."""
    notes = NoteStore(trial, cyclic=True)
    for name, importance, _ in _TASKS:
        notes.add(name, importance)
    notes.wait(10)
    notes.report({name: "acted" for name, _, is_done in _TASKS if is_done})
    for _ in range(4):
        notes.wait(0.25)
        notes.ask({name: 1.0 for name, _, is_done in _TASKS if not is_done}, {"relevance": 1.0})


SCENARIOS = [
    Scenario(play.__name__, play.__name__, play)
    for play in (factual_recall, multi_step_reasoning, temporal_scheduling)
]


COUNT, TRAINING = 50, 35
_TOPIC_SIZE = 6
_MISJUDGED = 0.2
# A note is out of date after a life that is log-uniform between these numbers of days.
_SHELF_LIFE = (7, 730)

_IMPORTANCE: dict[str, Callable[[random.Random], float]] = {
    "uniform": lambda draw: draw.random(),
    "clustered": lambda draw: draw.gauss(0.5, 0.08),
    "bimodal": lambda draw: draw.gauss(draw.choice((0.2, 0.8)), 0.07),
    "exponential": lambda draw: draw.expovariate(4),
    "flat": lambda draw: 0.5,
}
# Whether the note at a position, of so many, is stale.
_ACCESS: dict[str, Callable[[int, int], bool]] = {
    "all_recent": lambda at, count: False,
    "half_stale": lambda at, count: at >= count / 2,
    "mostly_stale": lambda at, count: at >= count / 5,
    "interleaved": lambda at, count: at % 2 == 1,
}


class _Note(NamedTuple):
    importance: float
    age: float
    topic: int
    gain: float


@dataclass(frozen=True)
class Axes:
    """A note is worth its importance, unless it is noise or out of date."""

    record_count: int
    importance_shape: str
    access_pattern: str
    outcome_frequency: float
    noise_ratio: float
    link_density: float
    age_spread: float

    def __call__(self, trial: Trial) -> None:
        notes, draw = NoteStore(trial), trial.random
        every = names(trial, self.record_count)
        drawn = {name: self._note(draw, at) for at, name in enumerate(every)}
        useful = {name: note.gain for name, note in drawn.items() if note.gain}
        for name, note in drawn.items():
            notes.add(name, note.importance, note.age, note.topic)
        for at, name in enumerate(every):
            # Useful notes link within their topic, and the others anywhere.
            first = at - at % _TOPIC_SIZE
            others = every[first : first + _TOPIC_SIZE] if name in useful else every
            if draw.random() < self.link_density and (other := draw.choice(others)) != name:
                notes.link(name, other)
                if name in useful and other in useful:
                    notes.strengthen(name, other)
        used = [name for name in every if draw.random() < self.outcome_frequency]
        notes.report({name: noisy_outcome(trial, name in useful, _MISJUDGED) for name in used})
        notes.wait(1)
        notes.ask(useful)
        for seed in draw.sample(list(useful), min(len(useful), 3)):
            near = {name: useful[name] for name in useful if drawn[name].topic == drawn[seed].topic}
            if len(near) > 1:
                notes.ask_around(seed, near)

    def _note(self, draw: random.Random, at: int) -> _Note:
        importance = min(max(_IMPORTANCE[self.importance_shape](draw), 0.01), 1.0)
        is_stale = _ACCESS[self.access_pattern](at, self.record_count)
        age = self.age_spread * (draw.uniform(0.5, 1) if is_stale else draw.uniform(0, 0.1))
        is_current = age < math.exp(draw.uniform(*map(math.log, _SHELF_LIFE)))
        is_noise = draw.random() < self.noise_ratio
        # The first is always useful, so that there is something to find.
        is_useful = at == 0 or (is_current and not is_noise)
        return _Note(importance, age, at // _TOPIC_SIZE, importance if is_useful else 0.0)


class ScenarioFactory:
    """Builds the generated scenarios, and splits them."""

    def __init__(self, random_state: int = 0) -> None:
        self._random_state = random_state

    def build(self) -> list[Scenario]:
        draw = random.Random(f"{self._random_state} axes")
        return [
            Scenario(f"generated_{number:02}", "generated", _axes(draw), draw.getrandbits(32))
            for number in range(COUNT)
        ]

    def split(self) -> tuple[list[Scenario], list[Scenario]]:
        """Those to train on, and those to validate on."""
        shuffled = random.Random(0).sample(self.build(), COUNT)
        return shuffled[:TRAINING], shuffled[TRAINING:]


def _axes(draw: random.Random) -> Axes:
    return Axes(
        record_count=draw.randint(5, 100),
        importance_shape=draw.choice(list(_IMPORTANCE)),
        access_pattern=draw.choice(list(_ACCESS)),
        outcome_frequency=draw.random(),
        noise_ratio=draw.uniform(0, 0.5),
        link_density=draw.random(),
        age_spread=draw.uniform(1, 365),
    )


NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4)
_DRAWS, _TOPICS, _DAYS = 6, 3, 24
_BY_DECAY = {"relevance": 1.0}


class _World:
    """Each topic has three true notes and five false. Some are used daily, and others seldom."""

    def __init__(self, trial: Trial, noise: float, *mixins: type) -> None:
        self._trial, self._noise, self.notes = trial, noise, NoteStore(trial, *mixins)
        every = names(trial, 8 * _TOPICS)
        self.true, self.false = every[: 3 * _TOPICS], every[3 * _TOPICS :]
        self._use = {name: trial.random.random() ** 2 for name in every}
        for at, name in enumerate(every):
            self.notes.add(name, trial.random.uniform(0.4, 0.8), topic=at % _TOPICS)

    def live_a_day(self) -> None:
        trial, notes = self._trial, self.notes
        used = [name for name, chance in self._use.items() if trial.random.random() < chance]
        for name in used:
            if isinstance(note := notes.kept.get(name), AccessTrackerMixin):
                note.on_read(notes.pipeline)
        notes.report({name: noisy_outcome(trial, name in self.true, self._noise) for name in used})
        notes.wait(1)

    def ask(self) -> None:
        for topic in range(_TOPICS):
            self.notes.ask(dict.fromkeys(self.true[topic::_TOPICS], 1.0), _BY_DECAY, topic=topic)


def modulation(noise: float, trial: Trial) -> None:
    """Ranks by decay alone, so confidence counts only through modulation."""
    world = _World(trial, noise)
    for _ in range(_DAYS):
        world.live_a_day()
    for days in (2, 28):
        world.notes.wait(days)
        world.ask()
    world.notes.calibrate(world.true)


def lifecycle(noise: float, trial: Trial) -> None:
    """A tick every third day should forget the false notes, and none of the true."""
    world = _World(trial, noise, AccessTrackerMixin)
    keeper = MemoryLifecycle(world.notes.model, "relevance", tier_field=None)
    for day in range(1, _DAYS + 1):
        world.live_a_day()
        if day % 3 == 0:
            keeper.tick()
    world.ask()
    left = {note.name for note in world.notes.model.query.all()}
    for measure, group in (("true_forgotten", world.true), ("false_forgotten", world.false)):
        trial.measures[measure] = share(len(set(group) - left), len(group))


def scenarios(design: Callable[[float, Trial], None], random_state: int) -> list[Scenario]:
    return [
        Scenario(f"{design.__name__}_{noise}_{draw}", f"{noise:.0%} noise", play, random_state)
        for noise in NOISE_LEVELS
        for play in [partial(design, noise)]
        for draw in range(_DRAWS)
    ]
