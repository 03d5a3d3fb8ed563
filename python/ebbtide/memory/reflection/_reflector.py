"""`Reflector`: asks a language model about a bank, and stores what it can cite."""

from dataclasses import dataclass, field
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import ProviderError, RecordChanged
from ebbtide.llm._calls import checked_client
from ebbtide.memory import _bookkeeping
from ebbtide.memory._amendments import log as amendment_log
from ebbtide.memory._amendments.cells import DECISION, Said
from ebbtide.memory._context import dated, render
from ebbtide.memory._mental_models import prose
from ebbtide.memory._mental_models import reading as mental_models
from ebbtide.memory._record import to_entry
from ebbtide.memory._results import Entry, MentalModel
from ebbtide.memory._sync_memory import Memory, checked_memory
from ebbtide.memory.reflection import _questions
from ebbtide.memory.reflection._questions import shown
from ebbtide.privacy import _fence
from ebbtide.privacy._outbound import outbound_query
from ebbtide.retrieval._budget import estimate_tokens
from ebbtide.store import _engines
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Step, run_together

_REVIEWED = "reviewed"
_NEIGHBOURS, _QUERY_CHARS, _AMENDS_TOKENS = 6, 800, 256
# After this many failures the model is taken to be down.
_MOST_FAILURES = 3
# It quotes neither entry, so that forgetting one leaves none of its words.
_REASON = "a language model read it as a change"
# Those that a cue, a key or a person has decided on, and what no person said.
_UNDECIDED = [
    *({"null": cell} for cell in (DECISION, "#stated", "#undone", "key", "validity#until")),
    {"not": {"in": ("speaker", [b"sassistant", b"stool", b"sgit"])}},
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
        checked_memory(memory)
        self._memory, self._table, self._client = memory, memory._table, checked_client(client)

    @in_parts()
    def refine(self, limit: int = 50) -> Refinement:
        """Looks for amendments without a cue in `limit` new entries, then words the mental models.

        Call it again to go on, or to try what failed.
        """
        done = Refinement()
        self._review(_checks.whole(limit, "limit", minimum=0), done)
        plain = mental_models.verbatim(self._table, mental_models.current_state(self._table))
        for model, now in zip(plain, prose.worded(self._table, plain), strict=True):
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
            reply = _questions.REFLECT.ask(self._client, request, 2 * most, None)
            found = _questions.statements(reply, list(hits))
            lines = [f"{text} ({', '.join(one.id for one in ids)})" for text, ids in found]
            if estimate_tokens(text := _fence.enclose(map(_fence.item, lines))) > most:
                raise ProviderError("the answer is over max_tokens")
        except ProviderError as error:
            plain = render(hits, most, estimate_tokens)
            return Reflection(plain.text, [hit.id for hit in plain.hits], str(error))
        return Reflection(text, list(dict.fromkeys(one.id for _, ids in found for one in ids)))

    def _review(self, limit: int, done: Refinement) -> None:
        """New entries go before those that failed, so one that always fails holds up no other."""
        state = _bookkeeping.read(self._table, _REVIEWED)[0] or {"serial": 0, "failed": []}
        new = self._undecided({"gt": ("#serial", float(state["serial"]))}, limit)
        again = self._undecided({"keys": state["failed"]}, None)
        state["failed"] = [said.id for said in again]
        for said in [*new, *again][:limit]:
            state["failed"] = [id for id in state["failed"] if id != said.id]
            try:
                done.amendments += [said.id] if self._link(said) else []
            except (ProviderError, RecordChanged) as error:
                state["failed"].append(said.id)
                done.errors.append(f"the entry {said.id} is left for later, because {error}")
            state["serial"] = max(state["serial"], said.moment[1])
            args = {"key": _REVIEWED, "set": {"value": _bookkeeping.cell(state)}}
            _bookkeeping.state_table(self._table).call("write.save", args)
            if len(done.errors) == _MOST_FAILURES:
                break

    def _undecided(self, condition: object, limit: int | None) -> list[Said]:
        query = {"scope": {"filter": {"all": [condition, *_UNDECIDED]}}, "limit": limit}
        return list(map(Said, _engines.ask_mirror(self._table, "select", query)))

    def _link(self, said: Said) -> bool:
        """A link hides nothing, so a wrong one costs no rule."""
        if not (earlier := self._earlier(said)):
            return False
        request = {
            "message": shown(self._entry(said.id, said.row)),
            "earlier": list(map(shown, earlier)),
        }
        reply = _questions.AMENDS.ask(self._client, request, _AMENDS_TOKENS, None)
        if not (targets := _questions.cited(reply.get("amends"), earlier)):
            return False
        undecided = Step(
            self._table, "read.expect", {"key": said.id, "exists": True, "field": DECISION}
        )
        link = amendment_log.stating(
            self._table, said.id, [one.id for one in targets], _REASON, False
        )
        run_together(
            [undecided, *self._unchanged([self._entry(said.id, said.row), *targets]), link]
        )
        return True

    def _earlier(self, said: Said) -> list[Entry]:
        """A whole session may have one time, and then the order of arrival tells."""
        at, serial = said.moment
        not_before = {"all": [{"in": ("at", [at])}, {"gte": ("#serial", serial)}]}
        later = _engines.ask_mirror(self._table, "select", {"scope": {"filter": not_before}})
        ids = [found[0] for found in later]
        hits = self._memory.recall(said.text[:_QUERY_CHARS], _NEIGHBOURS, until=at, exclude=ids)
        # A hit may be an excerpt, or an amendment from outside the scope.
        entries = filter(None, (self._memory.get(hit.id) for hit in hits if hit.id not in ids))
        return [one for one in entries if one.speaker != "tool" and one.at.timestamp() <= at + 1e-6]

    def _reword(self, model: MentalModel) -> None:
        rows = self._table.call("read.get", {"keys": model.sources})
        if not all(rows):
            raise RecordChanged("one of its entries has gone")
        sources = list(map(self._entry, model.sources, rows))
        request = {"digest": outbound_query(model.text), "entries": list(map(shown, sources))}
        # The JSON and the ids take room too.
        reply = _questions.REWORD.ask(self._client, request, 3 * model.max_tokens, None)
        found = _questions.statements(reply, sources)
        if {one.id for _, ids in found for one in ids} != set(model.sources):
            raise ProviderError("the reply leaves an entry out")
        text = "\n".join(
            dated(max(ids, key=lambda one: one.at), words, False) for words, ids in found
        )
        if estimate_tokens(text) > model.max_tokens:
            raise ProviderError("the reply is over the model's cap")
        run_together([*self._unchanged(sources), prose.saving(self._table, model, text)])

    def _entry(self, id: str, row: bytes) -> Entry:
        return to_entry(id, row, self._memory._settings.zone)

    def _unchanged(self, entries: list[Entry]) -> list[Step]:
        """Refuses if an entry was forgotten or edited while the model was reading it."""
        same = ({"key": one.id, "cell": b"s" + one.text.encode()} for one in entries)
        return [
            Step(self._table, "read.expect", {**args, "exists": True, "field": "text"})
            for args in same
        ]
