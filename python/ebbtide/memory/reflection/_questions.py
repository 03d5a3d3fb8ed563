"""What a language model is asked about a bank. A reply must cite what it was given."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ebbtide.exceptions import ProviderError
from ebbtide.llm._calls import TEXT, Question, is_private, list_of, object_of
from ebbtide.memory._results import Entry
from ebbtide.privacy._outbound import outbound_query

_LONGEST_TEXT = 2000
_STATEMENTS = object_of(statements=list_of(object_of(text=TEXT, sources=list_of(TEXT))))
_CITING = (
    "Each statement is one or two sentences, and sources lists the ids of the entries that it "
    "rests on. Say nothing that they do not say. Where entries disagree, the later one holds."
)

AMENDS = Question(
    "message was said after each of the entries in earlier. List in amends the ids of those whose "
    "rule or fact it changes or withdraws, wholly or in part, even if it does not say so. Leave "
    "out those that it repeats, adds to, asks about or only shares a topic with. If in doubt, "
    "list none.",
    object_of(amends=list_of(TEXT)),
)
REWORD = Question(
    "digest holds a software project's standing notes on one topic, taken from entries. Write them "
    "again as statements, in fewer words. Merge the parts of one rule, and a rule with its "
    "amendments, into the rule as it now stands. Keep any reason that an entry gives for it. Cite "
    f"every entry at least once. {_CITING}",
    _STATEMENTS,
)
REFLECT = Question(
    "Answer question from entries, which are an agent's memories. Give the reasons that they hold. "
    f"If they do not answer it, give no statements. {_CITING}",
    _STATEMENTS,
)


class Statement(NamedTuple):
    text: str
    sources: list[Entry]


def shown(entry: Entry) -> dict[str, Any]:
    """An entry may have been stored while the firewall was off, so it is screened again."""
    text, speaker = outbound_query(entry.text)[:_LONGEST_TEXT], outbound_query(entry.speaker or "")
    said = {"id": entry.id, "at": entry.at.isoformat(timespec="seconds"), "speaker": speaker}
    return {**said, "text": text, "amended_by": entry.amended_by}


def cited(ids: object, given: Iterable[Entry]) -> list[Entry]:
    known = {entry.id: entry for entry in given}
    if not (isinstance(ids, list) and all(isinstance(id, str) and id in known for id in ids)):
        raise ProviderError("the reply cites an entry that it was not given")
    return [known[id] for id in dict.fromkeys(ids)]


def statements(reply: Mapping[str, Any], given: list[Entry]) -> list[Statement]:
    items = reply.get("statements")
    if not (isinstance(items, list) and items and all(isinstance(one, dict) for one in items)):
        raise ProviderError("the reply holds no statements")
    made = []
    for item in items:
        text, sources = item.get("text"), cited(item.get("sources"), given)
        if not (isinstance(text, str) and text.strip() and sources):
            raise ProviderError("a statement of the reply is blank, or cites nothing")
        if is_private(text):
            raise ProviderError("the reply holds a secret")
        made.append(Statement(" ".join(text.split()), sources))
    return made
