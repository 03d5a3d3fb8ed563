"""The rows of the provenance journal."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.fields.append_only import AppendOnlyMixin
from ebbtide.fields.event_stream import EventStreamMixin
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models._saving import SavePlan, stored_cells
from ebbtide.models._shortcuts import (
    AutoKeyField,
    BooleanField,
    IndexedField,
    KeyField,
    SortedField,
    StringField,
    TagField,
)
from ebbtide.models.base import Model
from ebbtide.privacy._firewall import Firewall
from ebbtide.privacy._scanner import NeverRecordVerdict
from ebbtide.privacy.never_record import NeverRecordMixin

# Tags that extraction adds for its own use. They name no subject.
CANDIDATE_TAG, RESOLUTION_TAG = "cand:", "res:"
UNTIL = "validity#until"


class Kind(NamedTuple):
    targetless: bool = False
    closing: bool = False


_CORE_KINDS = {
    "assert": Kind(targetless=True),
    "confirm": Kind(),
    "supersede": Kind(closing=True),
    "retract": Kind(closing=True),
}


class JournalEntry(AppendOnlyMixin, NeverRecordMixin, EventStreamMixin, Model):
    """A claim, or an annotation of the entry whose key is `target`. ProvenanceJournal writes them.

    `verbatim` is what was said and `statement` what it was taken to mean. `stated` is False for
    what was inferred.
    """

    entry_id = AutoKeyField()
    agent_id = KeyField()
    captured_at = SortedField(auto_now_add=True)
    verbatim = StringField(default="")
    statement = StringField(default="")
    payload = StringField(default="")
    subjects = TagField()
    stated = BooleanField(default=True)
    validity = ValidityField()
    turn_id = IndexedField()
    speaker = IndexedField()
    kind = IndexedField(default="assert")
    target = IndexedField()
    claim_type = IndexedField()

    _stream_name = "journal"
    _stream_metadata_fields = ("agent_id", "kind", "target")
    _kinds: ClassVar[dict[str, Kind]] = {**_CORE_KINDS, "merge": Kind(), "disjoin": Kind()}

    class Meta:
        partition_by = "agent_id"

    @classmethod
    def register_kind(cls, name: str, *, targetless: bool = False, closing: bool = False) -> None:
        """Adds a kind of entry, for this process. A closing kind ends its target's validity."""
        kind = Kind(bool(targetless), bool(closing))
        if not _checks.name(name, "a kind").strip() or name in _CORE_KINDS:
            raise InvalidValue(f"the kind {name!r} is blank or built in")
        if all(kind):
            raise InvalidValue(f"the kind {name!r} cannot close a target that it does not have")
        if cls._kinds.setdefault(name, kind) != kind:
            raise InvalidValue(f"the kind {name!r} is registered already, with other flags")

    @classmethod
    def hard_delete(cls, instance: Model) -> bool:
        """Erases an entry, and all that was made from its text. Returns whether it existed."""
        # Erasure is built on this model.
        from ebbtide.claims._erasure import erase_entry

        return erase_entry(checked_entry(instance))

    @property
    def _text(self) -> str:
        return str(self.statement if self.statement.strip() else self.verbatim)

    @property
    def _topics(self) -> list[str]:
        own = (CANDIDATE_TAG, RESOLUTION_TAG)
        return sorted(tag for tag in self.subjects if not tag.startswith(own))

    def _state(self, cell: str) -> Any:
        """A cell of the server's, as it was when this copy was read."""
        return (stored_cells(self) or {}).get(cell)

    def _checked_kind(self) -> Kind:
        if not (self.agent_id or "").strip():
            raise InvalidValue("a journal entry needs an agent_id")
        if (kind := self._kinds.get(self.kind)) is None:
            raise InvalidValue(f"kind is one of {', '.join(self._kinds)}, not {self.kind!r}")
        if kind.targetless == bool(self.target):
            needs = "takes no target" if kind.targetless else "needs a target"
            raise InvalidValue(f"an entry of the kind {self.kind!r} {needs}")
        if self.kind == "assert" and not self._text.strip():
            raise InvalidValue("an assert needs a statement or a verbatim")
        return kind

    def _plan_append_only(self, plan: SavePlan) -> None:
        super()._plan_append_only(plan)
        self._checked_kind()

    def _first_secret(self, plan: SavePlan | None = None) -> NeverRecordVerdict | None:
        return next(filter(None, self._scans()), None)

    def _scans(self) -> Iterator[NeverRecordVerdict | None]:
        """Ids may be random without being secrets."""
        verdict = Firewall().verdict
        yield verdict((self.statement, self.verbatim, self.payload))
        ids = (self.agent_id, self.entry_id, self.turn_id, self.speaker, self.target)
        yield verdict((*ids, self.kind, self.claim_type), is_key=True)
        for tag in self.subjects or ():
            is_id = tag.startswith(CANDIDATE_TAG) or tag == (self.speaker or "").casefold()
            yield verdict(tag, is_key=is_id)


def checked_entry(entry: object) -> JournalEntry:
    if not isinstance(entry, JournalEntry):
        raise InvalidType(f"expected a JournalEntry, not {type(entry).__name__}")
    return entry


def checked_agent(agent_id: object) -> str:
    """An agent's id as its partition spells it."""
    agent = JournalEntry._meta.part("agent_id", agent_id)
    if agent is None or not agent.strip():
        raise InvalidValue("agent_id must not be empty")
    return agent


def entry_key(agent_id: str, entry_id: str) -> str:
    return JournalEntry._meta.locate({"agent_id": agent_id, "entry_id": entry_id})[0]
