"""Reads the records of a selection, across its tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ebbtide import _core
from ebbtide.models.meta import ModelMeta
from ebbtide.models.selection import Selection
from ebbtide.store import cells, engines, operations
from ebbtide.store.cells import Found, unscored
from ebbtide.store.mirror import Finder
from ebbtide.store.table import Args, Table

if TYPE_CHECKING:
    from ebbtide.models.base import Model

M = TypeVar("M", bound="Model")

Located = tuple[Table, Found]

_KEYS_PER_CALL = 1000


def load(model: type[M], located: list[Located]) -> list[M]:
    """Making the instances in Rust saves a top 10 a tenth of its time."""
    return _core.instances(model, model._meta.blank, located, cells.decode)


def fetch(table: Table, keys: list[str]) -> list[Located]:
    """The stored ones among these records, straight from the server."""
    rows: list[bytes | None] = []
    while page := keys[len(rows) : len(rows) + _KEYS_PER_CALL]:
        rows += operations.get(table, page, may_stop=True).run()
    return [(table, unscored(key, row)) for key, row in zip(keys, rows, strict=True) if row]


def keys_by_table(meta: ModelMeta, keys: Iterable[str]) -> dict[Table, list[str]]:
    """Groups record keys. What is not a key of the model is left out."""
    grouped: dict[Table, list[str]] = {}
    for key in keys:
        if (partition := meta.partition_of(key)) is not None:
            grouped.setdefault(meta.table(partition), []).append(key)
    return grouped


def merged(rankings: Sequence[tuple[Table, list[Found]]], limit: int) -> list[Located]:
    """The best of several tables' rankings."""
    if len(rankings) == 1:
        table, ranking = rankings[0]
        return [(table, found) for found in ranking]
    tables = {found.key: table for table, ranking in rankings for found in ranking}
    best = engines.best_first((found for _, ranking in rankings for found in ranking), limit)
    return [(tables[found.key], found) for found in best]


def ranked(tables: list[Table], kind: Finder, query: Args, limit: int) -> list[Located]:
    """Runs a mirror's ranking on each table."""
    query = {**query, "limit": limit}
    return merged([(table, engines.find(table, kind, query)) for table in tables], limit)


def _plain_query(selection: Selection) -> dict[str, object]:
    key = selection.key
    return {"scope": {"filter": selection.condition}, "keys": None if key is None else [key]}


def select(selection: Selection, order_by: str | None, limit: int | None) -> list[Located]:
    """The records in order of a field, else of creation."""
    tables, key = selection.tables(), selection.key
    if key is not None and selection.is_only_key:
        return [found for table in tables for found in fetch(table, [key])][:limit]
    name, descending = (order_by or "").removeprefix("-"), (order_by or "").startswith("-")
    absent = selection.meta.fields[name]._absent if name else None
    query = _plain_query(selection)
    query.update(order_by=name, absent=absent, descending=descending, limit=limit)
    located = [(t, found) for t in tables for found in engines.find(t, "select", query)]
    if len(tables) > 1:
        located.sort(key=lambda item: item[1].time)
        if name:
            order = _core.sort_order([found.row for _, found in located], name, descending, absent)
            located = [located[at] for at in order]
    return located[:limit]


def count(selection: Selection) -> int:
    if selection.is_only_key:
        return len(select(selection, None, None))
    if selection.condition is None:
        return sum(operations.count(table).run().stored for table in selection.tables())
    query = _plain_query(selection)
    return sum(engines.count_matches(table, query) for table in selection.tables())
