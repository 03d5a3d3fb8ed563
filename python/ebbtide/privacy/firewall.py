"""The one way from a user's text to storage, or to another party's model."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self

from ebbtide import _checks, _core
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.privacy import fence
from ebbtide.privacy.carryover import Carryover
from ebbtide.privacy.scanner import NeverRecordVerdict, Scrubbed, as_answer, asks_for_secret, scrub

OFF_THE_RECORD, PRIVATE = "off_the_record", "private"

_MACHINES = frozenset(("assistant", "tool", "system", "developer"))
# Metadata under such a name is random by design, so the entropy and card checks skip it.
_IDENTIFIER = re.compile(r"(^|[\W_])(id|ids|uuid|sha|sha\d+|hash|digest|commit)$|[a-z]Ids?$")
# A short request with such words is about what its writer will say next.
_LOOKS_AHEAD = re.compile(
    r"\b(next (thing|message|bit|part|one|question)|about to (say|tell|share|send)"
    r"|(tell you|say|ask|ask you|share) something|(go|going|talk|speak) off)\b|:\s*$",
    re.IGNORECASE,
)
_LONGEST_LOOK_AHEAD = 120
_WORD = re.compile(r"\w[\w.,@'-]*\w")
_MOST_PRIVATE_WORDS = 24
# Fewer digits than this are also a year, a port or a price.
_LASTING_DIGITS = 6
# Whether a name makes its value a secret shows in this many characters of each.
_PAIR_WINDOW = 512
_BY_NAME = ("credential_assignment", "payment_card", "government_id")


class Refusal(Exception):
    """Ends the work on one text. It never reaches a caller of the public API."""

    def __init__(self, reason: str, detector: str | None = None) -> None:
        self.reason, self.detector = reason, detector

    @property
    def is_unspoken(self) -> bool:
        """Whether there was nothing that anyone said, as in a system prompt or an image."""
        return self.reason in ("system", "tool", "no_text")


@dataclass(frozen=True, slots=True)
class Policy:
    """Whether a secret costs its whole text, and the patterns of an app that are no secrets."""

    drops: bool = False
    keep: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def checked(cls, secrets: object, keep: Iterable[str | re.Pattern[str]] = ()) -> Self:
        mode = _checks.choice(secrets, "secrets", ("redact", "drop"))
        return cls(mode == "drop", tuple(map(_pattern, _checks.listed(keep, "keep"))))


_DEFAULT = Policy()


class Firewall:
    """Screens one entry, or a conversation's messages in order. `redacted` counts the secrets.

    A secret that it has taken out once is taken out wherever it comes again. Only a person can ask
    not to be recorded, so give another `role` for what a model, a tool or a file says. To go on
    with a conversation in a later call, pass on its `carryover`.
    """

    def __init__(
        self, policy: Policy = _DEFAULT, *, role: str = "user", carryover: Carryover | None = None
    ) -> None:
        self._policy, self._is_on = policy, Defaults.NEVER_RECORD_ENABLED
        self._speaker, self._is_person = role, role not in _MACHINES
        self.carryover = Carryover() if carryover is None else carryover
        self.redacted = 0

    def turn(self, role: str, speaker: str | None = None) -> None:
        """Begins the next message, or refuses it as the reply to one that is off the record.

        A tool's result has the role "tool", whatever the message that carries it says.
        """
        self._speaker, self._is_person = speaker or role, role not in _MACHINES
        if self.carryover.pass_to(self._speaker, self._is_person):
            raise Refusal(OFF_THE_RECORD, "reply")

    def message(self, text: str, role: str, speaker: str | None = None) -> str:
        """`turn` and then `text`. It also knows a bare password that answers a question."""
        carryover = self.carryover
        is_expected, carryover.expects_secret = carryover.expects_secret, False
        is_due, carryover.reply_is_due = carryover.reply_is_due, False
        try:
            self.turn(role, speaker)
            if carryover.was_dropped(text) and (self._is_person or not is_due):
                raise Refusal(OFF_THE_RECORD, "reply")
        except Refusal:
            carryover.note_dropped(text)
            self.overhear(text)
            if self._is_on and (found := self._scrubbed(text, is_key=False)):
                self._heed_request(text, found)
            raise
        if not self._is_on:
            return self.text(text)
        carryover.expects_secret = asks_for_secret(text)
        text = self.text(text)
        carryover.reply_is_due = self._is_person and bool(carryover.dropped)
        if is_expected and self._is_person and (found := as_answer(text)):
            return self._accepted(found)
        return text

    def overhear(self, text: str) -> None:
        """Notes the secrets in a text that is not stored, since a later one may repeat them."""
        found = self._scrubbed(text, is_key=False, requests=False) if text and self._is_on else None
        for reason, value in found.values if found else ():
            # A log may hold hundreds of tokens. Those are known by their shape, and need no room.
            if reason != PRIVATE and not (_may_be_ordinary(value) or scrub(value)):
                self.carryover.follow(value, reason, is_brief=False)

    def text(self, text: str) -> str:
        """The text without its secrets, its private spans and our own recalled blocks."""
        if not (text := fence.without_blocks(text)):
            raise Refusal("recalled_context")
        if (kept := self._cleaned(text, is_key=False)) is not text and not kept.strip():
            raise Refusal(PRIVATE, "private_span")
        return kept

    def label(self, label: str) -> str:
        """A speaker, thread, tag or id. It may be random without being a secret."""
        if not (self._is_on and self._scrubbed(label, is_key=True)):
            return label
        found = self._scrubbed(label, is_key=False)
        return label if found is None else self._accepted(found) or f"[redacted:{found.reason}]"

    def key(self, key: str) -> str:
        """Redacting keys would make different facts supersede each other."""
        if self._is_on and (found := self._scrubbed(key, is_key=True)):
            raise InvalidValue(f"a key must not hold a secret, and this one does: {found.reason}")
        return key

    def metadata(self, value: object, name: str = "", *, is_key: bool = False) -> object:
        """A copy of a value that stands under `name`, with the secrets in it replaced.

        With `is_key`, any string in it may be random without being a secret.
        """
        return self._each(value, name, partial(self._plain, is_key=is_key))

    def in_place(self, value: object, name: str = "") -> object:
        """The same for a value that must keep its shape. A refused string becomes a marker."""
        return self._each(value, name, self._plain_or_marker)

    def _each(self, value: object, name: str, screen: Callable[[object, str], object]) -> object:
        if not self._is_on:
            return value
        if isinstance(value, Mapping):
            return {screen(k, "id"): self._each(item, str(k), screen) for k, item in value.items()}
        for kind in (list, tuple, set, frozenset):
            if isinstance(value, kind):
                return kind(self._each(item, name, screen) for item in value)
        return screen(value, name)

    def _plain_or_marker(self, value: object, name: str) -> object:
        try:
            return self._plain(value, name, is_key=False)
        except Refusal as refusal:
            return f"[redacted:{refusal.reason}]"

    def _plain(self, value: object, name: str, is_key: bool) -> object:
        if isinstance(value, str):
            if any(pattern.fullmatch(value) for pattern in self._policy.keep):
                return value
            value = self._cleaned(value, is_key or bool(_IDENTIFIER.search(name)))
        shown = value.decode(errors="replace") if isinstance(value, bytes) else value
        found = self._named_secret(name, shown)
        if found is None and isinstance(value, bytes):
            found = self._scrubbed(str(shown), is_key=True)
        if found is None:
            return value
        marker = f"[redacted:{found.reason}]"
        return self._accepted(replace(found, text=marker, counts={found.reason: 1}))

    def verdict(self, value: object, *, is_key: bool = False) -> NeverRecordVerdict | None:
        """Why a value may not pass, for a writer that takes it whole or not at all."""
        found = next(filter(None, self._findings(value, "", is_key)), None) if self._is_on else None
        return NeverRecordVerdict(True, found.reason, found.detector) if found else None

    def _findings(self, value: object, name: str, is_key: bool) -> Iterator[Scrubbed | None]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from self._findings(key, "", is_key)
                yield from self._findings(item, key if isinstance(key, str) else "", is_key)
        elif isinstance(value, list | tuple | set | frozenset):
            for item in value:
                yield from self._findings(item, name, is_key)
        else:
            yield self._scrubbed(value, is_key) if isinstance(value, str) else None
            yield self._named_secret(name, value)

    def _named_secret(self, name: str, value: object) -> Scrubbed | None:
        """The name alone can make a plain value a secret, as in {"password": "hunter22"}."""
        is_short_number = isinstance(value, int) and value.bit_length() < _PAIR_WINDOW
        if name in ("", "id") or not (isinstance(value, str) or is_short_number):
            return None
        pair = {name[-_PAIR_WINDOW:]: str(value)[:_PAIR_WINDOW].strip()}
        found = self._scrubbed(json.dumps(pair, ensure_ascii=False), is_key=True)
        # What the value is by itself has been judged, and may only look otherwise as JSON.
        return found if found and found.reason in _BY_NAME else None

    def _scrubbed(self, text: str, is_key: bool, requests: bool = True) -> Scrubbed | None:
        patterns = self._policy.keep
        keep = [at.span() for one in patterns for at in one.finditer(text)] if patterns else ()
        return scrub(text, is_key=is_key, requests=requests and self._is_person, keep=keep)

    def _cleaned(self, text: str, is_key: bool) -> str:
        if not self._is_on:
            return text
        if found := self._scrubbed(text, is_key):
            self._heed_request(text, found)
            text = self._accepted(found)
        return self._without_echoes(text) if self.carryover.secrets else text

    def _heed_request(self, text: str, found: Scrubbed) -> None:
        if OFF_THE_RECORD in found.counts:
            looks_ahead = len(text) <= _LONGEST_LOOK_AHEAD and _LOOKS_AHEAD.search(text)
            self.carryover.off_record = 2 if looks_ahead else 1
            self.carryover.open_exchange(self._speaker)

    def _accepted(self, found: Scrubbed) -> str:
        self._follow(found)
        if OFF_THE_RECORD in found.counts:
            raise Refusal(OFF_THE_RECORD, found.detector)
        if self._policy.drops and (reasons := [r for r in found.counts if r != PRIVATE]):
            raise Refusal(found.reason if found.reason in reasons else reasons[0], found.detector)
        self.redacted += sum(found.counts.values())
        return found.text

    def _follow(self, found: Scrubbed) -> None:
        for reason, value in found.values:
            if reason == PRIVATE:
                if inner := scrub(value, requests=False):
                    self._follow(inner)
                for word in _telling_words(value, found.text):
                    self._follow_briefly(word, reason)
            elif reason == OFF_THE_RECORD or len(value) < 3:
                continue
            elif reason == "url_userinfo" and value in found.text:
                # A development password is often the database's name too.
                continue
            elif not _may_be_ordinary(value):
                self.carryover.follow(value, reason, is_brief=False)
            elif value.casefold() not in found.text.casefold():
                self._follow_briefly(value, reason)

    def _follow_briefly(self, value: str, reason: str) -> None:
        self.carryover.follow(value, reason, is_brief=True)
        self.carryover.open_exchange(self._speaker)

    def _without_echoes(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end, reason in self.carryover.echoes(text):
            if self._policy.drops and reason != PRIVATE:
                raise Refusal(reason, "echo")
            parts += text[done:start], f"[redacted:{reason}]"
            done, self.redacted = end, self.redacted + 1
        return "".join([*parts, text[done:]]) if parts else text


def _may_be_ordinary(value: str) -> bool:
    """Whether a secret is also a word or a small number, as "postgres" and "2024" are."""
    if value.isdigit():
        return len(value) < _LASTING_DIGITS
    return value.isalpha() and value[1:].islower() and len(value) < 12


def _telling_words(private: str, rest: str) -> list[str]:
    """The words by which a reply would give a private span away."""
    public = set(_WORD.findall(rest.casefold())) | {PRIVATE}
    # Names and numbers tell most, however short they are.
    words = sorted(_WORD.findall(private), key=_is_plain)
    long = dict.fromkeys(word.casefold() for word in words if len(word) > 3 or not _is_plain(word))
    telling = (word for word in long if word not in public)
    return list(islice(filter(_core.tokenize, telling), _MOST_PRIVATE_WORDS))


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.islower()


def _pattern(pattern: object) -> re.Pattern[str]:
    if not isinstance(source := getattr(pattern, "pattern", pattern), str):
        raise InvalidType(f"keep takes regular expressions, not {type(source).__name__}")
    try:
        return pattern if isinstance(pattern, re.Pattern) else re.compile(source)
    except re.error as error:
        raise InvalidValue(f"{source!r:.80} in keep is no regular expression: {error}") from None


def outbound_query(text: str) -> str:
    """The query with its secrets replaced. It is empty if the query is off the record."""
    try:
        return text and Firewall().text(text)
    except Refusal:
        return ""
