"""What a language model adds to a bank. No read or write of `Memory` ever waits for one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import ProviderError, RecordChanged
from ebbtide.llm import TEXT, ModelQuestion, checked_client, is_private, list_of, object_of
from ebbtide.memory import _amendments, bookkeeping, mental_models
from ebbtide.memory._memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.context import Offer, quoted, render
from ebbtide.memory.results import Entry, MentalModel
from ebbtide.memory.schema import VALID_UNTIL, EntryRow, Kind, has_role, is_of_kind
from ebbtide.privacy import fence
from ebbtide.privacy.firewall import outbound_query
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.store import engines, operations
from ebbtide.store.cells import AMENDMENT, SERIAL, STATED, UNDONE, text_cell, unscored
from ebbtide.store.table import Step, run_together, several_writes

__all__ = ["Refinement", "Reflection", "Reflector"]

_LONGEST_TEXT = 2000
_STATEMENTS = object_of(statements=list_of(object_of(text=TEXT, sources=list_of(TEXT))))
_CITING = (
    "Each statement is one or two sentences, and sources lists the ids of the entries that it "
    "rests on. Say nothing that they do not say. Where entries disagree, the later one holds."
)

AMENDS = ModelQuestion(
    "message was said after each of the entries in earlier. List in amends the ids of those whose "
    "rule or fact it changes or withdraws, wholly or in part, even if it does not say so. Leave "
    "out those that it repeats, adds to, asks about or only shares a topic with. If in doubt, "
    "list none.",
    object_of(amends=list_of(TEXT)),
)
REWORD = ModelQuestion(
    "digest holds a software project's standing notes on one topic, taken from entries. Write them "
    "again as statements, in fewer words. Merge the parts of one rule, and a rule with its "
    "amendments, into the rule as it now stands. Keep any reason that an entry gives for it. Cite "
    f"every entry at least once. {_CITING}",
    _STATEMENTS,
)
REFLECT = ModelQuestion(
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


_REVIEWED = "reviewed"
_NEIGHBOURS, _CANDIDATES, _QUERY_CHARS, _AMENDS_TOKENS = 6, 4, 800, 256
# After this many failures the model is taken to be down.
_MOST_FAILURES = 3
# It quotes neither entry, so that forgetting one leaves none of its words.
_REASON = "a language model read it as a change"
# Those that a key or a person has decided on, and what no person said.
_UNDECIDED = [
    *({"null": cell} for cell in (AMENDMENT, STATED, UNDONE, "key", VALID_UNTIL)),
    {"not": has_role("assistant")},
    {"not": is_of_kind(Kind.TOOL, Kind.COMMIT)},
]


@dataclass(slots=True)
class Refinement:
    """The ids of entries found to amend others, the models now in prose, and each failure."""

    amendments: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Reflection:
    """An answer for a prompt, and the ids that it rests on.

    If the model failed, `error` says why, and `text` holds the recalled entries themselves.
    """

    text: str
    sources: list[str] = field(hash=False)
    error: str | None = None


class Reflector:
    """A bank with a `client` from `ebbtide.llm`. If that fails, the bank stays as it was."""

    def __init__(self, memory: Memory, client: Any) -> None:
        self._memory, self._bank, self._client = memory, bank_of(memory), checked_client(client)
        self._table = self._bank.table

    @several_writes()
    def refine(self, limit: int = 50) -> Refinement:
        """Looks for amendments in `limit` new entries, then words the mental models.

        Call it again to go on, or to try what failed.
        """
        done = Refinement()
        self._review(_checks.whole(limit, "limit", minimum=0), done)
        plain = mental_models.verbatim(self._bank)
        for model, now in zip(plain, mental_models.worded(self._table, plain), strict=True):
            try:
                if model.text and now is model:
                    self._reword(model)
                    done.models.append(model.name)
            except (ProviderError, RecordChanged) as error:
                done.errors.append(f"the model {model.name} stays verbatim, because {error}")
        return done

    def reflect(self, question: str, *, n: int = 20, max_tokens: int = 800) -> Reflection:
        """Answers from the `n` best entries. Each statement cites its sources."""
        most = _checks.whole(max_tokens, "max_tokens", minimum=1)
        hits = self._memory.recall(question, n)
        if not hits:
            return Reflection("", [])
        try:
            if not (asked := outbound_query(question)):
                raise ProviderError("the question is off the record")
            request = {"question": asked, "entries": list(map(shown, hits))}
            reply = REFLECT.ask(self._client, request, 2 * most, None)
            found = statements(reply, list(hits))
            lines = [f"{text} ({', '.join(one.id for one in ids)})" for text, ids in found]
            if estimate_tokens(text := fence.enclose(map(fence.item, lines))) > most:
                raise ProviderError("the answer is over max_tokens")
        except ProviderError as error:
            plain = render(question, list(map(Offer, hits)), most, estimate_tokens)
            return Reflection(plain.text, [hit.id for hit in plain.hits], str(error))
        return Reflection(text, list(dict.fromkeys(one.id for _, ids in found for one in ids)))

    def _review(self, limit: int, done: Refinement) -> None:
        """New entries go before those that failed, so one that always fails holds up no other."""
        state = bookkeeping.read(self._table, _REVIEWED)[0] or {"serial": 0, "failed": []}
        new = self._undecided({"gt": (SERIAL, float(state["serial"]))}, limit)
        again = self._undecided({"keys": state["failed"]}, None)
        state["failed"] = [row.id for row in again]
        for row in [*new, *again][:limit]:
            state["failed"] = [id for id in state["failed"] if id != row.id]
            try:
                done.amendments += [row.id] if self._link(row) else []
            except (ProviderError, RecordChanged) as error:
                state["failed"].append(row.id)
                done.errors.append(f"the entry {row.id} is left for later, because {error}")
            state["serial"] = max(state["serial"], row.moment[1])
            bookkeeping.save(self._table, _REVIEWED, state, ttl=None).run()
            if len(done.errors) == _MOST_FAILURES:
                break

    def _undecided(self, condition: object, limit: int | None) -> list[EntryRow]:
        query = {"scope": {"filter": {"all": [condition, *_UNDECIDED]}}, "limit": limit}
        return list(map(EntryRow, engines.find(self._table, "select", query)))

    def _link(self, row: EntryRow) -> bool:
        """A link hides nothing, so a wrong one costs no rule."""
        if not (earlier := self._earlier(row)):
            return False
        request = {
            "message": shown(self._entry(row)),
            "earlier": list(map(shown, earlier)),
        }
        reply = AMENDS.ask(self._client, request, _AMENDS_TOKENS, None)
        if not (targets := cited(reply.get("amends"), earlier)):
            return False
        undecided = operations.expect(self._table, row.id, AMENDMENT, None)
        link = _amendments.stating(self._table, row.id, [one.id for one in targets], _REASON, False)
        run_together([undecided, *self._unchanged([self._entry(row), *targets]), link])
        return True

    def _earlier(self, row: EntryRow) -> list[Entry]:
        """A whole session may have one time, and then the order of arrival tells."""
        at, serial = row.moment
        not_before = {"all": [{"in": ("at", [at])}, {"gte": (SERIAL, serial)}]}
        later = engines.find(self._table, "select", {"scope": {"filter": not_before}})
        ids = [found.key for found in later]
        hits = self._memory.recall(row.text[:_QUERY_CHARS], _NEIGHBOURS, until=at, exclude=ids)
        # The statement model finds the old fact where the two share no word.
        near = self._bank.standing("candidates", (row.id, _CANDIDATES))
        # A hit may be an excerpt, or an amendment from outside the scope.
        rows = self._rows(
            list(dict.fromkeys([*near, *(hit.id for hit in hits if hit.id not in ids)]))[
                :_NEIGHBOURS
            ]
        )
        return [
            self._entry(one)
            for one in rows
            if one.kind is not Kind.TOOL and one.moment[0] <= at + 1e-6
        ]

    def _rows(self, ids: list[str]) -> list[EntryRow]:
        """Those that are stored."""
        stored = zip(ids, operations.get(self._table, ids).run(), strict=True)
        return [EntryRow(unscored(id, packed)) for id, packed in stored if packed]

    def _reword(self, model: MentalModel) -> None:
        sources = list(map(self._entry, self._rows(model.sources)))
        if len(sources) < len(model.sources):
            raise RecordChanged("one of its entries has gone")
        request = {"digest": outbound_query(model.text), "entries": list(map(shown, sources))}
        # The JSON and the ids take room too.
        reply = REWORD.ask(self._client, request, 3 * model.max_tokens, None)
        found = statements(reply, sources)
        if {one.id for _, ids in found for one in ids} != set(model.sources):
            raise ProviderError("the reply leaves an entry out")
        text = "\n".join(
            quoted(replace(max(ids, key=lambda one: one.at), amended_by=None), None, None, words)
            for words, ids in found
        )
        if estimate_tokens(text) > model.max_tokens:
            raise ProviderError("the reply is over the model's cap")
        run_together(
            [*self._unchanged(sources), mental_models.save_prose(self._table, model, text)]
        )

    def _entry(self, row: EntryRow) -> Entry:
        return row.entry(self._bank.settings.zone)

    def _unchanged(self, entries: list[Entry]) -> list[Step[Any]]:
        """Refuses if an entry was forgotten or edited while the model was reading it."""
        return [
            operations.expect(self._table, one.id, "text", text_cell(one.text)) for one in entries
        ]
