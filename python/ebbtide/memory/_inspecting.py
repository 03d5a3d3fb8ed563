"""What `ebbtide ui` reads beyond the calls of `Memory`. No read here grows with the bank."""

import json
from datetime import tzinfo
from typing import NamedTuple

from ebbtide import _core
from ebbtide.memory import _ordering
from ebbtide.memory._amendments.cells import AMENDERS, AMENDS, DECISION, Said
from ebbtide.memory._ordering import Moment
from ebbtide.memory._record import META, to_entry
from ebbtide.memory._results import Entry
from ebbtide.memory._scope import Scope, checked_id, equals
from ebbtide.memory._sync_memory import Memory
from ebbtide.recipes import _tombstones
from ebbtide.store._mirror import Mirror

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


class Decay(NamedTuple):
    """Decayed scores by time, from when the entry's clock last started, and the present one."""

    curve: list[tuple[float, float]]
    now: float
    score: float


class Inspector:
    """Reads one bank, and writes nothing."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._table = memory, memory._table

    def exists(self) -> bool:
        return self._table.store._registry.has(self._table.schema.name, self._table.partition)

    def zone(self) -> tzinfo:
        return self._memory._settings.zone_on_demand()()

    def missing_embedder(self) -> str | None:
        """The name of what made the bank's vectors, if this `Memory` has no embedder."""
        name = self._table.heard.embedder
        return name.decode() if name and not self._memory._vectors else None

    def lifetime(self) -> tuple[float, float]:
        """When the first entry became valid, and the present."""
        with self._mirror() as mirror:
            first = _ordering.select(mirror, order_by="validity", limit=1)
            return float(first[0].cells["validity"]) if first else mirror.now, mirror.now

    def newest(
        self, within: Scope, before: Moment | None, limit: int
    ) -> tuple[list[Entry], Moment | None, int]:
        """A page of the valid entries, where the next one starts, and how many are valid."""
        scope = self._memory._scope(within)
        with self._mirror() as mirror:
            found = _ordering.before(mirror, scope, before, limit + 1)
            count = mirror.ask("count", {"scope": scope})
        following = found[limit - 1].moment if len(found) > limit else None
        return [self._entry(said.id, said.row) for said in found[:limit]], following, count

    def evicted(self, start: int, limit: int) -> list[Entry]:
        """A page of `Memory.evicted`."""
        stones = _tombstones.stones_in(self._table, None, start + limit)[start:]
        return [self._entry(stone["key"].decode(), stone["row"]) for stone in stones]

    def entry(self, id: str) -> Entry:
        if (entry := self._memory.get(id)) is None:
            raise self._memory._not_found(id)
        return entry

    def chain(self, id: str, as_of: float | None) -> tuple[list[Link], bool]:
        """The entry among those that it amends or that amend it, and whether there are more."""
        with self._mirror() as mirror:
            said = self._said(mirror, id)
            chain, is_cut = _linked(mirror, said)
            if key := self._entry(said.id, said.row).key:
                same_key = {"filter": equals("key", key)}
                values = _ordering.around(mirror, same_key, said, _CHAIN_SIDE)
                chain |= {value.id: value for value in values}
                is_cut |= mirror.ask("count", {"scope": same_key}) > len(values) + 1
            gate = self._memory._scope({"as_of": as_of})
            valid = {one.id for one in _ordering.select(mirror, keys=list(chain), scope=gate)}
        ordered = sorted(chain.values(), key=lambda one: one.moment)
        return [Link(self._entry(s.id, s.row), s.id in valid, _reason(s)) for s in ordered], is_cut

    def neighbours(self, id: str, as_of: float | None) -> tuple[list[Entry], list[Entry]]:
        """The valid turns of its thread before it and after it, which count towards its match."""
        with self._mirror() as mirror:
            said = self._said(mirror, id)
            if said.same_thread is None:
                return [], []
            scope = self._memory._scope({"as_of": as_of}) | {"filter": said.same_thread}
            near = _ordering.around(mirror, scope, said, _WINDOW)
        return (
            [self._entry(one.id, one.row) for one in near if one.moment < said.moment],
            [self._entry(one.id, one.row) for one in near if one.moment > said.moment],
        )

    def decay(self, id: str) -> Decay:
        """Each point is the engine's own ranking of a copy of the entry, at another time."""
        with self._mirror() as mirror:
            said, now = self._said(mirror, id), mirror.now
        field = META.decay_fields[0]
        numbers = {name: cell for name, cell in said.cells.items() if not isinstance(cell, bytes)}
        copy = _core.Mirror()
        copy.apply(_core.pack(["r", said.id, _core.pack(numbers)]))
        query = {"scope": {}, "indexes": [(1.0, field._index(META))], "keys": [said.id], "limit": 1}
        start = float(said.cells[field.name])
        span = max(2 * (now - start), _LEAST_FORECAST)
        # The curve is steepest at its start, so the points are densest there.
        times = {now, *(start + span * (n / _CURVE_POINTS) ** 3 for n in range(_CURVE_POINTS + 1))}
        scores = {time: copy.rank(query, time)[0][1] for time in sorted(times)}
        return Decay(list(scores.items()), now, scores[now])

    def _entry(self, id: str, row: bytes) -> Entry:
        return to_entry(id, row, self._memory._settings.zone)

    def _mirror(self) -> Mirror:
        return self._table.store._mirrors.of(self._table)

    def _said(self, mirror: Mirror, id: str) -> Said:
        if not (found := _ordering.select(mirror, keys=[checked_id(id)])):
            raise self._memory._not_found(id)
        return found[0]


def _linked(mirror: Mirror, said: Said) -> tuple[dict[str, Said], bool]:
    """The entries that amendments join to this one, nearest first, and whether there are more."""
    chain, level = {said.id: said}, [said]
    while level:
        links = (id for one in level for id in (*one.ids(AMENDERS), *one.ids(AMENDS)))
        ids = [id for id in dict.fromkeys(links) if id not in chain]
        room = _CHAIN_LINKED - len(chain)
        level = _ordering.select(mirror, keys=ids[:room])
        chain |= {one.id: one for one in level}
        if len(ids) > room:
            return chain, True
    return chain, False


def _reason(said: Said) -> str | None:
    return json.loads(said.cells[DECISION])[1] if said.ids(AMENDS) else None
