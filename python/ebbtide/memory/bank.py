"""A bank as the rest of ebbtide uses it: to draft, to write with other steps, and to recall.

`Memory` is this for users. Claims, compaction and the integrations get it from `bank_of`.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

from ebbtide import _checks
from ebbtide.conversation.changes import ENGLISH, Cues, read_change
from ebbtide.conversation.messages import Message
from ebbtide.exceptions import (
    InvalidType,
    InvalidValue,
    NotFound,
    RecordDeleted,
    ValidityMemberAbsentError,
)
from ebbtide.memory import _amendments, _recalling, _writing, bookkeeping
from ebbtide.memory._messages import Ingest, check
from ebbtide.memory._settings import Settings
from ebbtide.memory.context import Offer
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import Amendment, Entry, Hit, Progress, Receipt, with_amended
from ebbtide.memory.schema import RANK_COLUMNS, SCHEMA, to_entry, to_hit
from ebbtide.memory.scope import (
    Id,
    Scope,
    checked_id,
    engine_scope,
    span_of,
    with_times_placed,
    within,
)
from ebbtide.memory.threads import Thread
from ebbtide.privacy.firewall import Policy
from ebbtide.retrieval.embedders import EmbeddingProvider
from ebbtide.retrieval.recall import Grounds, Match, Surroundings, Telling
from ebbtide.retrieval.reranker import Reranker, Reranking
from ebbtide.retrieval.vectors import PageProgress
from ebbtide.retrieval.weights import Fusion, Tuning, WeightSource
from ebbtide.store import engines, operations
from ebbtide.store.cells import CHANGE, text_cell
from ebbtide.store.mirror import Condition, Standing
from ebbtide.store.store import Store, checked_store, default_store, registry_of, table_of
from ebbtide.store.table import Schema, Step, Table, run_together
from ebbtide.store.tombstones import buried_in

# Who keeps more about a bank than its entries, and so must hear of a deletion. They are given by
# name, since they are built on this package, and a process that deletes may never have used them.
#
# Each is called with the bank and ids before those are forgotten, if that model has a table
# beside the bank's. It returns the ids that it has forgotten itself.
ON_FORGET = {Schema("JournalEntry"): "ebbtide.claims.erasure:forget_claims"}
# Each is called with the bank before that is erased.
ON_ERASE = ["ebbtide.integrations.hooks.notes:erase_notes"]

_STEPS_PER_SCRIPT = 200


class MemoryOptions(TypedDict, total=False):
    """The keyword arguments of `Memory`, for the classes that pass them on."""

    store: Store | None
    embedder: EmbeddingProvider | str | None
    reranker: Reranker | str | None
    max_records: int | None
    secrets: Literal["redact", "drop"]
    keep: Iterable[str | re.Pattern[str]]
    timezone: str | None
    language: str | None
    weights: WeightSource | None
    fusion: Fusion | None
    rrf_k: float | None
    cues: Cues | None


def entries_table(store: Store, name: str) -> Table:
    return table_of(store, SCHEMA, (name,))


class Bank:
    """Takes the arguments of `Memory`. `table` holds the entries."""

    def __init__(self, name: str, **options: Unpack[MemoryOptions]) -> None:
        self.secrets = Policy.checked(options.get("secrets", "redact"), options.get("keep", ()))
        if not isinstance(cues := options.get("cues", ENGLISH), Cues | None):
            raise InvalidType(f"cues must be Cues or None, not {type(cues).__name__}")
        self.name, self.cues = _checks.name(name, "a bank name"), cues
        # Whether the statement model says what amends what.
        self.guesses = cues is not None
        self.store = (
            default_store() if (store := options.get("store")) is None else checked_store(store)
        )
        cap = options.get("max_records")
        self.cap = None if cap is None else _checks.whole(cap, "max_records", 1)
        self.table = entries_table(self.store, self.name)
        tuning = Tuning(options.get("weights"), options.get("fusion"), options.get("rrf_k"))
        self.settings = Settings(
            self.table,
            options.get("timezone"),
            options.get("language"),
            options.get("embedder"),
            tuning,
        )
        self._reranking = (
            None if (reranker := options.get("reranker")) is None else Reranking(reranker)
        )

    # Drafting

    def draft_messages(
        self,
        messages: list[Message],
        thread: str | None,
        *,
        is_document: bool = False,
        is_session: bool = False,
    ) -> Iterator[Draft]:
        """One draft for each, in its place in the thread. Bad input raises before any is drawn.

        A document always begins its thread. A hook may have stored some of a session without ids.
        """
        check(messages, thread)
        if not messages:
            return iter(())
        if thread is not None and not is_session and any(message.id for message in messages):
            is_session = bookkeeping.is_session(self.table, thread)
        given = (self.table, self.settings, self.secrets, messages, thread)
        return Ingest(*given, is_document=is_document, is_session=is_session).drafts()

    def thread(self, name: str | None) -> Thread:
        """What the server keeps of a thread now."""
        return Thread(self.table, name)

    def change_in(self, text: str) -> bytes | None:
        """The explicit change that a text states. It is stored, since each writer has its cues."""
        change = read_change(text, self.cues) if self.cues else None
        return text_cell(change.joined()) if change else None

    def _with_change(self, draft: Draft) -> Draft:
        if draft.said and (change := self.change_in(draft.said)):
            draft.cells[CHANGE] = change
        return draft

    # Writing

    def write(self, drafts: Iterable[Draft], progress: Progress | None = None) -> Receipt:
        """Stores drafts with their own steps, and embeds them."""
        settings = self.settings
        embeds, drafts = progress and settings.vectors, map(self._with_change, drafts)
        first: Sequence[Step[Any]] = settings.steps
        if settings.given_vectors:
            drafts = list(drafts)
            if not all(draft.refusal for draft in drafts):
                first = [*settings.claiming(opens=True), *first]
        # Where there is an embedder, that is the slow part.
        receipt, seen = _writing.store(
            self.table, drafts, self.cap, None if embeds else progress, first, settings.asking
        )
        if receipt.ids and (vectors := settings.vectors):
            vectors.follow(receipt, seen, progress if embeds else None)
        if progress and embeds:
            progress(len(receipt.dropped))
        return with_amended(receipt, partial(self._amended_by, receipt.ids))

    def change(self, steps: list[Step[Any]], *, adds: str | None = None) -> list[Any]:
        """Runs steps that need their entries to exist. If one does not, nothing changes.

        `adds` is the id of an entry that they add, for which the cap makes room.
        """
        return self._changed(steps + self._room_for(adds))

    def reword(
        self, steps: list[Step[Any]], id: str, *, is_new: bool = False
    ) -> tuple[list[Any], str | None]:
        """A `change` that gives an entry its text. It also says why that has no vector, if so."""
        first, room = self.settings.claiming(opens=False), self._room_for(id if is_new else None)
        results = self._changed([*first, *steps, *room, *self.settings.asking(1)])
        return results[len(first) :], self._embed_new([id], results)

    def _room_for(self, added: str | None) -> list[Step[Any]]:
        return [] if added is None else _writing.eviction(self.table, self.cap, added)

    def _changed(self, steps: list[Step[Any]]) -> list[Any]:
        try:
            return _writing.run_capped(steps)
        except (RecordDeleted, ValidityMemberAbsentError) as error:
            raise self.not_found(error.key) from None

    def rewrite(self, steps: list[Step[Any]], written: list[str]) -> None:
        """Runs any number of steps, in batches. `written` has the ids that they give a new text."""
        settings = self.settings
        first = [*settings.steps, *settings.claiming(opens=True)] if written else []
        last = settings.asking(min(len(written), _STEPS_PER_SCRIPT)) if written else []
        results: list[Any] = []
        for at in range(0, len(steps), _STEPS_PER_SCRIPT):
            results = run_together([*first, *steps[at : at + _STEPS_PER_SCRIPT], *last])
        self._embed_new(written, results)

    def _amended_by(self, ids: list[str]) -> list[str]:
        own = set(ids)
        made = (one for one in self.amendments(ids) if one.id in own and one.kind != "key")
        return list(dict.fromkeys(id for one in made for id in one.amends)) if ids else []

    def _embed_new(self, ids: Sequence[str], results: list[Any]) -> str | None:
        """Gives these entries their vectors, if there is an embedder. Returns why it could not."""
        vectors = self.settings.vectors
        return vectors.embed_new(ids, _writing.unembedded_in(results)) if vectors else None

    def embed_all(self, replace: bool, progress: PageProgress | None = None) -> int:
        self.settings.refresh()
        if (vectors := self.settings.vectors) is None:
            raise InvalidValue("there is no embedder to embed with: give one, such as local")
        count = vectors.embed_all(replace, progress)
        if count and self.settings.steps:
            run_together(self.settings.steps)
        return count

    # Reading

    def recall(self, query: str, n: int, scope: Scope, *, with_repeats: bool = False) -> list[Hit]:
        """Entries with one text give one hit, unless `with_repeats`."""
        return self._recall(query, n, self.placed(scope), with_repeats, "reasons")[0]

    def offer(self, query: str, n: int, scope: Scope) -> list[Offer]:
        """The hits for a context, each with what it needs to be understood there."""
        scope, zone = self.placed(scope), self.settings.zone_on_demand()
        hits, matches = self._recall(query, n, scope, False, "surroundings")
        first, last = span_of(scope, zone) or (-math.inf, math.inf)
        if (as_of := scope.get("as_of")) is not None:
            last = min(last, _checks.epoch(as_of, "as_of", zone))
        around = {match.found.key: match.surroundings for match in matches}
        own, offers = {match.found.key: match.relevance for match in matches}, []
        for hit in hits:
            its = around.get(hit.id) or Surroundings()
            times = [_checks.moment(time, zone()) for time in its.times if first <= time <= last]
            days = sorted(time.date() for time in times if time)
            offer = Offer(hit, its.question, its.title, days, self.settings.language)
            offers.append(offer._replace(own_relevance=own.get(hit.id, 0.0)))
        return offers

    def grounds(self, query: str, n: int) -> tuple[list[Hit], list[Sequence[Grounds]]]:
        """The pipeline's own hits, and what the relevance of each was read from."""
        matches = self._recall(query, n, {}, False, "grounds")[1]
        hits = [to_hit(match, self.settings.zone) for match in matches]
        return hits, [match.grounds or () for match in matches]

    def _recall(
        self, query: str, n: int, scope: Scope, with_repeats: bool, telling: Telling
    ) -> tuple[list[Hit], list[Match]]:
        limit, query = _checks.whole(n, "n", minimum=0), _checks.query(query)
        given = (self.table, self.settings, self._reranking, query, self.scope(scope), limit)
        span = span_of(scope, lambda: self.settings.zone) if scope else None
        return _recalling.recall(
            *given, span=span, with_repeats=with_repeats, telling=telling, guesses=self.guesses
        )

    def placed(self, scope: Scope) -> Scope:
        """With times in words, such as "last week", as epoch seconds by the store's clock."""
        if not scope:
            return scope
        return with_times_placed(
            scope, lambda: self.table.head()[0], self.settings.zone_on_demand()
        )

    def scope(
        self, scope: Scope, *, history: bool = False, required: bool = False
    ) -> dict[str, Any]:
        """A user's scope as the engines take it."""
        zone = self.settings.zone_on_demand() if scope else UTC
        return engine_scope(self.placed(scope), zone, history=history, required=required)

    def select(self, scope: Mapping[str, Any], limit: int | None = None) -> list[Entry]:
        """The entries in an engine's scope, oldest first, with no guess at what amends them."""
        found = engines.find(
            self.table, "select", {"scope": scope, "order_by": "at", "limit": limit}
        )
        zone = self.settings.zone
        return [to_entry(one.key, one.row, zone) for one in found]

    def entries(
        self, *, history: bool = False, limit: int | None = None, **scope: Unpack[Scope]
    ) -> list[Entry]:
        """As `Memory.entries`, for callers that keep their own items here and need no guesses."""
        return self.select(self.scope(scope, history=history), limit)

    def entry(self, id: str, row: bytes) -> Entry:
        return to_entry(id, row, self.settings.zone)

    def stored(self, id: str) -> Entry | None:
        """The entry as the server has it. It needs no mirror, and knows of no swap or guess."""
        (row,) = operations.get(self.table, [id]).run()
        return self.entry(id, row) if row else None

    def labelled(self, query: Mapping[str, Any], as_of: float | None = None) -> list[Entry]:
        """What `Mirror.select` finds, each with what amends it now, or `as_of` a time."""
        with self.table.mirror() as mirror:
            entries = [self.entry(one.key, one.row) for one in mirror.select(dict(query))]
            return _amendments.labelled(mirror, entries, self.guesses, self.scope({"as_of": as_of}))

    def amendments(self, ids: list[str] | None = None) -> list[Amendment]:
        """The log. With `ids`, it may lack what concerns none of them."""
        with self.table.mirror() as mirror:
            return _amendments.log(mirror, self.guesses, self.settings.zone, ids)

    def standing(
        self,
        kind: Standing,
        what: object,
        scope: Scope | None = None,
        among: Condition | None = None,
    ) -> list[Any]:
        narrowed = self.scope(scope or {})
        query = _amendments.question(
            what, self.guesses, within(narrowed, among) if among else narrowed
        )
        with self.table.mirror() as mirror:
            return mirror.side_by_side(lambda pinned: pinned.standing(kind, query))

    def counts(self) -> operations.Counts:
        """With the entries that swaps have ended among the closed ones."""
        counts = operations.count(self.table, columns=RANK_COLUMNS).run()
        if not counts.has_swaps:
            return counts
        with self.table.mirror() as mirror:
            stored, current = (mirror.count({"scope": it}) for it in ({}, self.scope({})))
        return counts._replace(stored=stored, closed=stored - current)

    def exists(self) -> bool:
        """Whether anything is stored under its name, entries or not."""
        return bool(registry_of(self.store).models_in(self.table.partition))

    def not_found(self, id: Id) -> NotFound:
        id = checked_id(id)
        if buried_in(self.table, limit=1, key=id):
            return NotFound(f"the entry {id!r} has been evicted: restore it first")
        return NotFound(f"the bank {self.name!r} has no entry {id!r}")


def bank_of(memory: object) -> Bank:
    """The bank behind a `Memory`."""
    if not isinstance(bank := getattr(memory, "_bank", None), Bank):
        raise InvalidType(f"memory must be a Memory, not {type(memory).__name__}")
    return bank
