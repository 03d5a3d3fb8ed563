"""How each claim's references were resolved, kept beside its journal entry."""

from ebbtide.models._shortcuts import (
    BooleanField,
    FloatField,
    IndexedField,
    KeyField,
    SortedField,
    StringField,
)
from ebbtide.models.base import Model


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
