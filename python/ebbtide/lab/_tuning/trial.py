"""One evaluation: a scenario under some settings, from an empty namespace to its measures."""

import random
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ebbtide.constants import Defaults
from ebbtide.exceptions import StoreError
from ebbtide.lab._scratch import DAY
from ebbtide.lab._tuning import measures
from ebbtide.lab._tuning.knobs import ARGUMENTS, Settings
from ebbtide.lab._tuning.measures import Gains
from ebbtide.store import _names
from ebbtide.store._default import use_store
from ebbtide.store._store import Store
from ebbtide.store._table import Schema, Table

# A UTC midnight, at which a cycle with no phase peaks.
START = 20_000 * DAY


class Trial:
    """What a scenario is given: a clock that it moves, its arguments, and a place for answers.

    A scenario's draws from `random` must not depend on what the library answers. So its records
    and labels are the same under all settings.
    """

    def __init__(self, seed: str, arguments: dict[str, float]) -> None:
        self.now = START
        self.random = random.Random(seed)
        self.arguments: dict[str, Any] = ARGUMENTS | arguments
        self.answers: list[tuple[Sequence[str | None], Gains]] = []
        self.measures: dict[str, float] = {}
        self.query_ms: list[float] = []

    def wait(self, days: float) -> None:
        self.now += days * DAY

    def ask(self, query: Callable[[], Sequence[str | None]], gains: Gains) -> None:
        """Times a query, and keeps its ranking to be scored."""
        started = time.perf_counter()
        self.answers.append((query(), gains))
        self.query_ms.append((time.perf_counter() - started) * 1e3)


@dataclass(frozen=True)
class Scenario:
    """Scenarios of one `family` share a curve. One without `play` has an evaluator of its own."""

    name: str
    family: str
    play: Callable[[Trial], None] | None = field(default=None, compare=False)
    random_state: int = 0


@dataclass(frozen=True)
class Evaluation:
    """It has measures or an error. `by_question` is given if the questions are a sample."""

    measures: dict[str, float]
    error: str | None = None
    query_ms: Sequence[float] = ()
    by_question: dict[str, dict[str, float]] | None = None


class Sandbox:
    """A namespace of its own on a server. It is empty between evaluations."""

    def __init__(self, url: str) -> None:
        self._trial = Trial("", {})
        self.store = Store(url, namespace=f"tune-{uuid.uuid4().hex}", clock=lambda: self._trial.now)

    def evaluate(self, scenario: Scenario, settings: Settings) -> Evaluation:
        try:
            trial = self.play(scenario, settings)
        except StoreError:
            # The server's failure says nothing about these settings, and the rest would fail too.
            raise
        except Exception as error:  # noqa: BLE001 - whatever fails is this evaluation's result
            return Evaluation({}, f"{type(error).__name__}: {error}")
        finally:
            self.clear()
        ranked = measures.means(measures.of_ranking(*answer) for answer in trial.answers)
        return Evaluation(ranked | trial.measures, None, trial.query_ms)

    def play(self, scenario: Scenario, settings: Settings) -> Trial:
        """Leaves the scenario's records in place."""
        constants = {name: value for name, value in settings if name not in ARGUMENTS}
        arguments = {name: value for name, value in settings if name in ARGUMENTS}
        self._trial = Trial(f"{scenario.random_state} {scenario.name}", arguments)
        # The grids hold values that the library warns of.
        quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
        with quiet, Defaults.override(**constants), use_store(self.store):
            assert scenario.play is not None
            scenario.play(self._trial)
        return self._trial

    def clear(self) -> None:
        """Quicker than an erasure, since nobody else writes here and no text is private."""
        store = self.store
        for member in store._registry._range(b"-", b"+", -1):
            model, _, label = member.decode().partition(" ")
            Table(store, Schema(model), _names.parse_partition_label(label)).call(
                "remove.erase", {}
            )
        for key in (
            _names.registry_key(store.namespace),
            _names.stream_registry_key(store.namespace),
        ):
            store._transport.command(key, b"DEL", key, writes=False)
        store._mirrors.drop()
