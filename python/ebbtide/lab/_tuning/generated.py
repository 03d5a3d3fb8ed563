"""Fifty scenarios, each fixed by a random state and seven axes."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.lab._tuning.notes import Notes, names, noisy_outcome
from ebbtide.lab._tuning.trial import Scenario, Trial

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
        notes, draw = Notes(trial), trial.random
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
