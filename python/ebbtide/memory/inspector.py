"""What `ebbtide ui` reads beyond the calls of `Memory`. No read here grows with the bank."""

from datetime import tzinfo
from typing import NamedTuple

from ebbtide import _core
from ebbtide.memory import context, scope as memory_scope
from ebbtide.memory._memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.results import Context, Entry
from ebbtide.memory.schema import RELEVANCE, VALIDITY, EntryRow, Moment, decay, select
from ebbtide.memory.scope import Scope, around, checked_id, equals
from ebbtide.store.mirror import Mirror, among
from ebbtide.store.store import registry_of
from ebbtide.store.tombstones import buried_in

DAY = 86_400.0

_CURVE_POINTS, _LEAST_FORECAST = 96, 30 * DAY
# The turns on each side that recall reads with an entry.
_WINDOW = 2
# The most values of a key on each side of an entry, and the most entries that amendments link.
_CHAIN_SIDE, _CHAIN_LINKED = 10, 20


class Link(NamedTuple):
    """An entry of a chain. `reason` is why it amends others, unless its key says so."""

    entry: Entry
    is_valid: bool
    reason: str | None


class DecayCurve(NamedTuple):
    """Decayed scores by time, from when the entry's clock last started, and the present one."""

    curve: list[tuple[float, float]]
    now: float
    score: float


class Prompted(NamedTuple):
    """The context of a prompt. Where it is empty, the other fields say why."""

    context: Context
    hits: int = 0
    expected: float = 0.0
    least_expected: float = 0.0
    is_small_talk: bool = False
    is_general: bool = False


class Inspector:
    """Reads one bank, and writes nothing."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._bank = memory, bank_of(memory)
        self._table = self._bank.table

    def exists(self) -> bool:
        return registry_of(self._bank.store).has(self._table.schema.name, self._table.partition)

    def zone(self) -> tzinfo:
        return self._bank.settings.zone_on_demand()()

    def missing_embedder(self) -> str | None:
        """The name of what made the bank's vectors, if this `Memory` has no embedder."""
        name = self._table.heard.embedder
        return name.decode() if name and not self._bank.settings.vectors else None

    def prompted(self, query: str, within: Scope) -> Prompted:
        # Each step is a recall of its own, so the reasons are sought only where they are needed.
        if given := self._memory.context(query, **within):
            return Prompted(given)
        if not (offers := self._bank.offer(query, context.FEWEST_HITS, within)):
            return Prompted(given)
        grounds = self._bank.grounds(query, 1)[1]
        odds = dict(grounds[0][0]) if grounds else {}
        return Prompted(
            given,
            len(offers),
            context.expected(offers),
            context.LEAST_EXPECTED,
            odds.get("social", 0) > 0,
            odds.get("personal", 0) < 0,
        )

    def lifetime(self) -> tuple[float, float]:
        """When the first entry became valid, and the present."""
        with self._table.mirror() as mirror:
            first = select(mirror, order_by=VALIDITY, limit=1)
            return float(first[0].cells[VALIDITY]) if first else mirror.now, mirror.now

    def newest(
        self, within: Scope, before: Moment | None, limit: int
    ) -> tuple[list[Entry], Moment | None, int]:
        """A page of the valid entries, where the next one starts, and how many are valid."""
        scope = self._bank.scope(within)
        with self._table.mirror() as mirror:
            found = memory_scope.before(mirror, scope, before, limit + 1)
            count = mirror.count({"scope": scope})
        following = found[limit - 1].moment if len(found) > limit else None
        return self._labelled(found[:limit], scope["as_of"]), following, count

    def evicted(self, start: int, limit: int) -> list[Entry]:
        """A page of `Memory.evicted`."""
        page = buried_in(self._table, limit=start + limit)[start:]
        return [self._bank.entry(one.key, one.row) for one in page]

    def entry(self, id: str) -> Entry:
        if (entry := self._memory.get(id)) is None:
            raise self._bank.not_found(id)
        return entry

    def chain(self, id: str, as_of: float | None) -> tuple[list[Link], bool]:
        """The entry among those that it amends or that amend it, and whether there are more."""
        linked, reasons, is_cut = self._linked(checked_id(id))
        with self._table.mirror() as mirror:
            row = self._row(mirror, id)
            chain = {one.id: one for one in select(mirror, keys=linked)}
            if key := row.key:
                same_key = {"filter": equals("key", key)}
                values = around(mirror, same_key, row, _CHAIN_SIDE)
                chain |= {value.id: value for value in values}
                is_cut |= mirror.count({"scope": same_key}) > len(values) + 1
            gate = self._bank.scope({"as_of": as_of})
            valid = {one.id for one in select(mirror, keys=list(chain), scope=gate)}
        entries = self._labelled(sorted(chain.values(), key=lambda one: one.moment), as_of)
        return [Link(one, one.id in valid, reasons.get(one.id)) for one in entries], is_cut

    def _linked(self, id: str) -> tuple[list[str], dict[str, str], bool]:
        """The ids that amendments join to this one, nearest first, with their reasons."""
        chain, level = [id], [id]
        reasons: dict[str, str] = {}
        while level and len(chain) <= _CHAIN_LINKED:
            made = [one for one in self._bank.amendments(level) if one.amends and one.kind != "key"]
            reasons |= {one.id: one.reason for one in made}
            later = [one.id for one in made if set(level).intersection(one.amends)]
            earlier = [other for one in made if one.id in level for other in one.amends]
            level = [other for other in dict.fromkeys(later + earlier) if other not in chain]
            chain += level
        return chain[:_CHAIN_LINKED], reasons, len(chain) > _CHAIN_LINKED

    def neighbours(self, id: str, as_of: float | None) -> tuple[list[Entry], list[Entry]]:
        """The valid turns of its thread before it and after it, which count towards its match."""
        with self._table.mirror() as mirror:
            row = self._row(mirror, id)
            if row.same_thread is None:
                return [], []
            scope = self._bank.scope({"as_of": as_of}) | {"filter": row.same_thread}
            near = around(mirror, scope, row, _WINDOW)
        return (
            [self._entry(one) for one in near if one.moment < row.moment],
            [self._entry(one) for one in near if one.moment > row.moment],
        )

    def decay(self, id: str) -> DecayCurve:
        """Each point is the engine's own ranking of a copy of the entry, at another time."""
        with self._table.mirror() as mirror:
            row, now = self._row(mirror, id), mirror.now
        numbers = {name: cell for name, cell in row.cells.items() if not isinstance(cell, bytes)}
        rows = [(row.id, _core.pack(numbers))]
        query = {"scope": {}, "indexes": [(1.0, {"decay": decay()})], "keys": [row.id], "limit": 1}
        start = float(row.cells[RELEVANCE])
        span = max(2 * (now - start), _LEAST_FORECAST)
        # The curve is steepest at its start, so the points are densest there.
        times = {now, *(start + span * (n / _CURVE_POINTS) ** 3 for n in range(_CURVE_POINTS + 1))}
        scores = {time: among(rows, query, time, "rank")[0].score for time in sorted(times)}
        return DecayCurve(list(scores.items()), now, scores[now])

    def _entry(self, row: EntryRow) -> Entry:
        return row.entry(self._bank.settings.zone)

    def _labelled(self, rows: list[EntryRow], as_of: float | None) -> list[Entry]:
        return self._bank.labelled({"keys": [row.id for row in rows]}, as_of)

    def _row(self, mirror: Mirror, id: str) -> EntryRow:
        if not (found := select(mirror, keys=[checked_id(id)])):
            raise self._bank.not_found(id)
        return found[0]
