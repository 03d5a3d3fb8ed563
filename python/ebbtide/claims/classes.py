"""The classes of equivalent claims, and each entry's place in one. The journal can rebuild them."""

import json
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Self, TypeVar

from ebbtide.claims.entries import ENDS, ClaimStanding, JournalEntry
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.models import reading
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import (
    FloatField,
    IndexedField,
    IntField,
    KeyField,
    StringField,
    TagField,
)
from ebbtide.models.selection import Selection
from ebbtide.store import engines
from ebbtide.store.cells import SERIAL
from ebbtide.store.mirror import all_of

M = TypeVar("M", bound=Model)


class ClaimMembership(Model):
    """An entry's place in a class.

    A class holds a claim, its restatements and its rivals. Members that say the same thing have
    the same `restates`: the key of the first to say it.
    """

    agent_id = KeyField()
    entry_id = KeyField()
    entry_redis_key = IndexedField()
    class_id = IndexedField()
    claim_slot = IndexedField()
    disjunction_id = IndexedField(default="")
    restates = StringField()

    class Meta:
        partition_by = "agent_id"


class ClaimClass(Model):
    """A class, with the text of its representative and the slots of its live members."""

    agent_id = KeyField()
    local_id = KeyField()
    class_id = IndexedField()
    representative_key = IndexedField(default="")
    member_count = IntField(default=0)
    updated_at = FloatField()
    revision = IntField(default=0)
    statement = StringField()
    slots = TagField()
    keywords = BM25Field(source="statement")

    class Meta:
        partition_by = "agent_id"


def new_class_id(agent_id: str) -> str:
    return f"{agent_id}:{uuid.uuid4().hex}"


def split_class_id(class_id: str) -> tuple[str, str]:
    """The agent, and the id within its partition."""
    agent, _, local_id = class_id.rpartition(":")
    return agent, local_id


def fetch(model: type[M], keys: Iterable[str]) -> list[M]:
    """The stored ones among these records."""
    return [record for record in model.query.get_many(keys) if record is not None]


def open_entries(agent_id: str, **terms: object) -> list[JournalEntry]:
    """The agent's entries that nothing has closed, even if they are yet to start."""
    meta = JournalEntry._meta
    table, condition = meta.table((agent_id,)), Selection(meta, terms.items()).condition
    scope = {"filter": all_of([*filter(None, [condition]), {"null": ENDS}])}
    found = engines.find(table, "select", {"scope": scope})
    return reading.load(JournalEntry, [(table, one) for one in found])


def confirmations(agent_id: str, keys: list[str]) -> Counter[str]:
    return Counter(one.target for one in open_entries(agent_id, kind="confirm", target__in=keys))


@dataclass(frozen=True)
class Decision:
    """The payload of a `merge` or `disjoin` annotation.

    With `restates`, its target takes a place in `class_a`. `class_b` is merged into that class,
    and its members that restate `other` then restate what the target does.
    """

    rationale: str
    class_a: str
    slot: str
    class_b: str = ""
    other: str = ""
    disjunction_id: str = ""
    restates: str = ""

    def __str__(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def of(cls, annotation: JournalEntry) -> Self | None:
        """None for an annotation of these kinds that someone else wrote."""
        try:
            payload = json.loads(annotation.payload)
            return cls(**{field.name: str(payload[field.name]) for field in fields(cls)})
        except (ValueError, TypeError, KeyError):
            return None


@dataclass(eq=False)
class Member:
    """An entry with its place. One that has none yet has an empty `class_id`."""

    entry: JournalEntry
    confirmations: int = 0
    until: float | None = None
    class_id: str = ""
    slot: str = ""
    restates: str = ""
    disjunction_id: str = ""

    @property
    def key(self) -> str:
        return str(self.entry._stored_key)

    @property
    def standing(self) -> ClaimStanding:
        return ClaimStanding(self.entry.stated, self.confirmations, self.entry.captured_at)

    def membership(self) -> ClaimMembership:
        return ClaimMembership(
            agent_id=self.entry.agent_id,
            entry_id=self.entry.entry_id,
            entry_redis_key=self.key,
            class_id=self.class_id,
            claim_slot=self.slot,
            disjunction_id=self.disjunction_id,
            restates=self.restates,
        )


def leaders(members: Iterable[Member]) -> list[Member]:
    """One live member for each thing that a class says. The representative is first."""
    live = [member for member in members if member.until is None]
    live.sort(key=lambda one: (*one.standing[1:], one.entry._state(SERIAL)), reverse=True)
    best: dict[str, Member] = {}
    for member in live:
        best.setdefault(member.restates, member)
    return list(best.values())


def is_disputed(members: list[Member]) -> bool:
    """A dispute is over once its members have closed, or all but one side of a tie."""
    disputes = {one.disjunction_id for one in members if one.until is None} - {""}
    if len(leaders(members)) == 1:
        disputes -= {one.disjunction_id for one in members if one.until is not None}
    return bool(disputes)
