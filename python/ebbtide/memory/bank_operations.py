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
    is_undecided: bool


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
    return Step(table, "write.remember", args, _remembered)


def _remembered(reply: list[Any]) -> Remembered:
    id, is_new, is_undecided = reply
    return Remembered(id.decode() if id else None, is_new, is_undecided)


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


class Amended(NamedTuple):
    """An entry to amend. `digest` is the SHA-1 of its text's cell, if a judge has read that."""

    id: str
    is_superseded: bool
    digest: str | None = None


def amend(
    table: Table,
    id: str,
    targets: Sequence[Amended],
    kind: str,
    reason: str,
    *,
    ticket: int | None = None,
    cue: bytes | None = None,
) -> Step[bool]:
    """Replaces what an entry amends. Its result is False if a later `ticket` has decided."""
    args = {"key": id, "targets": list(map(tuple, targets)), "decision": plain_json([kind, reason])}
    return Step(table, "write.amend", args | {"ticket": ticket, "cue": cue})


def unamend(table: Table, id: str, key_reason: str | None = None) -> Step[None]:
    """An amendment by key is not stored, so the log needs its reason."""
    decision = None if key_reason is None else plain_json(["key", key_reason])
    return Step(table, "write.unamend", {"key": id, "decision": decision}, ignored)


def plain_json(value: object) -> bytes:
    """A cue or a decision as it is stored, with no tag."""
    return json.dumps(value, ensure_ascii=False).encode()


class Undecided(NamedTuple):
    """Entries from the serial `first` on may change what amends what. Each write takes a ticket."""

    first: float
    ticket: int


def undecided(table: Table) -> Step[Undecided | None]:
    return Step(
        table,
        "read.undecided",
        {},
        lambda got: Undecided(float(got["first"]), got["ticket"]) if got else None,
    )


def mark_decided(table: Table, ticket: int) -> Step[None]:
    """It does nothing if a later write has taken another ticket."""
    return Step(table, "write.decided", {"ticket": ticket}, ignored)
