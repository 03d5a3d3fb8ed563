"""One pass of a lifecycle over one table: the mirror proposes, and the server decides."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.fields.write_filter import burial_digest
from ebbtide.models._selection import Condition
from ebbtide.models.base import Model
from ebbtide.models.db_key import join_key, split_key
from ebbtide.recipes import _lifecycle_candidates as candidates
from ebbtide.recipes._lifecycle_rules import EPISODIC, SEMANTIC, Rules
from ebbtide.store._engines import Found
from ebbtide.store._table import Table

if TYPE_CHECKING:
    from ebbtide.recipes.memory_lifecycle import MemoryLifecycle

_log = logging.getLogger(__name__)

# So that no script holds the server for long.
_RECORDS_PER_SCRIPT = 128


class Tick:
    """Promotes, then forgets."""

    def __init__(
        self, lifecycle: "MemoryLifecycle", table: Table, rules: Rules, condition: Condition | None
    ) -> None:
        self._lifecycle, self._table, self._rules = lifecycle, table, rules
        self._model = lifecycle.model_class
        self._scope = [condition] if condition else []
        # Records that were just promoted, or whose callback failed.
        self._spared: set[str] = set()

    def promote(self) -> int:
        """Returns how many records changed tier."""
        callback = self._lifecycle._should_promote
        with self._table.store._mirrors.of(self._table) as mirror:
            if callback is None:
                found = candidates.to_promote(mirror, self._rules, self._scope)
            else:
                found = candidates.in_tier(mirror, self._rules, self._scope, episodic=True)
        if callback is None:
            moves = [self._move(one[0], SEMANTIC) for one in found]
        else:
            moves = list(filter(None, (self._ask(self._chosen_move, one) for one in found)))
        args, count = {"rules": self._rules, "recheck": callback is None}, 0
        for move, result in self._in_chunks("write.promote", args, "moves", moves):
            if result == b"taken":
                _log.warning("%s is not promoted: %s is another record", move["key"], move["to"])
            if result:
                self._spared.add(move.get("to", move["key"]) if result == b"moved" else move["key"])
            count += result == b"moved"
        return count

    def forget(self) -> int:
        """Returns how many records became tombstones."""
        callback = self._lifecycle._should_forget
        with self._table.store._mirrors.of(self._table) as mirror:
            if callback is None:
                found = candidates.to_forget(mirror, self._rules, self._scope)
            else:
                found = candidates.in_tier(mirror, self._rules, self._scope, episodic=False)
        found = [one for one in found if one[0] not in self._spared]
        if callback is not None:
            found = [one for one in found if self._ask(self._is_unwanted, one)]
        is_counted = bool(self._model._meta.fields_of(ExistenceFilter))
        records = [
            {
                "key": one[0],
                "digest": burial_digest(self._load(one)) if is_counted else None,
                # The server cannot ask a callback again, so the record must be as it was shown.
                "row": None if callback is None else one[3],
            }
            for one in found
        ]
        args = self._lifecycle._burial(self._rules, "lifecycle") | {"recheck": callback is None}
        return sum(went for _, went in self._in_chunks("write.bury", args, "records", records))

    def _move(self, key: str, tier: str) -> dict[str, Any]:
        meta, name = self._model._meta, self._rules["tier"]["cell"]
        move: dict[str, Any] = {"key": key, "tier": self._lifecycle._tier_cell(tier)}
        if name in meta.key_names:
            parts = split_key(key)[1:]
            parts[meta.key_names.index(name)] = meta.part(name, tier)
            move["to"] = join_key(meta.name, parts)
        return move

    def _chosen_move(self, record: Model) -> dict[str, Any] | None:
        lifecycle, key = self._lifecycle, record.pk
        tier = lifecycle._tier_of(record) == EPISODIC and lifecycle._chosen_tier(record)
        return self._move(key, tier) if tier else None

    def _is_unwanted(self, record: Model) -> bool:
        lifecycle = self._lifecycle
        is_safe = lifecycle._tier_of(record) == SEMANTIC
        return not is_safe and bool(lifecycle._ask(lifecycle._should_forget, record))

    def _ask(self, question: Callable[[Model], Any], found: Found) -> Any:
        record = self._load(found)
        try:
            return question(record)
        except Exception:  # noqa: BLE001 - the user's callback may fail in any way
            _log.warning("a callback failed on %s, so it is skipped", found[0], exc_info=True)
            self._spared.add(found[0])
            return None

    def _load(self, found: Found) -> Model:
        return self._model._load(self._table, found[0], found[3])

    def _in_chunks(
        self, operation: str, args: dict[str, Any], name: str, items: list[dict[str, Any]]
    ) -> Iterator[tuple[dict[str, Any], Any]]:
        """Sends the items as the argument `name`, and gives each with its result."""
        done = 0
        while chunk := items[done : done + _RECORDS_PER_SCRIPT]:
            results = self._table.call(operation, {**args, name: chunk})
            done += len(results)
            yield from zip(chunk, results, strict=False)
