"""Labelled sets: what goes into each bank, the questions put to it, and their files."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import click

from ebbtide import _checks, _core, _files
from ebbtide.conversation.json_values import parse_values
from ebbtide.conversation.messages import Message
from ebbtide.conversation.records import (
    fields_of,
    first_given,
    located,
    message_in,
    read_records,
)
from ebbtide.conversation.source import read_text
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue
from ebbtide.lab._scratch import DAY

# The time of a set that gives none, so that its runs agree too.
NO_TIME = 1_700_000_000.0


@dataclass(frozen=True, slots=True)
class Question:
    """`evidence` has the ids of the turns and facts that answer it, and `stale` of outdated ones.

    One without evidence is off topic: memory has nothing for it.
    """

    id: str
    text: str
    category: str
    evidence: frozenset[str]
    stale: frozenset[str] = frozenset()
    asked_at: float | None = None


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
    # Under "current" and "stale", parts of texts that the profile should and should not show.
    profile: dict[str, list[str]] = field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        return [*(turn for turns in self.threads.values() for turn in turns), *self.facts]

    @property
    def asked_at(self) -> float:
        """One day after its last turn."""
        times = [message.time for message in self.messages if message.time is not None]
        return max(times, default=NO_TIME) + DAY


# LoCoMo's questions of this category have no answer.
_ADVERSARIAL = 5
OFF_TOPIC = "off_topic"


class LabelledSet(NamedTuple):
    """`notes` counts what was odd about its questions, by kind."""

    cases: list[Case]
    notes: Counter[str]


def read_set(path: str) -> LabelledSet:
    """`UnreadableFile` names the file, the place and the cause."""
    with _files.reading(path):
        values, broken = parse_values(read_text(path))
        if broken:
            raise InvalidValue(broken[0])
        items = [item for _, v in values for item in (v if isinstance(v, list) else [v])]
        cases: dict[str, Case] = {}
        notes = Counter[str]()
        for position, item in enumerate(items, 1):
            with located(f"conversation {position}"):
                case = _case(fields_of(item), position, notes)
                if cases.setdefault(case.id, case) is not case:
                    raise InvalidValue(f"an earlier one has the id {case.id!r} too")
        if not (asked := [case for case in cases.values() if case.questions]):
            raise InvalidValue("it has no 'questions' with the ids of their 'evidence'")
        return LabelledSet(asked, notes)


def read_cases(path: str) -> list[Case]:
    """The same, with its notes told on standard error."""
    cases, notes = read_set(path)
    for note, count in notes.items():
        click.echo(f"ebbtide: {note}: {count:,}", err=True)
    return cases


def _listed(fields: dict[str, Any], *keys: str) -> list[Any]:
    items = first_given(fields, *keys) or []
    if not isinstance(items, list):
        raise InvalidValue(f"'{keys[0]}' must be a list")
    return items


def _profile(fields: dict[str, Any]) -> dict[str, list[str]]:
    given = fields_of(first_given(fields, "profile") or {})
    parts = {kind: _listed(given, kind) for kind in ("current", "stale")}
    if not all(isinstance(part, str) for some in parts.values() for part in some):
        raise InvalidValue("a profile's 'current' and 'stale' must be lists of texts")
    return parts


def _case(fields: dict[str, Any], position: int, notes: Counter[str]) -> Case:
    name, language = first_given(fields, "id", "sampleid"), first_given(fields, "language")
    if language not in (None, *_core.LANGUAGES):
        raise InvalidValue(f"language is one of {', '.join(_core.LANGUAGES)}, not {language!r}")
    has_turns = first_given(fields, "turns", "messages", "conversation")
    threads = {c.thread: c.messages for c in read_records([(1, fields)], None)} if has_turns else {}
    facts = [_fact(fact, number) for number, fact in enumerate(_listed(fields, "facts"), 1)]
    id, group = str(position if name is None else name), first_given(fields, "group")
    case = Case(
        id, id if group is None else str(group), language, threads, facts, [], _profile(fields)
    )
    if not case.messages:
        raise InvalidValue("it has no 'turns' and no 'facts'")
    known = Counter(message.id for message in case.messages if message.id)
    for number, item in enumerate(_listed(fields, "questions", "qa"), 1):
        with located(f"question {number}"):
            asked = fields_of(item)
            if "qa" in fields and asked.get("category") == _ADVERSARIAL:
                notes["adversarial questions left out"] += 1
            elif (question := _question(asked, f"{case.id}/{number}", known)).category == OFF_TOPIC:
                case.questions.append(replace(question, evidence=frozenset(), stale=frozenset()))
            elif not question.evidence:
                notes["questions without evidence left out"] += 1
            else:
                case.questions.append(question)
                if strays := len(question.evidence - known.keys()):
                    notes["evidence ids that name no turn, counted as missed"] += strays
    return case


def _fact(item: object, number: int) -> Message:
    with located(f"fact {number}"):
        if not (fact := message_in(fields_of(item), None)).text:
            raise InvalidValue("it has no 'text'")
        return fact


def _question(fields: dict[str, Any], id: str, known: Counter[str]) -> Question:
    text, category = first_given(fields, "question", "query"), first_given(fields, "category")
    if not isinstance(text, str) or not _checks.query(text).strip():
        raise InvalidValue("it has no text under 'question'")
    evidence, stale = (_ids(fields, key, known) for key in ("evidence", "stale"))
    asked_at = read_time(first_given(fields, "askedat"))
    return Question(id, text, "" if category is None else str(category), evidence, stale, asked_at)


def _ids(fields: dict[str, Any], key: str, known: Counter[str]) -> frozenset[str]:
    given = first_given(fields, key)
    ids: set[str] = set()
    for one in given if isinstance(given, list) else [] if given is None else [given]:
        if not isinstance(one, str | int | float):
            raise InvalidValue(f"'{key}' must be a list of ids")
        label = str(first_given({"id": one}, "id") or one).strip()
        # One string may hold several ids.
        ids.update([label] if label in known else re.findall(r"[^\s;,]+", label))
    if twice := [label for label in sorted(ids) if known[label] > 1]:
        raise InvalidValue(f"its {key} {twice[0]!r} is the id of several turns")
    return frozenset(ids)
