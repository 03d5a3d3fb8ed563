"""An append-only record of what was claimed, by whom, and what became of it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.claims import ledger, reconciler
from ebbtide.claims.entries import JournalEntry, checked_agent, entry_key
from ebbtide.claims.ledger import new_revision
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.exceptions import (
    CrossPartitionError,
    InvalidType,
    InvalidValue,
    JournalBlockedError,
    StoreError,
    ValidityCloseBeforeStartError,
    quoted,
)
from ebbtide.fields.supersession import SupersessionProtocol
from ebbtide.models.db_key import key_text
from ebbtide.models.query import QueryBuilder
from ebbtide.models.saving import SavePlan
from ebbtide.store import operations
from ebbtide.store.pipeline import AnyPipeline, enqueue, submit
from ebbtide.store.store import use_store

__all__ = ["AnnotationResult", "JournalBlockedError", "JournalEntry", "ProvenanceJournal"]

_log = logging.getLogger(__name__)

Target = JournalEntry | str


@dataclass(frozen=True)
class AnnotationResult:
    """A new entry of the journal. `target_closed` says whether this call closed its target.

    On a pipeline it is None, and `execute()` gives the answer at `close_index`.
    """

    entry: JournalEntry
    target_closed: bool | None
    coupling_enabled: bool
    pipeline: AnyPipeline | None = None
    close_index: int | None = None


class _Annotation(TypedDict, total=False):
    statement: str
    verbatim: str
    speaker: str | None
    turn_id: str | None
    subjects: Iterable[str] | None
    stated: bool
    captured_at: Time | None
    at: Time | None
    pipeline: AnyPipeline | None


class ProvenanceJournal:
    """Writes and reads the journal. Each call is atomic. A target is an entry, its key or id."""

    @classmethod
    def append(
        cls,
        *,
        agent_id: str,
        statement: str = "",
        verbatim: str = "",
        payload: str = "",
        speaker: str | None = None,
        turn_id: str | None = None,
        subjects: Iterable[str] | None = None,
        stated: bool = True,
        captured_at: Time | None = None,
        at: Time | None = None,
        kind: str = "assert",
        target: Target | None = None,
        claim_type: str | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> AnnotationResult:
        """Adds an entry. `captured_at` is when it was said, and `at` when it starts to hold.

        Both default to now, but an annotation never starts before its target.
        """
        if not isinstance(stated, bool):
            raise InvalidType(f"stated must be True or False, not {quoted(stated)}")
        if getattr(pipeline, "transaction", True) is False:
            raise InvalidValue("the journal needs a transactional pipeline: use ebbtide.batch()")
        texts = {"statement": statement, "verbatim": verbatim, "payload": payload}
        entry = JournalEntry(
            **{
                name: _checks.text(text or "", name, MAX_RECORD_BYTES)
                for name, text in texts.items()
            },
            agent_id=checked_agent(agent_id),
            speaker=speaker,
            turn_id=turn_id,
            subjects=[] if subjects is None else _checks.listed(subjects, "subjects"),
            stated=stated,
            captured_at=None if captured_at is None else _checks.epoch(captured_at, "captured_at"),
            validity=None if at is None else _checks.epoch(at, "at"),
            kind=kind,
            target=None if target is None else _target_key(agent_id, target),
            claim_type=claim_type,
        )
        closes = entry._checked_kind().closing
        if verdict := entry._first_secret():
            raise JournalBlockedError(f"the entry holds a secret ({verdict.reason})", verdict)
        return _write(entry, _target_of(entry) if entry.target else None, closes, pipeline)

    @classmethod
    def confirm(
        cls, target: Target, *, agent_id: str, **values: Unpack[_Annotation]
    ) -> AnnotationResult:
        """Records that the target was borne out. It takes the keywords of `append`."""
        return cls.append(agent_id=agent_id, kind="confirm", target=target, **values)

    @classmethod
    def supersede(
        cls, target: Target, *, agent_id: str, **values: Unpack[_Annotation]
    ) -> AnnotationResult:
        """Closes the target at `at`, and records the `statement` that replaces it."""
        return cls.append(agent_id=agent_id, kind="supersede", target=target, **values)

    @classmethod
    def retract(
        cls, target: Target, *, agent_id: str, **values: Unpack[_Annotation]
    ) -> AnnotationResult:
        """Closes the target at `at`, with nothing in its place."""
        return cls.append(agent_id=agent_id, kind="retract", target=target, **values)

    @classmethod
    def annotations_for(cls, entry: Target) -> QueryBuilder[JournalEntry]:
        """The entries that target this one, in the order written."""
        key = key_text(entry)
        return JournalEntry.query.filter(agent_id__in=_partition(key), target=key)

    @classmethod
    def chain(cls, entry: Target) -> list[Any]:
        """The entries that closed one another, oldest first."""
        found = JournalEntry.query.get(entry)
        return [] if found is None else SupersessionProtocol.chain(found)


def _target_key(agent_id: str, target: Target) -> str:
    key = key_text(target)
    return entry_key(checked_agent(agent_id), key) if key.isalnum() else key


def _partition(key: str) -> tuple[str | None, ...]:
    if (partition := JournalEntry._meta.partition_of(key)) is None:
        raise InvalidValue(f"{key!r} is not the key of a journal entry")
    return partition


def _target_of(entry: JournalEntry) -> JournalEntry:
    """The target as it is stored. If that starts later than now, so does the entry."""
    table = entry._locate()[0]
    if _partition(entry.target) != table.partition:
        raise CrossPartitionError(f"{entry.target} is another agent's entry")
    now, (row,) = operations.get(table, [entry.target]).timed()
    if not row:
        raise InvalidValue(f"the target {entry.target} is not in the journal")
    target = JournalEntry._load(table, entry.target, row)
    if entry.validity is None:
        entry.validity = target.validity if target.validity > now else None
    elif entry.validity < target.validity:
        raise ValidityCloseBeforeStartError(
            f"{entry.target} starts at {target.validity}, so at cannot be {entry.validity}"
        )
    return target


def _write(
    entry: JournalEntry, target: JournalEntry | None, closes: bool, pipeline: AnyPipeline | None
) -> AnnotationResult:
    coupled, plan = ledger.is_coupled(), SavePlan(entry)
    entry._admit(plan)
    steps = plan.steps()
    saved, closes = len(steps), closes and coupled
    if target is not None:
        steps += ledger.closing(target, entry, entry) if closes else []
        steps += [ledger.still_stored(target), new_revision(entry.agent_id)]

    def finish(results: list[Any]) -> bool:
        plan.finish(results[:saved])
        if target is not None:
            _follow(entry)
        return closes and bool(results[saved])

    if pipeline is None:
        return AnnotationResult(entry, submit(steps, finish, None), coupled)
    position = enqueue(steps, finish, pipeline)
    return AnnotationResult(entry, None, coupled, pipeline, position if closes else None)


def _follow(annotation: JournalEntry) -> None:
    """The annotation is stored by now, so an error here must not make its caller repeat it."""
    try:
        with use_store(annotation._locate()[0].store):
            reconciler.follow(annotation)
    except StoreError as error:
        _log.warning("a class is out of date until the next replay, because %s", error)
