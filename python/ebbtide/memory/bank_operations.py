"""The operations of lua/ on a bank's entries. Each file there has its contract on top."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ebbtide.exceptions import InvalidValue
from ebbtide.memory.drafts import Draft, Edit, key_slot
from ebbtide.memory.schema import Moment
from ebbtide.store.cells import Found, unscored
from ebbtide.store.table import REFUSALS, Step, Table, ignored

REFUSALS[b"not_earlier"] = lambda ids: InvalidValue(
    f"{ids[0].decode()} was not said before {ids[1].decode()}, so that cannot amend it"
)


class Remembered(NamedTuple):
    """`id` is that of the entry which holds the text, or None if that was forgotten."""

    id: str | None
    is_new: bool


def remember(table: Table, draft: Draft, *, keeps_id: bool = False) -> Step[Remembered]:
    """Adds an entry, unless the bank has it. `keeps_id` says that other steps count on its id."""
    args: dict[str, object] = {"key": draft.id, "cells": draft.cells, "ttl": draft.ttl}
    if keeps_id or draft.alias or draft.grows or draft.repeats:
        args |= {
            "keeps_id": keeps_id,
            "alias": draft.alias,
            "grows": draft.grows,
            "repeats": draft.repeats,
        }
    if draft.valid_from is not None:
        args["valid_from"] = draft.valid_from
    return Step(table, "write.remember", args, _remembered)


def _remembered(reply: list[Any]) -> Remembered:
    id, is_new = reply
    return Remembered(id.decode() if id else None, is_new)


def edit(table: Table, id: str, change: Edit) -> Step[bytes]:
    """Its result is the new row."""
    args = {"key": id, "set": change.cells, "clear_metadata": change.clears_metadata}
    return Step(table, "write.edit", {**args, "ttl": change.ttl})


def current(table: Table, key: str) -> Step[Found | None]:
    """The entry that now holds a key."""
    args = {"slot": key_slot(key)}
    return Step(
        table, "read.current", args, lambda got: unscored(got[0].decode(), got[1]) if got else None
    )


def place(table: Table, id: str) -> Step[Moment | None]:
    """Where an entry stands in the bank's order, or stood before it was evicted or forgotten."""
    return Step(
        table,
        "read.place",
        {"key": id},
        lambda got: (float(got[0]), float(got[1])) if got else None,
    )


def evict_entry(table: Table, id: str, keep: int | None) -> Step[bool]:
    """Its result is False if the entry is history, which stays."""
    return Step(table, "write.evict_entry", {"key": id, "keep": keep})


def unsay(table: Table, id: str, first: float, last: float) -> Step[bool]:
    """Takes away an entry's times within a span. Its result is False if it has no others."""
    return Step(table, "remove.unsay", {"key": id, "first": first, "last": last})


def change_settings(table: Table, settings: Mapping[str, str]) -> Step[None]:
    return Step(table, "write.settings", {"set": settings}, ignored)


def amend(
    table: Table,
    id: str,
    targets: Sequence[str],
    reason: str,
    supersedes: bool,
    kind: str = "stated",
) -> Step[None]:
    """Replaces what an entry amends."""
    args = {"key": id, "targets": targets, "decision": _decision(kind, reason)}
    return Step(table, "write.amend", args | {"supersedes": supersedes}, ignored)


def unamend(table: Table, id: str, kind: str, reason: str) -> Step[None]:
    """Most amendments are not stored, so the log needs their kind and reason."""
    return Step(table, "write.unamend", {"key": id, "decision": _decision(kind, reason)}, ignored)


def _decision(kind: str, reason: str) -> bytes:
    """As it is stored, with no tag."""
    return json.dumps([kind, reason], ensure_ascii=False).encode()
