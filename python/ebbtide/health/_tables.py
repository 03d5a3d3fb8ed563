"""Checks one table, without its model: the head says which indexes it has."""

import os
from collections.abc import Iterator
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import (
    CorruptData,
    StoreError,
    StoreFull,
    StoreUnavailable,
    UnsupportedFormat,
)
from ebbtide.health._report import Diagnosis, Problem
from ebbtide.health._unreadable import Aside
from ebbtide.models import _cells
from ebbtide.store import _remains, _stream_registry
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Table
from ebbtide.transfer._rows import is_internal

_EXAMPLES = 3
# The hash in which each kind of unreadable bytes is.
_UNREADABLE = {b"unreadable_row": "rows", b"unreadable_state": "side"}


class TableCheck:
    def __init__(
        self, table: Table, repair: bool, aside: Aside | None, diagnosis: Diagnosis
    ) -> None:
        self._aside = aside
        self._table, self._repair, self._diagnosis = table, repair, diagnosis
        self._name = table.schema.name, table.partition
        self._problems: dict[tuple[str, bool], Problem] = {}

    def run(self) -> None:
        try:
            if self._has_head():
                self._diagnosis.tables += 1
                self._check_entry()
                if self._aside:
                    self._set_aside(self._aside)
                self._check_indexes()
        except (StoreUnavailable, StoreFull):
            raise
        except UnsupportedFormat as error:
            self._note("newer_format", str(error), False)
        except StoreError as error:
            self._note("unreadable_table", str(error), False)

    def _note(self, kind: str, subject: str, repaired: bool, count: int = 1) -> None:
        if (problem := self._problems.get((kind, repaired))) is None:
            problem = self._problems[kind, repaired] = Problem(kind, *self._name, 0, repaired)
            self._diagnosis.problems.append(problem)
        problem.count += count
        if subject and subject not in problem.examples and len(problem.examples) < _EXAMPLES:
            problem.examples.append(subject)

    def _is_open(self) -> bool:
        return "absent" not in self._table.call("read.audit", {})

    def _has_head(self) -> bool:
        state = self._table.call("read.audit", {})
        if "absent" not in state:
            return True
        if not state["remains"]:
            self._check_vacant_entry()
            return False
        self._note("missing_key", "side", self._repair)
        if self._repair:
            _remains.drop_segments(self._table)
            # Each rank index is built again when a query next needs it.
            self._table.call("write.open", {"epoch": os.urandom(8), "ranks": ()})
        return self._repair

    def _check_vacant_entry(self) -> None:
        """A client that stops as it opens or erases a table leaves one. It does no harm."""
        registry = self._table.store._registry
        if self._repair:
            registry.leave(*self._name)
            if self._is_open():
                registry.enter(*self._name)
        elif registry.has(*self._name):
            model, partition = self._name
            self._diagnosis.warnings.append(f"the registry lists {model} {partition} with no data")

    def _check_entry(self) -> None:
        registry = self._table.store._registry
        # An erasure takes the keys first, and a writer makes the entry first.
        if not registry.has(*self._name) and self._is_open() and not registry.has(*self._name):
            self._note("unregistered", "", self._repair)
            if self._repair:
                registry.enter(*self._name)
        if _stream_registry.unannounced(self._table):
            for stream in _stream_registry.unannounced(self._table):
                self._note("unregistered", stream, self._repair)
                if self._repair:
                    _stream_registry.announce(self._table, [stream])

    def _steps(self, operation: str) -> Iterator[dict[str, Any]]:
        place: dict[str, Any] = {"stage": 1}
        while place["stage"]:
            yield (step := self._table.call(operation, place))
            place = {name: step.get(name) for name in ("stage", "position")}

    def _set_aside(self, aside: Aside) -> None:
        for step in self._steps("read.audit"):
            faults = step.get("faults", ())
            found = [(kind, name, False) for kind, name, _ in faults if kind in _UNREADABLE]
            found += [(b"unreadable_row", key, True) for key in self._with_bad_values(step)]
            for kind, name, is_whole in found:
                if aside.take(self._table, _UNREADABLE[kind], name, is_whole=is_whole):
                    self._note(kind.decode(), name.decode(errors="replace"), True)

    def _check_indexes(self) -> None:
        cursors, unclaimed = set(), 0
        for step in self._steps("write.repair" if self._repair else "read.audit"):
            self._diagnosis.records += step.get("records", 0)
            unclaimed += step.get("unclaimed", 0)
            cursors.add(step.get("cursor"))
            for kind, subject, repaired in step.get("faults", ()):
                self._note(kind.decode(), subject.decode(errors="replace"), repaired)
            for key in self._with_bad_values(step):
                self._note("unreadable_row", key.decode(errors="replace"), False)
        # A piece does not name its record, so only the totals of a table at rest can tell.
        if unclaimed > 0 and len(cursors) == 1:
            self._note("stray_vectors", "", False, unclaimed)

    def _with_bad_values(self, step: dict[str, Any]) -> Iterator[bytes]:
        model = self._table.schema.name
        # Our other tables without a model class may hold untagged bytes.
        for key, row in (
            step.get("rows", ()) if model == BANK_MODEL or not is_internal(model) else ()
        ):
            try:
                _core.row_values(row, _cells.decode, True)
            except CorruptData:
                yield key
