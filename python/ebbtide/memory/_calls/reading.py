"""The calls that read entries."""

from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Any, Unpack

from ebbtide import _checks
from ebbtide.memory import _drafts, _forgetting, _ordering, _recalling
from ebbtide.memory._amendments import log as amendment_log
from ebbtide.memory._bank import Bank
from ebbtide.memory._context import hits_for, render
from ebbtide.memory._ordering import Moment
from ebbtide.memory._record import SCHEMA, to_entry
from ebbtide.memory._results import Amendment, Context, Entry, Hit
from ebbtide.memory._scope import Id, Scope, checked_id, engine_scope, equals, span_of
from ebbtide.retrieval._budget import TokenCounter, checked_counter
from ebbtide.store import _engines


class Reading(Bank):
    def recall(self, query: str, n: int = 10, **scope: Unpack[Scope]) -> list[Hit]:
        """The `n` entries that match best, each with its score and the reasons for it.

        An unrelated query gives none. The other arguments are those of `Scope`.
        """
        return self._recall(query, n, scope)

    def context(
        self,
        query: str,
        *,
        max_tokens: int = 800,
        token_counter: TokenCounter | None = None,
        **scope: Unpack[Scope],
    ) -> Context:
        """The best hits as text for a prompt: dated, marked as data, and within `max_tokens`.

        `token_counter` gives the tokens of a text. By default they are estimated.
        """
        most = _checks.whole(max_tokens, "max_tokens", minimum=0)
        hits = self.recall(query, hits_for(most), **scope)
        return render(hits, most, checked_counter(token_counter))

    def get(self, id: Id) -> Entry | None:
        """The entry with that id, current or not, or None."""
        id = checked_id(id)
        row = self._table.call("read.get", {"keys": [id]})[0]
        return to_entry(id, row, self._settings.zone) if row else None

    def current(self, key: str) -> Entry | None:
        """The entry that now holds the key, or None."""
        found = self._table.call(
            "read.current", {"slot": _drafts.key_slot(_checks.name(key, "a key"))}
        )
        return to_entry(found[0].decode(), found[1], self._settings.zone) if found else None

    def history(self, id: Id) -> list[Entry]:
        """Every entry that has held the same key as this one, or else its swaps, oldest first."""
        if (entry := self.get(id)) is None:
            raise self._not_found(id)
        if entry.key is None:
            return amendment_log.swap_chain(self._table, entry.id, self._settings.zone)
        return self._select({"scope": {"filter": equals("key", entry.key)}})

    def entries(
        self,
        *,
        include_history: bool = False,
        limit: int | None = None,
        after: Id | None = None,
        **scope: Unpack[Scope],
    ) -> list[Entry]:
        """The current entries, oldest first. For the next page, give the last id as `after`."""
        most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
        narrowed = self._scope(scope, history=include_history)
        if after is not None:
            narrowed = _ordering.following(narrowed, self._place(after))
        return self._select({"scope": narrowed, "limit": most})

    def __iter__(self) -> Iterator[Entry]:
        """The current entries, oldest first."""
        return iter(self.entries())

    def __len__(self) -> int:
        """How many entries are current."""
        counts = self._counts()
        return counts["stored"] - counts["closed"]

    def __bool__(self) -> bool:
        """An empty bank is still a bank, so `if memory:` asks no server."""
        return True

    def amendments(self) -> list[Amendment]:
        """The log of which entry amends which, and why, oldest first."""
        return amendment_log.read(self._table, lambda: self._settings.zone)

    def evicted(self) -> list[Entry]:
        """What `max_records` or `evict` took out, and `restore` can bring back, newest first."""
        rows, zone = _forgetting.evicted_rows(self._table), self._settings.zone
        return [to_entry(id.decode(), row, zone) for id, row in rows]

    def stats(self) -> dict[str, Any]:
        """Counts of the current, past and evicted entries, and of dropped texts by reason.

        With an embedder, `unembedded` counts the entries that lack vectors, past ones included.
        """
        counts = self._counts()
        return {
            "entries": counts["stored"] - counts["closed"],
            "history": counts["closed"],
            "evicted": counts["tombstones"],
            "dropped": dict(self._table.call("read.drops", {"limit": 0})["counts"]),
            **({"unembedded": vectors.unembedded(counts)} if (vectors := self._vectors) else {}),
        }

    def _recall(self, query: str, n: int, scope: Scope, with_repeats: bool = False) -> list[Hit]:
        limit, query = _checks.whole(n, "n", minimum=0), _checks.query(query)
        given = (self._table, self._settings, self._reranking, query, self._scope(scope), limit)
        span = span_of(scope, lambda: self._settings.zone) if scope else None
        return _recalling.recall(*given, span=span, with_repeats=with_repeats)

    def _scope(self, scope: Scope, **options: bool) -> dict[str, Any]:
        return engine_scope(scope, self._settings.zone_on_demand() if scope else UTC, **options)

    def _place(self, entry: Id) -> Moment:
        """Of an entry that has expired, only the caller's copy still tells."""
        if place := self._table.call("read.place", {"key": checked_id(entry)}):
            return float(place[0]), float(place[1])
        if isinstance(entry, Entry):
            return entry.at.timestamp(), 0.0
        raise self._not_found(entry)

    def _select(self, query: Mapping[str, object]) -> list[Entry]:
        found = _engines.ask_mirror(self._table, "select", {**query, "order_by": "at"})
        zone = self._settings.zone
        return [to_entry(id, row, zone) for id, _, _, row in found]

    def _counts(self) -> dict[str, int]:
        counts: dict[str, int] = self._table.call("read.count", {"columns": SCHEMA.ranks[0]})
        return counts
