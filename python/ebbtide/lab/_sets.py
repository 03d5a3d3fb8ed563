"""A labelled set: what goes into each bank, and the questions that are put to it."""

from dataclasses import dataclass

from ebbtide.conversation._messages import Message
from ebbtide.lab._scratch import DAY

# The time of a set that gives none, so that its runs agree too.
NO_TIME = 1_700_000_000.0


@dataclass(frozen=True, slots=True)
class Question:
    """`evidence` has the ids of the turns and facts that answer it."""

    id: str
    text: str
    category: str
    evidence: frozenset[str]


@dataclass(frozen=True, slots=True)
class Case:
    """One conversation, which gets a bank of its own. Facts are stored outside any thread.

    The conversations of a `group` are held out together.
    """

    id: str
    group: str
    language: str | None
    threads: dict[str | None, list[Message]]
    facts: list[Message]
    questions: list[Question]

    @property
    def messages(self) -> list[Message]:
        return [*(turn for turns in self.threads.values() for turn in turns), *self.facts]

    @property
    def asked_at(self) -> float:
        """One day after its last turn."""
        times = [message.time for message in self.messages if message.time is not None]
        return max(times, default=NO_TIME) + DAY
