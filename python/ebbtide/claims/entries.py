"""The rows of the provenance journal, and what a claim is about."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.fields.append_only import AppendOnlyMixin
from ebbtide.fields.event_stream import EventStreamMixin
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import (
    AutoKeyField,
    BooleanField,
    FloatField,
    IndexedField,
    KeyField,
    SortedField,
    StringField,
    TagField,
)
from ebbtide.models.saving import SavePlan, stored_cells
from ebbtide.privacy.firewall import Firewall
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.privacy.scanner import NeverRecordVerdict
from ebbtide.store.cells import NEXT, UNTIL

# Tags that extraction adds for its own use. They name no subject.
CANDIDATE_TAG, RESOLUTION_TAG = "cand:", "res:"
# The cells of the field `validity`.
ENDS, SUCCESSOR = "validity" + UNTIL, "validity" + NEXT


class _Rules(NamedTuple):
    targetless: bool = False
    closing: bool = False


_CORE_KINDS = {
    "assert": _Rules(targetless=True),
    "confirm": _Rules(),
    "supersede": _Rules(closing=True),
    "retract": _Rules(closing=True),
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
    # Erasure is built on this model, so the package sets this as it is imported.
    _erase: ClassVar[Callable[["JournalEntry"], bool]]
    _kinds: ClassVar[dict[str, _Rules]] = {**_CORE_KINDS, "merge": _Rules(), "disjoin": _Rules()}

    class Meta:
        partition_by = "agent_id"

    @classmethod
    def register_kind(cls, name: str, *, targetless: bool = False, closing: bool = False) -> None:
        """Adds a kind of entry, for this process. A closing kind ends its target's validity."""
        kind = _Rules(bool(targetless), bool(closing))
        if not _checks.name(name, "a kind").strip() or name in _CORE_KINDS:
            raise InvalidValue(f"the kind {name!r} is blank or built in")
        if all(kind):
            raise InvalidValue(f"the kind {name!r} cannot close a target that it does not have")
        if cls._kinds.setdefault(name, kind) != kind:
            raise InvalidValue(f"the kind {name!r} is registered already, with other flags")

    @classmethod
    def hard_delete(cls, instance: Model) -> bool:
        """Erases an entry, and all that was made from its text. Returns whether it existed."""
        return JournalEntry._erase(checked_entry(instance))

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

    def _checked_kind(self) -> _Rules:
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


STABLE_TYPES = ("preference", "trait", "relationship", "goal", "procedure")
CLAIM_TYPES = (*STABLE_TYPES, "deadline", "note")


def known_type(claim_type: object) -> str:
    name = str(claim_type).strip().lower()
    return name if name in CLAIM_TYPES else "note"


def claim_slot(agent_id: str, subject: str, claim_type: str | None) -> str:
    """Claims compete only within a slot: one agent, one subject and one type."""
    name = f"{agent_id}|{subject}|{known_type(claim_type)}"
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def subject_of(entry: JournalEntry) -> str:
    return next(iter(entry._topics), "")


def slot_for_entry(entry: JournalEntry) -> str:
    """The slot of an entry's first subject and its type."""
    return claim_slot(checked_entry(entry).agent_id, subject_of(entry), entry.claim_type)


class ClaimStanding(NamedTuple):
    """What counts for a claim in a contest. Each name is the basis of a win on it."""

    rule0_stated: bool
    confirmations: int
    recency: float


def compare(
    challenger: ClaimStanding, incumbent: ClaimStanding, claim_type: object
) -> tuple[bool, str]:
    """Whether the challenger wins, and on what basis. Nobody wins a `tie`."""
    bases = {"note": (), "deadline": ("rule0_stated", "recency")}
    for basis in bases.get(known_type(claim_type), ClaimStanding._fields):
        ours, theirs = getattr(challenger, basis), getattr(incumbent, basis)
        if ours != theirs:
            return ours > theirs, basis
    return False, "tie"


class ResolutionRecord(Model):
    """One candidate's resolution, and the context that it was made in."""

    agent_id = KeyField()
    turn_id = KeyField()
    candidate_id = KeyField()
    entry_id = IndexedField(default="")
    status = IndexedField()
    statement = StringField()
    verbatim = StringField()
    references_json = StringField(default="[]")
    valid_from = FloatField()
    degraded = BooleanField(default=False)
    speaker = StringField()
    captured_at = FloatField()
    timezone = StringField()
    window_truncated = BooleanField(default=False)
    written_at = SortedField(auto_now=True)

    class Meta:
        partition_by = "agent_id"
