"""Reads the records of a selection, across its tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ebbtide import _core
from ebbtide.models import _cells
from ebbtide.models._options import Options
from ebbtide.models._selection import Selection
from ebbtide.store import _engines
from ebbtide.store._default import default_store
from ebbtide.store._engines import Found
from ebbtide.store._meanwhile import Meanwhile
from ebbtide.store._table import Args, Table

if TYPE_CHECKING:
    from ebbtide.models.base import Model

M = TypeVar("M", bound="Model")

Located = tuple[Table, Found]

_KEYS_PER_CALL = 1000


def load(model: type[M], located: list[Located]) -> list[M]:
    return _core.instances(model, model._meta.blank, located, _cells.decode)


def fetch(table: Table, keys: list[str]) -> list[Located]:
    """The stored ones among these records, straight from the server."""
    rows: list[bytes] = []
    while page := keys[len(rows) : len(rows) + _KEYS_PER_CALL]:
        rows += table.call("read.get", {"keys": page, "may_stop": True})
    return [(table, (key, 0.0, 0.0, row)) for key, row in zip(keys, rows, strict=True) if row]


def keys_by_table(meta: Options, keys: Iterable[str]) -> dict[Table, list[str]]:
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
    tables = {found[0]: table for table, ranking in rankings for found in ranking}
    best = _engines.best_first((found for _, ranking in rankings for found in ranking), limit)
    return [(tables[found[0]], found) for found in best]


def ranked(tables: list[Table], kind: str, query: Args, limit: int) -> list[Located]:
    """Runs a mirror's ranking on each table."""
    query = {**query, "limit": limit}
    return merged([(table, _engines.ask_mirror(table, kind, query)) for table in tables], limit)


def ranked_everywhere(meta: Options, kind: str, query: Args, limit: int) -> list[Located]:
    """`ranked` over all tables. If the model had just one, that ranks while they are listed."""
    store = default_store()
    likely = store._registry.likely_partition(meta.name)
    if likely is None:
        return ranked(meta.tables(), kind, query, limit)
    guess = Meanwhile(lambda: ranked([meta.table(likely)], kind, query, limit))
    partitions = store._registry.partitions(meta.name, guess)
    if partitions == [likely]:
        return guess.result()
    return ranked([meta.table(partition) for partition in partitions], kind, query, limit)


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
    located = [(t, found) for t in tables for found in _engines.ask_mirror(t, "select", query)]
    if len(tables) > 1:
        located.sort(key=lambda item: item[1][2])
        if name:
            order = _core.sort_order([found[3] for _, found in located], name, descending, absent)
            located = [located[at] for at in order]
    return located[:limit]


def count(selection: Selection) -> int:
    if selection.is_only_key:
        return len(select(selection, None, None))
    if selection.condition is None:
        return sum(table.call("read.count", {})["stored"] for table in selection.tables())
    query = _plain_query(selection)
    return sum(_engines.ask_mirror(table, "count", query) for table in selection.tables())
