"""Turns messages into drafts. A message's id is a hash, so that a replay finds it."""

from collections.abc import Iterator
from hashlib import blake2b

from ebbtide import _checks
from ebbtide.conversation._messages import Message
from ebbtide.memory._drafts import ID_BYTES, Draft, entry_id, plain_cells, string_cell
from ebbtide.memory._record import UNNAMED_THREAD
from ebbtide.privacy._firewall import Firewall, Policy, Refusal

# Instructions to a model are not things that were said.
_UNSPOKEN_ROLES = ("system", "developer")


def is_spoken(message: Message) -> bool:
    return message.role not in _UNSPOKEN_ROLES and bool(message.text.strip())


def drafts_of(
    secrets: Policy,
    bank: str,
    messages: list[Message],
    thread: str | None,
    *,
    is_session: bool = False,
) -> Iterator[Draft]:
    """One for each message that is spoken. Bad input raises at once, and not as they are drawn.

    A session's message may first be seen before the transcript gives it an id and a time. So one
    that has an id also gets an alias: what it would have been stored as without.
    """
    named = None if thread is None else _checks.name(thread, "a thread")
    conversation = _Conversation(secrets, bank, named, is_session)
    return map(conversation.draft, filter(is_spoken, messages))


class _Voice:
    """What one speaker's messages have in common, worked out once."""

    def __init__(self, firewall: Firewall, bank: str, thread: str | None, speaker: str) -> None:
        given = {"thread": thread, "speaker": speaker}
        self.labels = {name: firewall.label(label) for name, label in given.items() if label}
        self.redacted = firewall.redacted
        self.cells = plain_cells(self.labels, None)
        self.opening = ascii((bank, self.labels))[:-1]


class _Conversation:
    def __init__(self, secrets: Policy, bank: str, thread: str | None, is_session: bool) -> None:
        self._firewall, self._bank, self._thread = Firewall(secrets), bank, thread
        self._is_session = is_session
        self._has_aliases = is_session or bool(thread and thread.startswith("session:"))
        self._voices: dict[str, _Voice] = {}
        self._repeats: dict[bytes, int] = {}
        self._first_id = b""

    def draft(self, message: Message) -> Draft:
        firewall, speaker = self._firewall, message.speaker or message.role
        try:
            voice = self._voices.get(speaker) or self._new_voice(speaker)
            firewall.redacted = voice.redacted
            source_id = message.id and firewall.label(message.id)
            text = firewall.text(message.text)
        except Refusal as refusal:
            return Draft(refusal=refusal)
        cells, alias = {**voice.cells, "text": b"s" + text.encode()}, None
        if message.time is not None:
            cells["at"] = message.time
        if source_id:
            cells["source_id"] = string_cell(source_id)
            id = entry_id(self._bank, voice.labels | {"source_id": source_id}, None, text)
            alias = self._numbered(voice, None, text) if self._has_aliases else None
        else:
            id = self._numbered(voice, None if self._is_session else message.time, text)
        if self._thread is None:
            cells[UNNAMED_THREAD] = self._first_id = self._first_id or string_cell(id)
        said = text if message.role == "user" else ""
        return Draft(id, cells, None, firewall.redacted, alias=alias, said=said)

    def _numbered(self, voice: _Voice, when: float | None, text: str) -> str:
        """`entry_id(bank, labels, when, text)`, made faster. A repeat of "yes" adds its number."""
        digest = blake2b(
            f"{voice.opening}, {when})\0{text}".encode(), digest_size=ID_BYTES
        ).digest()
        count = self._repeats[digest] = self._repeats.get(digest, 0) + 1
        return entry_id(digest, count) if count > 1 else digest.hex()

    def _new_voice(self, speaker: str) -> _Voice:
        self._firewall.redacted = 0
        self._voices[speaker] = _Voice(self._firewall, self._bank, self._thread, speaker)
        return self._voices[speaker]
