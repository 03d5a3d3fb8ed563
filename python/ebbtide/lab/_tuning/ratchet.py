"""Proposes a value for each constant, and accepts it only if other scenarios agree."""

from collections.abc import Sequence

from ebbtide.lab._tuning import analysis
from ebbtide.lab._tuning.analysis import DIGITS, Experiment
from ebbtide.lab._tuning.knobs import Knob, Settings, combined
from ebbtide.lab._tuning.ledger import Ledger, Record
from ebbtide.lab._tuning.trial import Scenario

LEAST_GAIN = 0.01
CLIFF_MARGIN = 0.1
ACCEPT, REJECT, KEEP = "accept", "reject", "keep"


class Ratchet:
    """The experiments' scenarios are the training split.

    With `needs_interval`, a gain must also have an interval that leaves out 0.
    """

    def __init__(
        self, ledger: Ledger, validation: Sequence[Scenario], *, needs_interval: bool = False
    ) -> None:
        self._ledger, self._validation = ledger, validation
        self._needs_interval = needs_interval

    def run(self, experiments: Sequence[Experiment]) -> Record:
        proposals = [
            (one, knob, self._best(one, knob)) for one in experiments for knob in one.knobs
        ]
        self._validate([knob.at(value) for _, knob, value in proposals])
        decisions = [self._decide(*proposal) for proposal in proposals]
        accepted = {d["constant"]: d["proposed"] for d in decisions if d["decision"] == ACCEPT}
        # Each was tried alone, and a settings file would apply them all.
        together = combined(tuple(accepted.items()))
        self._validate([together])
        return {
            "training": [scenario.name for scenario in experiments[0].scenarios],
            "validation": [scenario.name for scenario in self._validation],
            "decisions": decisions,
            "accepted": accepted,
            "joint_gain": self._gain(self._validation, together),
            "joint_interval": self._interval(together),
        }

    def _validate(self, settings: list[Settings]) -> None:
        self._ledger.run("validation", self._validation, [(), *settings])

    def _best(self, experiment: Experiment, knob: Knob) -> float:
        """Ties go to the default, then to a value clear of cliffs, then to the nearest."""
        scenarios = self._ledger.sound(experiment.scenarios, list(map(knob.at, knob.values)))
        if not scenarios:
            return knob.default
        cliffs = analysis.cliffs(self._ledger, experiment, knob)

        def merit(value: float) -> tuple[float, bool, float]:
            quality = self._ledger.quality(scenarios, knob.at(value))
            is_safe = value == knob.default or not _cliff_near(value, cliffs)
            return round(quality, DIGITS), is_safe, -abs(value - knob.default)

        return max(knob.values, key=merit)

    def _gain(self, scenarios: Sequence[Scenario], settings: Settings) -> float | None:
        """None if any evaluation failed."""
        ledger = self._ledger
        if len(ledger.sound(scenarios, [(), settings])) < len(scenarios):
            return None
        return round(ledger.quality(scenarios, settings) - ledger.quality(scenarios, ()), DIGITS)

    def _interval(self, settings: Settings) -> list[float] | None:
        failed = self._gain(self._validation, settings) is None
        return None if failed else self._ledger.interval(self._validation, settings)

    def _decide(self, experiment: Experiment, knob: Knob, value: float) -> Record:
        settings = knob.at(value)
        found: Record = {
            "constant": knob.name,
            "default": knob.default,
            "proposed": value,
            "training_gain": self._gain(experiment.scenarios, settings),
            "validation_gain": self._gain(self._validation, settings),
            "validation_interval": self._interval(settings),
        }
        if not settings:
            return found | {"decision": KEEP, "reason": "no value beats the default in training"}
        if objection := self._objection(found, analysis.cliffs(self._ledger, experiment, knob)):
            return found | {"decision": REJECT, "reason": objection}
        return found | {"decision": ACCEPT, "reason": "it gains on both splits, clear of cliffs"}

    def _objection(self, found: Record, cliffs: list[Record]) -> str | None:
        if None in (found["training_gain"], found["validation_gain"]):
            return "an evaluation failed"
        if found["validation_gain"] < LEAST_GAIN:
            return f"the validation gain is under {LEAST_GAIN}"
        if self._needs_interval and not found["validation_interval"]:
            return "there are too few validation questions to rule out chance"
        if self._needs_interval and found["validation_interval"][0] <= 0:
            return "the validation gain's interval includes 0"
        if cliff := _cliff_near(found["proposed"], cliffs):
            return (
                f"it is within {CLIFF_MARGIN:.0%} of a cliff: {cliff['scenario']} loses "
                f"{cliff['drop']:.2f} from {cliff['edge']:g} to {cliff['beyond']:g}"
            )
        return None


def _cliff_near(value: float, cliffs: list[Record]) -> Record | None:
    for cliff in cliffs:
        distance = abs(value - cliff["edge"])
        if distance == 0 or distance < CLIFF_MARGIN * abs(cliff["edge"]):
            return cliff
    return None
