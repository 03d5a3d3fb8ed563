"""`EbbtideStore`: turns LangGraph's operations into calls on a bank."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from ebbtide import _checks
from ebbtide._extras import needs_extra
from ebbtide._interruptions import in_thread
from ebbtide.conversation._screening import with_messages
from ebbtide.exceptions import InvalidType
from ebbtide.integrations.langgraph import _items
from ebbtide.integrations.langgraph._filters import has_fields, has_path
from ebbtide.memory import Entry, Memory
from ebbtide.memory._scope import Scope
from ebbtide.memory._sync_memory import checked_memory
from ebbtide.privacy._firewall import Firewall, Policy
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Step, run_together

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

_STEPS_PER_SCRIPT = 200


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
        checked_memory(memory)
        self.memory, self.ttl_config = memory, ttl
        self._fields, self._redacts = fields, redact

    @in_parts()
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs the reads, and then the last put of each item. Bad input writes nothing."""
        listed = list(ops)
        for op in listed:
            validate_op_namespace(op)
        puts = {(tuple(op.namespace), op.key): op for op in listed if isinstance(op, PutOp)}
        writes = [self._step(op) for op in puts.values()]
        results = [self._read(op) for op in listed]
        self._run(writes)
        if vectors := self.memory._vectors:
            vectors.embed_new([str(s.args["key"]) for s in writes if s.operation == "write.save"])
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
        entry = self.memory.get(_items.entry_id(op.namespace, op.key))
        if entry is None or entry.valid_until:
            return None
        self._renew([entry] if op.refresh_ttl else [])
        return Item(**_items.fields(entry))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        start, end = _page(op)
        scope: dict[str, Any] = {"tags": [_items.tag(op.namespace_prefix)]}
        if wanted := op.filter:
            inside = self.memory.entries(**scope)
            scope["exclude"] = [e for e in inside if not has_fields(e.metadata["value"], wanted)]
        hits = self.memory._recall(op.query, end, cast(Scope, scope), True) if op.query else []
        found: list[tuple[Entry, float | None]] = [(hit, hit.score) for hit in hits]
        # As in LangGraph's own store, what has no score fills the page.
        if len(found) < end:
            scope["exclude"] = [*scope.get("exclude", ()), *hits]
            found += [(e, None) for e in self.memory.entries(limit=end - len(found), **scope)]
        page = found[start:end]
        self._renew([entry for entry, _ in page if op.refresh_ttl])
        return [SearchItem(**_items.fields(entry), score=score) for entry, score in page]

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        start, end = _page(op)
        used = {tuple(e.metadata["namespace"]) for e in self.memory.entries(tags=[_items.tag(())])}
        conditions = op.match_conditions or ()
        kept = (path for path in used if all(has_path(path, *match) for match in conditions))
        return sorted({path[: op.max_depth] for path in kept})[start:end]

    def _step(self, op: PutOp) -> Step:
        table = self.memory._table
        if op.value is None:
            return Step(table, "remove.delete", {"key": _items.entry_id(op.namespace, op.key)})
        value = _items.checked_value(op.value)
        policy = Policy(keep=self.memory._secrets.keep)
        clean, firewall = with_messages(value, Firewall(policy)), Firewall(policy, role="tool")
        paths = self._fields if op.index is None else op.index
        texts = [str(firewall.in_place(text)) for text in self._texts(clean, paths)]
        stored = clean if self._redacts else value
        return Step(table, "write.save", _items.saving(op.namespace, op.key, stored, texts, op.ttl))

    @staticmethod
    def _texts(value: object, paths: Sequence[str] | bool | None) -> list[str]:
        if paths is None or paths is True:
            return list(_items.words(value))
        listed = [paths] if isinstance(paths, str) else paths or ()
        return [text for path in listed for text in get_text_at_path(value, path)]

    def _renew(self, entries: list[Entry]) -> None:
        args = [{"key": entry.id, "cell": _items.TTL_CELL} for entry in entries if entry.expires_at]
        self._run([Step(self.memory._table, "write.renew", one) for one in args])

    def _run(self, steps: list[Step]) -> None:
        settings, first = self.memory._settings, []
        if any(step.operation == "write.save" for step in steps):
            first += settings.steps
            if settings.given_vectors:
                first.append(settings.given_vectors.space.claim(self.memory._table, opens=True))
        for at in range(0, len(steps), _STEPS_PER_SCRIPT):
            run_together([*first, *steps[at : at + _STEPS_PER_SCRIPT]])


def _page(op: SearchOp | ListNamespacesOp) -> tuple[int, int]:
    start = _checks.whole(op.offset, "offset", minimum=0)
    return start, start + _checks.whole(op.limit, "limit", minimum=0)
