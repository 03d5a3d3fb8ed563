"""The stored classes of equivalent claims. Both models can be rebuilt from the journal."""

import uuid
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from ebbtide.claims._entries import UNTIL, JournalEntry
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.models import _reading
from ebbtide.models._selection import Selection, all_of
from ebbtide.models._shortcuts import (
    FloatField,
    IndexedField,
    IntField,
    KeyField,
    StringField,
    TagField,
)
from ebbtide.models.base import Model
from ebbtide.store import _engines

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
    scope = {"filter": all_of([*filter(None, [condition]), {"null": UNTIL}])}
    found = _engines.ask_mirror(table, "select", {"scope": scope})
    return _reading.load(JournalEntry, [(table, one) for one in found])


def confirmations(agent_id: str, keys: list[str]) -> Counter[str]:
    return Counter(one.target for one in open_entries(agent_id, kind="confirm", target__in=keys))
