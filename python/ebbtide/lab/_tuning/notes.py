"""The model that field scenarios store, and the calls that they share."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ebbtide.constants import TemporalPeriod
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.observation import ObservationProtocol
from ebbtide.fields.write_filter import WriteFilterMixin
from ebbtide.lab._scratch import DAY
from ebbtide.lab._tuning import measures
from ebbtide.lab._tuning.knobs import declared_constants
from ebbtide.lab._tuning.measures import Gains
from ebbtide.lab._tuning.trial import Trial
from ebbtide.models._shortcuts import FloatField, IndexedField, KeyField
from ebbtide.models.base import Model
from ebbtide.store._pipeline import Pipeline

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


class Notes:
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
        self._trial.measures["calibration_error"] = measures.calibration_error(sorted(beliefs))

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
