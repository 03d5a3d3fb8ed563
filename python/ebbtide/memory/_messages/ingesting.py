"""Gives each message of a call its place in the thread: the one that it has, or the next."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from ebbtide.conversation._messages import Message
from ebbtide.memory import _writing
from ebbtide.memory._drafts import string_cell
from ebbtide.memory._messages.alignment import CONVINCING, Mark, Sent, align
from ebbtide.memory._messages.threads import FORGOTTEN, NEW, Moved, Tail, Thread
from ebbtide.memory._messages.turns import Conversation, Turn, message_id
from ebbtide.memory._record import UNNAMED_THREAD
from ebbtide.memory._scope import equals
from ebbtide.memory._settings import Settings
from ebbtide.privacy._firewall import Firewall, Policy
from ebbtide.store import _bank_settings, _engines
from ebbtide.store._table import Step, Table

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
        bank: Table,
        settings: Settings,
        secrets: Policy,
        messages: Sequence[Message],
        thread: str | None,
        *,
        is_document: bool = False,
    ) -> None:
        self._bank, self._settings, self._secrets = bank, settings, secrets
        self._messages, self._name, self._is_document = messages, thread, is_document

    def drafts(self) -> Iterator[Turn]:
        """One for each message, with the steps that keep the thread's state. It reads at once."""
        for _ in range(_MOST_ATTEMPTS):
            with suppress(Moved):
                return self._drafts(Thread(self._bank, self._name, is_watched=True))
        return self._drafts(Thread(self._bank, self._name))

    def line_up(self, thread: Thread, spoken: list[Turn]) -> list[Step]:
        """For turns that were drafted elsewhere. Returns the steps that move the thread's tail."""
        retold = self._renumbered(thread, spoken, look_up(thread, spoken))
        news = [turn for turn in spoken if turn.id not in retold]
        marks = [Mark(turn.words, turn.number) for turn in (news if thread.tail.marks else spoken)]
        return [_extending(thread, spoken[0], news[-1].time, marks)] if news else []

    def _drafts(self, thread: Thread) -> Iterator[Turn]:
        stored = thread.trail()
        # An exchange that is open at the thread's end does not bear on its earlier messages.
        firewall = Firewall(self._secrets, trail=stored.lasting())
        turns, retold = self._placed(thread, firewall)
        if stored != stored.lasting() and not self._is_document:
            turns = list(turns)
            if (news := _start_of_news(turns, retold)) < len(turns):
                firewall = Firewall(self._secrets, trail=stored.lasting())
                turns, retold = self._placed(thread, firewall, news)
        return self._with_state(thread, turns, retold, firewall)

    def _placed(
        self, thread: Thread, firewall: Firewall, news: int | None = None
    ) -> tuple[Iterable[Turn], set[str]]:
        """The turns, and the ids of those that the bank has had.

        From the message at `news` on, the exchange that was open in the thread goes on.
        """

        def draft(at: int) -> Turn:
            if at == news:
                firewall.trail = thread.trail().with_secrets_of(firewall.trail)
            return conversation.draft(self._messages[at])

        origin = _bank_settings.origin_of(self._bank)
        conversation = Conversation(firewall, origin, self._settings.zone, self._name)
        rest = map(draft, range(len(self._messages)))
        turns = list(islice(rest, _OPENING))
        states = look_up(thread, turns)
        if not thread.tail.marks and states.count(NEW) == len(states):
            # The rest is drafted while the server stores these.
            return chain(turns, rest), set()
        turns += (later := list(rest))
        states += look_up(thread, later)
        spoken = [turn for turn in turns if not turn.refusal]
        if self._is_document:
            return turns, {t.id for t, state in zip(spoken, states, strict=True) if state != NEW}
        return turns, self._renumbered(thread, spoken, states)

    def _renumbered(self, thread: Thread, spoken: list[Turn], states: bytes) -> set[str]:
        tail, call = thread.tail, list(_sent(spoken, states, thread.tail.time))
        if not call:
            return set()
        has_no_past = self._name is None or not tail.marks
        opens = has_no_past or (tail.is_sent_whole and call[0].mark.words == tail.first)
        numbers = align(call, tail.marks, opens)
        if not tail.marks and numbers[0] is None and call[0].is_known and self._is_last(spoken[0]):
            numbers[0] = 1
        if len(self._messages) == 1 and call[0].weight < CONVINCING and thread.trail().has_gap:
            numbers = [None]
        highest = dict(sorted(tail.marks))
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

    def _is_last(self, turn: Turn) -> bool:
        """For a thread that has no tail: whether no entry of it came after the turn's."""
        unnamed = {"not": {"null": UNNAMED_THREAD}}
        within = unnamed if self._name is None else equals("thread", self._name)
        query = {"scope": {"filter": within}, "order_by": "#serial", "descending": True, "limit": 1}
        last = _engines.ask_mirror(self._bank, "select", query)
        is_gone = not self._bank.call("read.get", {"keys": [turn.id]})[0]
        return is_gone or not last or last[0][0] == turn.id

    def _with_state(
        self, thread: Thread, turns: Iterable[Turn], retold: set[str], firewall: Firewall
    ) -> Iterator[Turn]:
        """Each batch moves the tail, so a call that is cut short lines up when it is made again."""
        tail, first, left = thread.tail, None, len(self._messages)
        marks: list[Mark] = []
        is_replay = True
        for batch in _writing.batches(turns):
            has_news = False
            for turn in batch:
                if turn.refusal:
                    is_replay = is_replay and turn.refusal.is_unspoken
                    continue
                first, is_replay = first or turn, turn.id in retold
                if self._name is None:
                    turn.cells[UNNAMED_THREAD] = string_cell(first.id)
                # A thread without a tail gets all of the call, once any of it is new.
                if not (is_replay and tail.marks):
                    marks.append(Mark(turn.words, turn.number))
                    has_news, time = has_news or not is_replay, turn.time
            steps = []
            if has_news and first and not self._is_document:
                steps.append(_extending(thread, first, time, marks))
                marks = []
            left -= len(batch)
            if not left:
                # A replay must not move the exchange, but may bring a tool's result that is new.
                trail = (
                    thread.trail().with_secrets_of(firewall.trail) if is_replay else firewall.trail
                )
                is_prompt = all(
                    message.role in ("system", "developer") for message in self._messages
                )
                trail.has_gap = trail.has_gap if is_prompt or (first and is_replay) else not first
                steps += thread.saving(trail)
            batch[-1].then = steps
            yield from batch


def _start_of_news(turns: list[Turn], retold: set[str]) -> int:
    """The place after the last turn that is told again before any new one."""
    start = 0
    for place, turn in enumerate(turns, 1):
        if turn.id in retold:
            start = place
        elif not turn.refusal:
            break
    return start


def _extending(thread: Thread, first: Turn, time: float | None, marks: list[Mark]) -> Step:
    opening = thread.tail.first or first.words
    is_whole = (first.words, first.number) == (opening, 1)
    return thread.extending(Tail(opening, is_whole, time, marks))


def look_up(thread: Thread, turns: Iterable[Turn]) -> bytes:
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


def _sent(spoken: list[Turn], states: bytes, time: float | None) -> Iterator[Sent]:
    """A time that a message shares with the one before, such as a date, does not tell it apart."""
    for turn, state in zip(spoken, states, strict=True):
        is_unique = turn.has_id or turn.time not in (None, time)
        weight = CONVINCING if is_unique else 1 + (len(turn.text) >= _TELLING_LENGTH)
        yield Sent(Mark(turn.words, turn.number), weight, state != NEW)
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
