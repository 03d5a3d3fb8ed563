"""Replaces facts without losing them: the old record closes, and links to the new one."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.exceptions import (
    CrossPartitionError,
    InvalidValue,
    SupersedeDeclinedError,
    ValidityError,
)
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models._saving import SavePlan
from ebbtide.models.base import Model, checked_instance
from ebbtide.store._pipeline import AnyPipeline, enqueue, submit
from ebbtide.store._table import Step

__all__ = ["SupersedeDeclinedError", "SupersedeResult", "SupersessionProtocol"]

Identity = str | tuple[str, str]

_CHAIN_PAGE = 500


@dataclass(frozen=True)
class SupersedeResult:
    """What a save-and-close did. If queued, `execute()` gives the closed key at `close_index`."""

    instance: Model
    closed_key: str | None
    pipeline: AnyPipeline | None = None
    close_index: int | None = None


class SupersessionProtocol:
    """Each call is atomic. `at` defaults to now. Identities and links stay inside a partition."""

    @staticmethod
    def identity_key(subject: str, predicate: str) -> str:
        """Names a fact that has one value at a time. Case and spacing do not count."""
        parts = [re.sub(r"\s+", " ", _checks.query(part)).strip() for part in (subject, predicate)]
        if not all(parts) or "\0" in subject + predicate:
            raise InvalidValue("an identity's subject and predicate must not be blank or hold NUL")
        return hashlib.blake2b("\0".join(parts).casefold().encode(), digest_size=8).hexdigest()

    @staticmethod
    def supersede(
        new_instance: Model,
        *,
        identity_key: Identity,
        at: Time | None = None,
        field_name: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> str | None:
        """Gives the identity to a saved record. Returns the key that this closed, if any."""
        args = _closing(new_instance, field_name, at) | {"identity": _digest(identity_key)}
        return _submit_close(new_instance._step("write.supersede", args), pipeline)

    @staticmethod
    def invalidate(
        instance: Model,
        at: Time | None = None,
        superseded_by: Model | None = None,
        field_name: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> str | None:
        """Closes a record. Returns its key, or None if it was closed already or this is queued."""
        args = _closing(instance, field_name, at)
        if superseded_by is not None:
            args["successor"] = successor_key(instance, superseded_by)
        return _submit_close(instance._step("write.close", args), pipeline)

    @staticmethod
    def save_and_supersede(
        new_instance: Model,
        *,
        identity_key: Identity,
        at: Time | None = None,
        field_name: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> SupersedeResult:
        """Saves a record and gives it the identity. If either fails, neither happens."""
        args = _closing(new_instance, field_name, at) | {"identity": _digest(identity_key)}
        return _save_and(new_instance, new_instance._step("write.supersede", args), pipeline)

    @staticmethod
    def save_and_invalidate(
        new_instance: Model,
        *,
        closes: Model,
        at: Time | None = None,
        field_name: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> SupersedeResult:
        """Saves a record as the successor of `closes`. If either fails, neither happens."""
        args = _closing(closes, field_name, at) | {"successor": successor_key(closes, new_instance)}
        return _save_and(new_instance, closes._step("write.close", args), pipeline)

    @staticmethod
    def superseded_by(instance: Model, field_name: str | None = None) -> Model | None:
        """The record that replaced this one."""
        return next(iter(_follow(instance, field_name, "next", 2)[1:]), None)

    @staticmethod
    def supersedes(instance: Model, field_name: str | None = None) -> Model | None:
        """The record that this one replaced."""
        return next(iter(_follow(instance, field_name, "previous", 2)[1:]), None)

    @staticmethod
    def chain(instance: Model, field_name: str | None = None) -> list[Model]:
        """The records that replaced one another, oldest first. Empty if this one is not stored."""
        earlier = _follow(instance, field_name, "previous")
        return list(dict.fromkeys([*reversed(earlier), *_follow(instance, field_name, "next")]))


def _field_name(instance: Model, name: str | None) -> str:
    meta = checked_instance(instance)._meta
    if name is not None:
        return meta.field(name, ValidityField).name
    if not meta.gates:
        raise ValidityError(f"{meta.name} has no ValidityField")
    return meta.gates[0]


def _closing(instance: Model, field_name: str | None, at: Time | None) -> dict[str, Any]:
    when = None if at is None else _checks.epoch(at, "at")
    return {"field": _field_name(instance, field_name), "at": when}


def _digest(identity: Identity) -> str:
    if isinstance(identity, tuple | list) and len(identity) == 2:
        return SupersessionProtocol.identity_key(*identity)
    return _checks.name(identity, "identity_key")


def successor_key(instance: Model, successor: Model) -> str:
    """The successor's key, once it is clear that the two can be linked."""
    (table, key), (other_table, other_key) = (
        instance._locate(),
        checked_instance(successor)._locate(),
    )
    if table.schema.name != other_table.schema.name:
        raise ValidityError(f"{other_key} cannot supersede {key}, a record of another model")
    if table.keys.keys != other_table.keys.keys:
        raise CrossPartitionError(f"{other_key} cannot supersede {key}, in another partition")
    if key == other_key:
        raise ValidityError(f"{key} cannot supersede itself")
    return other_key


def _closed_key(reply: bytes | bool) -> str | None:
    return reply.decode() if isinstance(reply, bytes) else None


def _submit_close(close: Step, pipeline: AnyPipeline | None) -> str | None:
    closed: str | None = submit([close], lambda results: _closed_key(results[0]), pipeline)
    return closed


def _save_and(instance: Model, close: Step, pipeline: AnyPipeline | None) -> SupersedeResult:
    plan = SavePlan(instance, pipeline)
    if not instance._admit(plan):
        verdict = getattr(instance, "_never_record_verdict", None)
        cause = f"the never-record firewall ({verdict.reason})" if verdict else "the write filter"
        raise SupersedeDeclinedError(f"{cause} declined the new record", verdict or None)
    at: Any = close.args["at"]
    if at is not None:
        field = str(close.args["field"])
        if field in plan.stamp_once:
            plan.initial[field] = at
    steps = plan.steps()
    # The close comes before any eviction, which might take the record that it closes.
    position = len(plan.before) + 1
    steps.insert(position, close)

    def finish(results: list[Any]) -> str | None:
        closed = _closed_key(results.pop(position))
        plan.finish(results)
        return closed

    if pipeline is None:
        return SupersedeResult(instance, submit(steps, finish, None))
    return SupersedeResult(instance, None, pipeline, enqueue(steps, finish, pipeline))


def _follow(
    instance: Model, field_name: str | None, direction: str, limit: int | None = None
) -> list[Model]:
    """The record, then those that its links lead to."""
    link = f"{_field_name(instance, field_name)}#{direction}"
    table, key = instance._locate()
    rows: dict[str, bytes] = {}
    while True:
        page = table.call("read.chain", {"key": key, "link": link, "limit": limit or _CHAIN_PAGE})
        known = len(rows)
        rows.update((found.decode(), row) for found, row in page)
        if limit or len(page) < _CHAIN_PAGE or len(rows) == known:
            return [instance._load(table, found, row) for found, row in rows.items()]
        key = page[-1][0].decode()
