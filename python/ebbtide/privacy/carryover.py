"""What a conversation's earlier messages mean for its later ones. It holds none of their text."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

from ebbtide.privacy.scanner import find_echoes, fingerprint

_MOST_SECRETS, _MOST_DROPPED = 32, 16
# A longer secret is a key or a token, which the scanner knows again by its shape.
_LONGEST_SECRET = 256
# A shorter message, such as "Noted.", may well be said again on the record.
_SHORTEST_DROPPED = 12


class Secret(NamedTuple):
    """A value to look for. One that `is_brief` may be an ordinary word again after the reply."""

    length: int
    hash: int
    reason: str
    is_brief: bool


@dataclass(slots=True)
class Carryover:
    """Fingerprints of what was kept out, and the state of the exchange that is under way.

    An exchange is open from a private message until a person speaks after it has been answered.
    """

    seed: int = field(default_factory=lambda: int.from_bytes(os.urandom(6)))
    secrets: list[Secret] = field(default_factory=list)
    # Messages that were dropped for what came before them, which a retry may leave out.
    dropped: list[tuple[int, int]] = field(default_factory=list)
    opener: int | None = None
    is_answered: bool = False
    # How many exchanges are off the record, counting the open one.
    off_record: int = 0
    expects_secret: bool = False
    # The last message was a person's, on the record. Its reply is no retry of a dropped one.
    reply_is_due: bool = False
    # Something that was not stored has come since the thread's last stored message.
    has_gap: bool = False

    def __bool__(self) -> bool:
        return self != Carryover(self.seed)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        secrets = [Secret(*secret) for secret in value["secrets"]]
        dropped = [(length, hash) for length, hash in value["dropped"]]
        fields: dict[str, Any] = value | {"secrets": secrets, "dropped": dropped}
        return cls(**fields)

    def lasting(self) -> "Carryover":
        """The part that holds wherever in the conversation a message stands."""
        secrets = [secret for secret in self.secrets if not secret.is_brief]
        return Carryover(self.seed, secrets, list(self.dropped))

    def with_secrets_of(self, other: "Carryover") -> "Carryover":
        """The same exchange, following also the lasting secrets of `other`."""
        more = [secret for secret in other.lasting().secrets if secret not in self.secrets]
        return replace(self, seed=other.seed, secrets=[*self.secrets, *more][-_MOST_SECRETS:])

    def open_exchange(self, speaker: str) -> None:
        if self.opener is None:
            self.opener = self._mark(speaker)[1]

    def pass_to(self, speaker: str, is_person: bool) -> bool:
        """Moves on to a message. Returns whether it is off the record for what came before."""
        if self.opener is None:
            return False
        if is_person and self.is_answered:
            self.secrets = self.lasting().secrets
            self.opener, self.is_answered = None, False
            self.off_record = max(0, self.off_record - 1)
            if self.off_record:
                self.open_exchange(speaker)
        elif is_person and self._mark(speaker)[1] == self.opener:
            return self.off_record > 1
        else:
            self.is_answered = True
        return self.off_record > 0

    def follow(self, value: str, reason: str, is_brief: bool) -> None:
        if len(value) <= _LONGEST_SECRET:
            secret = Secret(*self._mark(value), reason, is_brief)
            others = [other for other in self.secrets if other[:2] != secret[:2]]
            # Words of a private span must not push passwords out.
            self.secrets = sorted([*others, secret], key=lambda s: not s.is_brief)[-_MOST_SECRETS:]

    def echoes(self, text: str) -> list[tuple[int, int, str]]:
        """The start, end and reason of each followed value in the text."""
        found = find_echoes(text, [secret[:2] for secret in self.secrets], self.seed)
        return [(start, end, self.secrets[index].reason) for start, end, index in found]

    def note_dropped(self, text: str) -> None:
        if len(text) >= _SHORTEST_DROPPED and not self.was_dropped(text):
            self.dropped = [*self.dropped, self._mark(text)][-_MOST_DROPPED:]

    def was_dropped(self, text: str) -> bool:
        return bool(self.dropped) and self._mark(text) in self.dropped

    def _mark(self, text: str) -> tuple[int, int]:
        return fingerprint(text, self.seed)
