"""Takes a project's rules out of one bank, each to stand alone, and puts them into another."""

import re
import zlib
from typing import NamedTuple

from ebbtide import _core
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import _amendments, overruling
from ebbtide.memory._memory import Memory
from ebbtide.memory.bank import Bank, bank_of
from ebbtide.memory.inspector import Inspector
from ebbtide.memory.mental_models import PROJECT_DIMENSIONS
from ebbtide.memory.results import Entry
from ebbtide.memory.schema import VALIDITY
from ebbtide.memory.standing import Line
from ebbtide.store import operations
from ebbtide.store.table import several_writes

_ALL_TOKENS = 10_000_000
_USUAL_MODEL = "conventions"
# Gossip in a shared file does more harm than a rule that must be added by hand.
_SURE = 5
# A longer answer says what it is about.
_BARE_WORDS = 6
_POINTS_BACK = re.compile(r"\W*(yes|yeah|yep|no|nope|ok|okay|sure)[,.!:]", re.IGNORECASE)
# The names of an imported entry's metadata. Each holds a checksum.
_FILE, _WORDS = "rules_file", "rule"


class Rule(NamedTuple):
    heading: str
    text: str


class Chosen(NamedTuple):
    """The rules by their lines' ids, and each other line with the reason why it is left out."""

    rules: dict[str, Rule]
    left_out: list[tuple[Line, str]]


class Taken(NamedTuple):
    """`retired` counts the rules that an earlier form of the file had, and this one lacks."""

    added: int
    known: int
    retired: int
    redacted: int


def chosen(memory: Memory) -> Chosen:
    """Oldest first under each heading, so that a new rule adds one line to a committed file."""
    found = Chosen({}, [])
    for heading, lines in overruling.listed(memory, "rules", _ALL_TOKENS).items():
        for line in sorted(lines, key=lambda line: (line.hit.at, _words(line.hit), line.span)):
            rule = Rule(heading, _alone(memory, line))
            if reason := _reason_against(line, rule):
                found.left_out.append((line, reason))
            elif rule not in found.rules.values():
                found.rules[line.id] = rule
    return found


def _words(entry: Entry) -> str:
    """Rules that were stored together have one time."""
    return "" if entry.speaker else entry.text


def _reason_against(line: Line, rule: Rule) -> str | None:
    if line.hit.amended_by:
        return "amended"
    is_of_the_project = line.heading == "Projects" and _core.lean_to_a_project(rule.text) >= _SURE
    if not is_of_the_project and set(line.hit.tags).isdisjoint(PROJECT_DIMENSIONS):
        return "personal"
    return "too long" if len(rule.text) > overruling.LONGEST_LINE else None


def _alone(memory: Memory, line: Line) -> str:
    """An answer gets its question, and a proposal says that it was accepted."""
    if line.hit.role == "assistant":
        return f'Agreed: "{line.text}"'
    is_bare = len(line.text.split()) <= _BARE_WORDS or _POINTS_BACK.match(line.text)
    question = line.question or (is_bare and _question_before(memory, line))
    # As one sentence, so that no bank parts the two again.
    return f"{question.rstrip('?')}: {line.text}" if question else line.text


def _question_before(memory: Memory, line: Line) -> str | None:
    """Only the first line of a message is taken to answer."""
    if line.hit.role != "user" or line.span[0] > 0:
        return None
    before = Inspector(memory).neighbours(line.hit.id, None)[0]
    asked = next((turn for turn in reversed(before) if turn.role in ("user", "assistant")), None)
    if asked is None or asked.role != "assistant" or not asked.text.rstrip().endswith("?"):
        return None
    return " ".join(_core.split_sentences(asked.text)[-1].split())


@several_writes()
def take(memory: Memory, rules: list[Rule], file: str | None) -> Taken:
    """Stores each rule as a fact, which always qualifies. All are checked first.

    What the user has since rejected, amended or replaced stays so. `file` names where the rules
    come from, so that a later form of it can retire those that it has dropped.
    """
    bank, source = bank_of(memory), _checksum(file or "")
    wanted = {_checksum(rule.text): rule for rule in rules}
    drafts = {}
    for words, rule in wanted.items():
        model = rule.heading.lower()
        tags = [model if model in PROJECT_DIMENSIONS else _USUAL_MODEL]
        try:
            drafts[words] = overruling.line_draft(
                bank, rule.text, tags=tags, metadata={_FILE: source, _WORDS: words}
            )
        except InvalidValue as error:
            raise InvalidValue(f"{rule.text[:40]!r}: {error}") from None
    stored = bank.entries(history=True)
    imported = [entry for entry in stored if _WORDS in entry.metadata and _FILE in entry.metadata]
    dropped = [
        entry
        for entry in imported
        if file and entry.metadata[_FILE] == source and entry.valid_until is None
        if entry.metadata[_WORDS] not in wanted and not _is_corrected(entry, imported)
    ]
    held = {one.metadata[_WORDS] for one in imported if one.superseded_by or not one.valid_until}
    held |= {_checksum(one.text) for one in stored if not (one.speaker or one.valid_until)}
    held |= {_checksum(rule.text) for rule in chosen(memory).rules.values()}
    new = [draft for words, draft in drafts.items() if words not in held]
    bank.rewrite([operations.close(bank.table, entry.id, VALIDITY) for entry in dropped], [])
    receipt = bank.write(new)
    siblings = {one.id for one in imported if one.metadata[_WORDS] in wanted}
    siblings -= {one.id for one in imported if _is_corrected(one, imported)}
    _keep_apart(bank, siblings | set(receipt.ids))
    return Taken(receipt.stored, len(wanted) - receipt.stored, len(dropped), receipt.redacted)


def _checksum(text: str) -> int:
    return zlib.crc32(" ".join(text.split()).encode(errors="replace"))


def _is_corrected(entry: Entry, imported: list[Entry]) -> bool:
    """A correction takes over the metadata of the rule, but its words are the user's own."""
    words = entry.metadata[_WORDS]
    return any(one.superseded_by == entry.id and one.metadata[_WORDS] == words for one in imported)


def _keep_apart(bank: Bank, ids: set[str]) -> None:
    """The rules of one file all hold, however much one reads as a change of another."""
    while found := [
        one
        for one in bank.amendments(list(ids))
        if one.id in ids and one.kind != "stated" and not ids.isdisjoint(one.amends)
    ]:
        steps = []
        for one in found:
            if others := [id for id in one.amends if id not in ids]:
                ends = set(others) <= set(one.superseded)
                steps.append(_amendments.stating(bank.table, one.id, others, one.reason, ends))
            else:
                steps += _amendments.undoing(bank.table, one)
        bank.rewrite(steps, [])
