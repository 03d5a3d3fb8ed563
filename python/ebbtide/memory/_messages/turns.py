"""Turns messages into drafts. A message's id is a hash, so that a replay finds it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from hashlib import blake2b

from ebbtide import _checks
from ebbtide.conversation._messages import Message
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import _drafts
from ebbtide.memory._drafts import ID_BYTES, Draft, plain_cells, string_cell
from ebbtide.privacy import _fence
from ebbtide.privacy._firewall import Firewall, Refusal
from ebbtide.privacy._scanner import redact

# Instructions to a model are not things that were said.
_UNSPOKEN = {"system": "system", "developer": "system", "tool": "tool"}


@dataclass(slots=True)
class Turn(Draft):
    """The draft of a message. Equal messages share their `words`, and each has a `number`."""

    # A hash of its thread, its speaker, its text, and its id or else its time.
    words: bytes = b""
    number: int = 1
    has_id: bool = False
    # Its time as it was written.
    time: float | None = None
    text: str = ""
    # The words that it had if a firewall which took less out of it has stored it.
    former_words: tuple[bytes, ...] = ()

    def renumber(self, number: int) -> None:
        self.number, self.id = number, message_id(self.words, number)


def message_id(words: bytes, number: int) -> str:
    return _drafts.entry_id(words, number) if number > 1 else words.hex()


def is_spoken(message: Message) -> bool:
    return message.role not in _UNSPOKEN and bool(message.text.strip())


def check(messages: Iterable[Message], thread: str | None) -> None:
    """Refuses now what would fail once some of the messages are stored."""
    if thread is not None:
        _checks.name(thread, "a thread")
    for position, message in enumerate(messages):
        if message.tags or message.metadata:
            try:
                _drafts.described(message.tags, message.metadata, None)
            except (InvalidType, InvalidValue) as error:
                raise type(error)(f"messages[{position}]: {error}") from None


class _Voice:
    """What one speaker's messages have in common, worked out once."""

    def __init__(self, firewall: Firewall, origin: str, thread: str | None, speaker: str) -> None:
        given = {"thread": thread, "speaker": speaker}
        self.labels = {name: firewall.label(label) for name, label in given.items() if label}
        self.redacted = firewall.redacted
        self.cells = plain_cells(self.labels, None)
        self.opening = ascii((origin, self.labels))[:-1]


class Conversation:
    """Drafts messages in order, and numbers them as if the first began the thread.

    A session's message may first be seen before the transcript gives it an id and a time. So one
    that has an id also gets an alias: what it would have been stored as without.
    """

    def __init__(
        self,
        firewall: Firewall,
        origin: str,
        zone: tzinfo,
        thread: str | None,
        *,
        is_session: bool = False,
    ) -> None:
        self._firewall, self._origin, self._zone = firewall, origin, zone
        self._thread = None if thread is None else _checks.name(thread, "a thread")
        self._is_session = is_session
        self._has_aliases = is_session or bool(thread and thread.startswith("session:"))
        self._voices: dict[str, _Voice] = {}
        self._counts: Counter[bytes] = Counter()

    def draft(self, message: Message) -> Turn:
        if not is_spoken(message):
            self._firewall.overhear(message.text or message._output)
            return Turn(refusal=Refusal(_UNSPOKEN.get(message.role, "no_text")))
        try:
            return self._spoken(message)
        except Refusal as refusal:
            return Turn(refusal=refusal)

    def _spoken(self, message: Message) -> Turn:
        firewall, speaker = self._firewall, message.speaker or message.role
        voice = self._voices.get(speaker) or self._new_voice(speaker)
        firewall.redacted = voice.redacted
        text = firewall.message(message.text, message.role, speaker)
        turn = Turn(cells={**voice.cells, "text": b"s" + text.encode()}, text=text)
        if message.tags or message.metadata:
            turn.cells |= _drafts.described(message.tags, message.metadata, firewall)
        if message.time is not None:
            turn.cells["at"], turn.time = _checks.placed(message.time, self._zone)
        opening, when = voice.opening, None if self._is_session else turn.time
        if source_id := message.id and firewall.label(message.id):
            turn.cells["source_id"], turn.has_id = string_cell(source_id), True
            if self._has_aliases:
                bare = _words(opening, None, text)
                turn.alias = message_id(bare, self._count(bare))
            opening = ascii((self._origin, voice.labels | {"source_id": source_id}))[:-1]
            when = None
        turn.words = _words(opening, when, text)
        turn.renumber(1 if source_id else self._count(turn.words))
        if firewall.redacted > voice.redacted:
            whole = _fence.without_blocks(message.text)
            formers = dict.fromkeys(one for one in (whole, redact(whole).text) if one != text)
            turn.former_words = tuple(_words(opening, when, one) for one in formers)
        turn.redacted, turn.said = firewall.redacted, text if message.role == "user" else ""
        return turn

    def _count(self, words: bytes) -> int:
        count = self._counts[words] = self._counts.get(words, 0) + 1
        return count

    def _new_voice(self, speaker: str) -> _Voice:
        self._firewall.redacted = 0
        self._voices[speaker] = _Voice(self._firewall, self._origin, self._thread, speaker)
        return self._voices[speaker]


def _words(opening: str, when: float | None, text: str) -> bytes:
    """`digest(origin, labels, when, text)`, made faster."""
    return blake2b(f"{opening}, {when})\0{text}".encode(), digest_size=ID_BYTES).digest()
