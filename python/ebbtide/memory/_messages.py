"""Turns messages into drafts, and gives each its place in the thread."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from itertools import chain, islice
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.conversation.messages import UNSPOKEN, Message, check_labels, is_spoken
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import _settings, _writing, drafts
from ebbtide.memory._lining_up import CONVINCING, Place, Sent, align
from ebbtide.memory._settings import Settings
from ebbtide.memory.drafts import ID_BYTES, Draft, described, entry_id, plain_cells
from ebbtide.memory.schema import UNNAMED_THREAD, role_cells
from ebbtide.memory.scope import equals
from ebbtide.memory.threads import FORGOTTEN, NEW, Moved, Tail, Thread
from ebbtide.privacy import fence
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.privacy.scanner import redact
from ebbtide.store import engines, operations
from ebbtide.store.cells import SERIAL, Cell, text_cell
from ebbtide.store.table import Step, Table


@dataclass(slots=True)
class TurnDraft(Draft):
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
    return entry_id(words, number) if number > 1 else words.hex()


def check(messages: Iterable[Message], thread: str | None) -> None:
    """Refuses now what would fail once some of the messages are stored."""
    if thread is not None:
        _checks.name(thread, "a thread")
    for position, message in enumerate(messages):
        if message.tags or message.metadata:
            try:
                check_labels(message)
            except (InvalidType, InvalidValue) as error:
                raise type(error)(f"messages[{position}]: {error}") from None


class _Voice(NamedTuple):
    """What one speaker's messages have in common. `redacted` counts the secrets in the labels."""

    labels: dict[str, str]
    cells: dict[str, Cell]
    redacted: int


class Drafter:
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
        has_aliases: bool = False,
        ignores_times: bool = False,
    ) -> None:
        self._firewall, self._origin, self._zone = firewall, origin, zone
        self._thread = None if thread is None else _checks.name(thread, "a thread")
        self._has_aliases, self._ignores_times = has_aliases, ignores_times
        self._voices: dict[tuple[str, str], _Voice] = {}
        self._counts: Counter[bytes] = Counter()

    def draft(self, message: Message) -> TurnDraft:
        if not is_spoken(message):
            self._firewall.overhear(message.text or message._output)
            return TurnDraft(refusal=Refusal(UNSPOKEN.get(message.role, "no_text")))
        try:
            return self._spoken(message)
        except Refusal as refusal:
            return TurnDraft(refusal=refusal)

    def _spoken(self, message: Message) -> TurnDraft:
        firewall, speaker = self._firewall, message.speaker or message.role
        voice = self._voices.get((speaker, message.role)) or self._new_voice(speaker, message.role)
        firewall.redacted = voice.redacted
        text = firewall.message(message.text, message.role, speaker)
        turn = TurnDraft(cells={**voice.cells, "text": text_cell(text)}, text=text)
        if message.tags or message.metadata:
            turn.cells |= described(message.tags, message.metadata, firewall)
        if message.time is not None:
            turn.cells["at"], turn.time = _checks.placed(message.time, self._zone)
        labels, when = voice.labels, None if self._ignores_times else turn.time
        if source_id := message.id and firewall.label(message.id):
            turn.cells["source_id"], turn.has_id = text_cell(source_id), True
            if self._has_aliases:
                bare = self._words(labels, None, text)
                turn.alias = message_id(bare, self._count(bare))
            labels, when = labels | {"source_id": source_id}, None
        turn.words = self._words(labels, when, text)
        turn.renumber(1 if source_id else self._count(turn.words))
        if firewall.redacted > voice.redacted:
            whole = fence.without_blocks(message.text)
            formers = dict.fromkeys(one for one in (whole, redact(whole).text) if one != text)
            turn.former_words = tuple(self._words(labels, when, one) for one in formers)
        turn.redacted, turn.said = firewall.redacted, text if message.role == "user" else ""
        return turn

    def _words(self, labels: dict[str, str], when: float | None, text: str) -> bytes:
        return drafts.digest(self._origin, labels, when, text, size=ID_BYTES)

    def _count(self, words: bytes) -> int:
        count = self._counts[words] = self._counts.get(words, 0) + 1
        return count

    def _new_voice(self, speaker: str, role: str) -> _Voice:
        self._firewall.redacted = 0
        given = {"thread": self._thread, "speaker": speaker}
        labels = {name: self._firewall.label(label) for name, label in given.items() if label}
        cells = plain_cells(labels, None) | role_cells(self._firewall.label(role), speaker)
        voice = self._voices[speaker, role] = _Voice(labels, cells, self._firewall.redacted)
        return voice


def drafter_for(table: Table, settings: Settings, secrets: Policy, thread: str | None) -> Drafter:
    """For a whole file's messages, to which nothing carries over. The settings must be fresh."""
    return Drafter(Firewall(secrets), _settings.origin_of(table), settings.zone, thread)


def stored_name(secrets: Policy, thread: str) -> str:
    """A thread's name as its entries have it. If it is refused, it has no entries."""
    try:
        return Firewall(secrets).label(thread)
    except Refusal as refusal:
        return f"[redacted:{refusal.reason}]"


# A message of this many characters is seldom said twice by chance.
_TELLING_LENGTH = 40
# If the bank knows none of this many first messages of a new thread, the rest are not looked up.
_OPENING = 200
_MOST_ATTEMPTS = 3
# A forgotten message of no more words may well be said again, about something else.
_MOST_PLAIN_WORDS = 2
_PROBES = 24


class Ingest:
    """One call's messages. A document always begins its thread, and needs no lining up."""

    def __init__(
        self,
        table: Table,
        settings: Settings,
        secrets: Policy,
        messages: Sequence[Message],
        thread: str | None,
        *,
        is_document: bool = False,
        is_session: bool = False,
    ) -> None:
        self._is_session = is_session
        self._table, self._settings, self._secrets = table, settings, secrets
        self._messages, self._name, self._is_document = messages, thread, is_document

    def drafts(self) -> Iterator[TurnDraft]:
        """One for each message, with the steps that keep the thread's state. It reads at once."""
        for _ in range(_MOST_ATTEMPTS):
            with suppress(Moved):
                return self._drafts(Thread(self._table, self._name, is_watched=True))
        return self._drafts(Thread(self._table, self._name))

    def line_up(self, thread: Thread, spoken: list[TurnDraft]) -> list[Step[Any]]:
        """For turns that were drafted elsewhere. Returns the steps that move the thread's tail."""
        retold = self._renumbered(thread, spoken, look_up(thread, spoken))
        news = [turn for turn in spoken if turn.id not in retold]
        places = [
            Place(turn.words, turn.number) for turn in (news if thread.tail.places else spoken)
        ]
        return [_extending(thread, spoken[0], news[-1].time, places)] if news else []

    def _drafts(self, thread: Thread) -> Iterator[TurnDraft]:
        stored = thread.carryover()
        # An exchange that is open at the thread's end does not bear on its earlier messages.
        firewall = Firewall(self._secrets, carryover=stored.lasting())
        turns, retold = self._placed(thread, firewall)
        if stored != stored.lasting() and not self._is_document:
            turns = list(turns)
            if (news := _start_of_news(turns, retold)) < len(turns):
                firewall = Firewall(self._secrets, carryover=stored.lasting())
                turns, retold = self._placed(thread, firewall, news)
        return self._with_state(thread, turns, retold, firewall)

    def _placed(
        self, thread: Thread, firewall: Firewall, news: int | None = None
    ) -> tuple[Iterable[TurnDraft], set[str]]:
        """The turns, and the ids of those that the bank has had.

        From the message at `news` on, the exchange that was open in the thread goes on.
        """

        def draft(at: int) -> TurnDraft:
            if at == news:
                firewall.carryover = thread.carryover().with_secrets_of(firewall.carryover)
            return drafter.draft(self._messages[at])

        origin = _settings.origin_of(self._table)
        drafter = Drafter(
            firewall, origin, self._settings.zone, self._name, has_aliases=self._is_session
        )
        rest = map(draft, range(len(self._messages)))
        turns = list(islice(rest, _OPENING))
        states = look_up(thread, turns)
        if not thread.tail.places and states.count(NEW) == len(states):
            # The rest is drafted while the server stores these.
            return chain(turns, rest), set()
        turns += (later := list(rest))
        states += look_up(thread, later)
        spoken = [turn for turn in turns if not turn.refusal]
        if self._is_document:
            return turns, {t.id for t, state in zip(spoken, states, strict=True) if state != NEW}
        return turns, self._renumbered(thread, spoken, states)

    def _renumbered(self, thread: Thread, spoken: list[TurnDraft], states: bytes) -> set[str]:
        tail, call = thread.tail, list(_sent(spoken, states, thread.tail.time))
        if not call:
            return set()
        has_no_past = self._name is None or not tail.places
        opens = has_no_past or (tail.is_sent_whole and call[0].place.words == tail.first)
        numbers = align(call, tail.places, opens)
        if not tail.places and numbers[0] is None and call[0].is_known and self._is_last(spoken[0]):
            numbers[0] = 1
        if len(self._messages) == 1 and call[0].weight < CONVINCING and thread.carryover().has_gap:
            numbers = [None]
        highest = dict(sorted(tail.places))
        retold, fresh, follows_news = set(), set(), False
        for at, (turn, state, number) in enumerate(zip(spoken, states, numbers, strict=True)):
            follows_news |= state == NEW
            # A forgotten message that comes with its old neighbours is not being said anew.
            neighbours = states[max(at - 1, 0) : at] + states[at + 1 : at + 2]
            is_alone = follows_news and set(neighbours) <= {NEW}
            is_barred = state == FORGOTTEN and len(turn.text.split()) > _MOST_PLAIN_WORDS
            if number or turn.has_id or (is_barred and not is_alone):
                turn.renumber(number or turn.number)
                if state != NEW:
                    retold.add(turn.id)
            elif turn.words in fresh:
                turn.renumber(highest[turn.words] + 1)
            else:
                if state != NEW or turn.words in highest:
                    turn.renumber(_first_free(thread, turn.words, highest.get(turn.words, 1)))
                fresh.add(turn.words)
            highest[turn.words] = max(turn.number, highest.get(turn.words, 0))
        return retold

    def _is_last(self, turn: TurnDraft) -> bool:
        """For a thread that has no tail: whether no entry of it came after the turn's."""
        unnamed = {"not": {"null": UNNAMED_THREAD}}
        within = unnamed if self._name is None else equals("thread", self._name)
        query = {"scope": {"filter": within}, "order_by": SERIAL, "descending": True, "limit": 1}
        last = engines.find(self._table, "select", query)
        is_gone = not operations.cells_of(self._table, turn.id)
        return is_gone or not last or last[0].key == turn.id

    def _with_state(
        self, thread: Thread, turns: Iterable[TurnDraft], retold: set[str], firewall: Firewall
    ) -> Iterator[TurnDraft]:
        """Each batch moves the tail, so a call that is cut short lines up when it is made again."""
        tail, first, left = thread.tail, None, len(self._messages)
        places: list[Place] = []
        is_replay = True
        for batch in _writing.batches(turns):
            has_news = False
            for turn in batch:
                if turn.refusal:
                    is_replay = is_replay and turn.refusal.is_unspoken
                    continue
                first, is_replay = first or turn, turn.id in retold
                if self._name is None:
                    turn.cells[UNNAMED_THREAD] = text_cell(first.id)
                # A thread without a tail gets all of the call, once any of it is new.
                if not (is_replay and tail.places):
                    places.append(Place(turn.words, turn.number))
                    has_news, time = has_news or not is_replay, turn.time
            steps = []
            if has_news and first and not self._is_document:
                steps.append(_extending(thread, first, time, places))
                places = []
            left -= len(batch)
            if not left:
                # A replay must not move the exchange, but may bring a tool's result that is new.
                carryover = (
                    thread.carryover().with_secrets_of(firewall.carryover)
                    if is_replay
                    else firewall.carryover
                )
                is_prompt = all(
                    message.role in ("system", "developer") for message in self._messages
                )
                carryover.has_gap = (
                    carryover.has_gap if is_prompt or (first and is_replay) else not first
                )
                steps += thread.saving(carryover)
            batch[-1].then = steps
            yield from batch


def _start_of_news(turns: list[TurnDraft], retold: set[str]) -> int:
    """The place after the last turn that is told again before any new one."""
    start = 0
    for place, turn in enumerate(turns, 1):
        if turn.id in retold:
            start = place
        elif not turn.refusal:
            break
    return start


def _extending(
    thread: Thread, first: TurnDraft, time: float | None, places: list[Place]
) -> Step[Any]:
    opening = thread.tail.first or first.words
    is_whole = (first.words, first.number) == (opening, 1)
    return thread.extending(Tail(opening, is_whole, time, places))


def look_up(thread: Thread, turns: Iterable[TurnDraft]) -> bytes:
    """The state of each turn that is not refused. One stored under former words takes those."""
    spoken = [turn for turn in turns if not turn.refusal]
    formers = [(at, words) for at, turn in enumerate(spoken) for words in turn.former_words]
    ids = [turn.id for turn in spoken] + [message_id(w, spoken[at].number) for at, w in formers]
    states = bytearray(thread.states(ids))
    for (at, words), state in zip(formers, states[len(spoken) :], strict=True):
        if state != NEW and states[at] == NEW:
            turn, states[at] = spoken[at], state
            # It must get no other number, or a new id would be a hash of its secret.
            turn.words, turn.has_id = words, True
            turn.renumber(turn.number)
    return bytes(states[: len(spoken)])


def _sent(spoken: list[TurnDraft], states: bytes, time: float | None) -> Iterator[Sent]:
    """A time that a message shares with the one before, such as a date, does not tell it apart."""
    for turn, state in zip(spoken, states, strict=True):
        is_unique = turn.has_id or turn.time not in (None, time)
        weight = CONVINCING if is_unique else 1 + (len(turn.text) >= _TELLING_LENGTH)
        yield Sent(Place(turn.words, turn.number), weight, state != NEW)
        time = turn.time


def _first_free(thread: Thread, words: bytes, taken: int) -> int:
    """The first number after `taken` that no message with these words has."""
    free, numbers = 0, [taken + (1 << power) for power in range(_PROBES)]
    while numbers:
        states = thread.states([message_id(words, number) for number in numbers])
        if (at := states.find(NEW)) >= 0:
            free = numbers[at]
        taken = numbers[-1] if at < 0 else numbers[at - 1] if at else taken
        numbers = list(range(taken + 1, free, max((free - taken) // _PROBES, 1)))
    return free
