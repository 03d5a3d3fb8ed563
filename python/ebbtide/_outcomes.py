"""What may come of showing a memory to an agent. Banks and models learn from it alike."""

from ebbtide import _checks
from ebbtide.constants import Defaults

OUTCOMES = ("acted", "used", "dismissed", "deferred", "contradicted")


def checked_outcome(outcome: object) -> str:
    return _checks.choice(outcome, "an outcome", OUTCOMES)


def renews_decay(outcome: str) -> bool:
    return outcome == "acted"


def confidence_signal(outcome: str) -> float | None:
    """What the outcome moves a confidence towards, if it moves it."""
    signals = {
        "acted": Defaults.ACTED_CONFIDENCE_SIGNAL,
        "contradicted": Defaults.CONTRADICTED_CONFIDENCE_SIGNAL,
    }
    return signals.get(outcome)
