"""The time that a request has for all of its waits together."""

from time import monotonic

# A write that was sent with no time left for its reply would be in doubt for nothing.
_LEAST_SHARE = 1 / 4


class Deadline:
    __slots__ = ("end", "least")

    def __init__(self, timeout: float, started: float | None = None) -> None:
        self.end = (monotonic() if started is None else started) + timeout
        self.least = timeout * _LEAST_SHARE

    def left(self) -> float:
        """Negative once it has passed."""
        return self.end - monotonic()

    def allowance(self) -> float:
        """How long the next wait may take."""
        return max(self.left(), self.least)
