"""A LangGraph store whose items are the entries of a bank, and whose search is recall."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from ebbtide import _checks
from ebbtide._extras import needs_extra
from ebbtide._interruptions import in_thread
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.conversation.screening import with_messages
from ebbtide.exceptions import InvalidType, InvalidValue, ModelException, quoted
from ebbtide.memory import Entry, Memory, drafts
from ebbtide.memory.bank import bank_of
from ebbtide.memory.schema import (
    DEFAULT_IMPORTANCE,
    RELEVANCE,
    SUPERSEDED_BY,
    VALID_UNTIL,
    VALIDITY,
)
from ebbtide.memory.scope import Scope
from ebbtide.memory.tracing import traced
from ebbtide.privacy.firewall import Firewall, Policy
from ebbtide.store import cells, operations
from ebbtide.store.cells import METADATA, TRUE, Cell, Cells
from ebbtide.store.table import Step, Table, ignored, several_writes

__all__ = ["EbbtideStore"]

with needs_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        get_text_at_path,
        validate_op_namespace,
    )


class EbbtideStore(BaseStore):
    """Keeps items in `memory`, whose embedder, reranker and language serve `search`.

    `fields` are the paths whose text is searched, unless a put names others; by default all of a
    value is. With `redact=False`, values are returned with their secrets, and so stored with them.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory,
        *,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
        redact: bool = True,
    ) -> None:
        self._bank = bank_of(memory)
        self.memory, self.ttl_config = memory, ttl
        self._fields, self._redacts = fields, redact

    @traced("ebbtide.store.batch")
    @several_writes()
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs the reads, and then the last put of each item. Bad input writes nothing."""
        listed = list(ops)
        for op in listed:
            validate_op_namespace(op)
        puts = {(tuple(op.namespace), op.key): op for op in listed if isinstance(op, PutOp)}
        writes = [self._step(op) for op in puts.values()]
        results = [self._read(op) for op in listed]
        written = [entry_id(op.namespace, op.key) for op in puts.values() if op.value is not None]
        self._bank.rewrite(writes, written)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if not isinstance(op, PutOp):
            raise InvalidType(f"a store has no operation {type(op).__name__}")
        return None

    def _get(self, op: GetOp) -> Item | None:
        entry = self._bank.stored(entry_id(op.namespace, op.key))
        if entry is None or entry.valid_until:
            return None
        self._renew([entry] if op.refresh_ttl else [])
        return Item(**fields(entry))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        start, end = _page(op)
        scope: dict[str, Any] = {"tags": [tag(op.namespace_prefix)]}
        if wanted := op.filter:
            inside = self._bank.entries(**scope)
            scope["exclude"] = [e for e in inside if not has_fields(e.metadata["value"], wanted)]
        hits = (
            self._bank.recall(op.query, end, cast(Scope, scope), with_repeats=True)
            if op.query
            else []
        )
        found: list[tuple[Entry, float | None]] = [(hit, hit.score) for hit in hits]
        # As in LangGraph's own store, what has no score fills the page.
        if len(found) < end:
            scope["exclude"] = [*scope.get("exclude", ()), *hits]
            found += [(e, None) for e in self._bank.entries(limit=end - len(found), **scope)]
        page = found[start:end]
        self._renew([entry for entry, _ in page if op.refresh_ttl])
        return [SearchItem(**fields(entry), score=score) for entry, score in page]

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        start, end = _page(op)
        used = {tuple(e.metadata["namespace"]) for e in self._bank.entries(tags=[tag(())])}
        conditions = op.match_conditions or ()
        kept = (path for path in used if all(has_path(path, *match) for match in conditions))
        return sorted({path[: op.max_depth] for path in kept})[start:end]

    def _step(self, op: PutOp) -> Step[Any]:
        table = self._bank.table
        if op.value is None:
            return operations.delete(table, entry_id(op.namespace, op.key))
        value = checked_value(op.value)
        policy = Policy(keep=self._bank.secrets.keep)
        clean, firewall = with_messages(value, Firewall(policy)), Firewall(policy, role="tool")
        paths = self._fields if op.index is None else op.index
        texts = [str(firewall.in_place(text)) for text in self._texts(clean, paths)]
        stored = clean if self._redacts else value
        return saving(table, op.namespace, op.key, stored, texts, op.ttl)

    @staticmethod
    def _texts(value: object, paths: Sequence[str] | bool | None) -> list[str]:
        if paths is None or paths is True:
            return list(words(value))
        listed = [paths] if isinstance(paths, str) else paths or ()
        return [text for path in listed for text in get_text_at_path(value, path)]

    def _renew(self, entries: list[Entry]) -> None:
        table = self._bank.table
        self._bank.rewrite([_renewal(table, one.id) for one in entries if one.expires_at], [])


def _page(op: SearchOp | ListNamespacesOp) -> tuple[int, int]:
    start = _checks.whole(op.offset, "offset", minimum=0)
    return start, start + _checks.whole(op.limit, "limit", minimum=0)


def entry_id(namespace: Sequence[str], key: str) -> str:
    return hashlib.blake2b(ascii((tuple(namespace), key)).encode(), digest_size=10).hexdigest()


def tag(prefix: Sequence[str]) -> str:
    """An entry has the tag of each prefix of its namespace. No label holds a dot."""
    return _checks.name(".".join(("langgraph", *prefix)), "a namespace")


def checked_value(value: object) -> dict[str, Any]:
    """The value as a dict, within the limits of size and depth."""
    if not isinstance(value, Mapping):
        raise InvalidType(f"a value must be a dict, not {type(value).__name__}")
    try:
        cells.encode(dict(value), "a value")
    except ModelException as error:
        raise InvalidType(str(error)) from None
    return dict(value)


def words(value: object) -> Iterator[str]:
    """Each text and number in a value, without the names that they stand under."""
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from words(part)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def saving(
    table: Table,
    namespace: Sequence[str],
    key: str,
    value: object,
    texts: Sequence[str],
    minutes: float | None,
) -> Step[Cells]:
    """Puts an item in place of any that it replaces."""
    if not namespace:
        raise InvalidValue("a namespace must not be empty")
    for name in (*namespace, _checks.text(key, "a key", MAX_NAME_BYTES)):
        Firewall().key(name)
    seconds = None if minutes is None else drafts.checked_ttl(60 * _checks.finite(minutes, "ttl"))
    metadata = {"namespace": list(namespace), "key": key, "value": value, "ttl": seconds}
    tags = [tag(namespace[:depth]) for depth in range(len(namespace) + 1)]
    row: dict[str, Cell] = {
        METADATA + name: False if part is None else cells.encode(part, "a value")
        for name, part in metadata.items()
    }
    text = "\n".join(texts)
    row |= {"text": cells.encode(text, "a value's text"), "tags": cells.encode_tags(tags)}
    # No cap may evict an item, and a put undoes a retraction.
    row |= {"pinned": TRUE, VALID_UNTIL: False, SUPERSEDED_BY: False}
    return operations.save(
        table,
        entry_id(namespace, key),
        initial={"importance": DEFAULT_IMPORTANCE},
        set=row,
        stamp=[RELEVANCE, f"{METADATA}updated"],
        stamp_once=["at", VALIDITY],
        ttl=seconds or False,
    )


def _renewal(table: Table, id: str) -> Step[None]:
    """Starts an item's time to live afresh."""
    return Step(table, "write.renew", {"key": id, "cell": f"{METADATA}ttl"}, ignored)


def fields(entry: Entry) -> dict[str, Any]:
    """The arguments of LangGraph's `Item`."""
    held = entry.metadata
    return {
        "namespace": tuple(held["namespace"]),
        "key": held["key"],
        "value": held["value"],
        "created_at": entry.at,
        "updated_at": datetime.fromtimestamp(held["updated"], UTC),
    }


_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def has_fields(value: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(_meets(value.get(name), condition) for name, condition in wanted.items())


def _meets(value: Any, condition: Any) -> bool:
    if isinstance(condition, Mapping):
        if any(str(name).startswith("$") for name in condition):
            return all(_compares(value, name, bound) for name, bound in condition.items())
        return isinstance(value, Mapping) and has_fields(value, condition)
    if isinstance(condition, list | tuple):
        is_alike = isinstance(value, list | tuple) and len(value) == len(condition)
        return is_alike and all(map(_meets, value, condition))
    return bool(value == condition)


def _compares(value: Any, name: str, bound: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, bound))
    if name not in _ORDERS:
        known = ", ".join([*_EQUALITIES, *_ORDERS])
        raise InvalidValue(f"a filter's operator is one of {known}, not {quoted(name)}")
    order: Callable[[Any, Any], bool] = _ORDERS[name]
    try:
        return order(float(value), float(bound))
    except (TypeError, ValueError):
        # Texts such as ISO dates have an order too. A missing value has none.
        return isinstance(value, str) and isinstance(bound, str) and order(value, bound)


def has_path(namespace: Sequence[str], side: str, path: Sequence[str]) -> bool:
    """Whether the namespace starts or ends with the path, in which `*` stands for any label."""
    if side not in ("prefix", "suffix"):
        raise InvalidValue(f'a match type is "prefix" or "suffix", not {quoted(side)}')
    if len(path) > len(namespace):
        return False
    labels = namespace if side == "prefix" else namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", label) for label, wanted in zip(labels, path, strict=False))
