"""Replaces facts without losing them: the old record closes, and links to the new one."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.exceptions import (
    CrossPartitionError,
    InvalidValue,
    SupersedeDeclinedError,
    ValidityError,
)
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.saving import SavePlan
from ebbtide.store import operations
from ebbtide.store.cells import NEXT, PREVIOUS, Found, unscored
from ebbtide.store.pipeline import AnyPipeline, enqueue, only, submit
from ebbtide.store.table import Step, Table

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
        step = _take_identity(new_instance, _ending(new_instance, field_name, at), identity_key)
        closed: str | None = submit([step], only, pipeline)
        return closed

    @staticmethod
    def invalidate(
        instance: Model,
        at: Time | None = None,
        superseded_by: Model | None = None,
        field_name: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> str | None:
        """Closes a record. Returns its key, or None if it was closed already or this is queued."""
        step = _close(instance, _ending(instance, field_name, at), superseded_by)
        closed: str | None = submit([step], only, pipeline)
        return closed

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
        ending = _ending(new_instance, field_name, at)
        return _save_and(
            new_instance, ending, _take_identity(new_instance, ending, identity_key), pipeline
        )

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
        ending = _ending(closes, field_name, at)
        return _save_and(
            new_instance, ending, _close(closes, ending, checked_instance(new_instance)), pipeline
        )

    @staticmethod
    def superseded_by(instance: Model, field_name: str | None = None) -> Model | None:
        """The record that replaced this one."""
        return next(iter(_follow(instance, field_name, NEXT, 2)[1:]), None)

    @staticmethod
    def supersedes(instance: Model, field_name: str | None = None) -> Model | None:
        """The record that this one replaced."""
        return next(iter(_follow(instance, field_name, PREVIOUS, 2)[1:]), None)

    @staticmethod
    def chain(instance: Model, field_name: str | None = None) -> list[Model]:
        """The records that replaced one another, oldest first. Empty if this one is not stored."""
        earlier = _follow(instance, field_name, PREVIOUS)
        return list(dict.fromkeys([*reversed(earlier), *_follow(instance, field_name, NEXT)]))


def _field_name(instance: Model, name: str | None) -> str:
    meta = checked_instance(instance)._meta
    if name is not None:
        return meta.field(name, ValidityField).name
    if not meta.gates:
        raise ValidityError(f"{meta.name} has no ValidityField")
    return meta.gates[0]


class _Ending(NamedTuple):
    field: str
    at: float | None


def _ending(instance: Model, field_name: str | None, at: Time | None) -> _Ending:
    when = None if at is None else _checks.epoch(at, "at")
    return _Ending(_field_name(instance, field_name), when)


def _close(instance: Model, ending: _Ending, successor: Model | None) -> Step[str | None]:
    heir = None if successor is None else successor_key(instance, successor)
    return operations.close(*instance._locate(), ending.field, at=ending.at, successor=heir)


def _take_identity(instance: Model, ending: _Ending, identity: Identity) -> Step[str | None]:
    """Its result is the key of the earlier holder, if this closed it."""
    args = {"field": ending.field, "at": ending.at, "identity": _digest(identity)}
    table, key = instance._locate()
    return Step(table, "write.supersede", {**args, "key": key}, operations.text_or_none)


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


def _save_and(
    instance: Model, ending: _Ending, close: Step[str | None], pipeline: AnyPipeline | None
) -> SupersedeResult:
    plan = SavePlan(instance, pipeline)
    if not instance._admit(plan):
        verdict = getattr(instance, "_never_record_verdict", None)
        cause = f"the never-record firewall ({verdict.reason})" if verdict else "the write filter"
        raise SupersedeDeclinedError(f"{cause} declined the new record", verdict or None)
    if ending.at is not None and ending.field in plan.stamp_once:
        plan.initial[ending.field] = ending.at
    steps = plan.steps()
    # The close comes before any eviction, which might take the record that it closes.
    position = len(plan.before) + 1
    steps.insert(position, close)

    def finish(results: list[Any]) -> str | None:
        closed: str | None = results.pop(position)
        plan.finish(results)
        return closed

    if pipeline is None:
        return SupersedeResult(instance, submit(steps, finish, None))
    return SupersedeResult(instance, None, pipeline, enqueue(steps, finish, pipeline))


def _follow(
    instance: Model, field_name: str | None, direction: str, limit: int | None = None
) -> list[Model]:
    """The record, then those that its links lead to."""
    link = _field_name(instance, field_name) + direction
    table, key = instance._locate()
    rows: dict[str, bytes] = {}
    while True:
        page = _chain(table, key, link, limit or _CHAIN_PAGE).run()
        known = len(rows)
        rows.update((found.key, found.row) for found in page)
        if limit or len(page) < _CHAIN_PAGE or len(rows) == known:
            return [instance._load(table, found, row) for found, row in rows.items()]
        key = page[-1].key


def _chain(table: Table, key: str, link: str, limit: int) -> Step[list[Found]]:
    args = {"key": key, "link": link, "limit": limit}
    return Step(
        table, "read.chain", args, lambda page: [unscored(k.decode(), row) for k, row in page]
    )
