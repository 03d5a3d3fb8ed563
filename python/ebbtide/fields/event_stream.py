"""Tells a stream of each change to a model's records."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import ModelException, quoted
from ebbtide.models.field import Field, field_names
from ebbtide.models.meta import ModelMeta
from ebbtide.models.mixin import ModelMixin
from ebbtide.models.saving import SavePlan
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.store import cells
from ebbtide.store.pipeline import AnyPipeline, nothing
from ebbtide.store.table import Step, Table, ignored
from ebbtide.streams import events

__all__ = ["EventStreamMixin"]


class EventStreamMixin(ModelMixin):
    """Each change adds an event to `stream:{_stream_name}`, in the script that makes the change.

    `_stream_partition_field` adds `:{value}` to that name. `_stream_metadata_fields` are copied
    from the stored record into each event. A partition keeps about `_stream_max_length` of a
    model's events, or with None all. The settings are read when the class is defined.
    """

    _stream_name: ClassVar[str] = "mutations"
    _stream_partition_field: ClassVar[str | None] = None
    _stream_max_length: ClassVar[int | None] = events.DEFAULT_MAX_LENGTH
    _stream_metadata_fields: ClassVar[Any] = ()

    @classmethod
    def _declare_stream(cls, meta: ModelMeta) -> dict[str, Any]:
        """The settings as lua/lib/streams/events.lua takes them."""
        by, keep = cls._stream_partition_field, cls._stream_max_length
        if by is not None and _stored(meta, by, "_stream_partition_field").type not in (str, int):
            raise ModelException(f"_stream_partition_field needs text or an int, unlike {by}")
        names = field_names(cls._stream_metadata_fields, "_stream_metadata_fields")
        fields = [_stored(meta, name, "_stream_metadata_fields") for name in names]
        return {
            "model": meta.name,
            "name": "stream:" + _checks.name(cls._stream_name, "_stream_name"),
            "by": by,
            "keep": events.retention(keep, "_stream_max_length"),
            "metadata": {
                one.name: cells.NULL if one._absent is None else one._absent for one in fields
            },
        }

    def _plan_event(self, plan: SavePlan) -> None:
        if (by := self._stream_partition_field) and plan.values.get(by) is not None:
            _checks.text(str(plan.values[by]), by, MAX_NAME_BYTES)
        details = {"changed_fields": ",".join(plan.selected or ())}
        if self._stored_key not in (None, plan.key):
            details["previous_pk"] = str(self._stored_key)
        plan.args["event"] = events.event_cells(details)

    def publish_event(
        self,
        op: str,
        extra_fields: Mapping[str, object] | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> None:
        """Adds an event of your own about this saved record. NeverRecordMixin screens it."""
        fields = {} if extra_fields is None else extra_fields
        op, details = _checks.name(op, "op"), events.event_cells(fields)
        if not (isinstance(self, NeverRecordMixin) and self._drops([op, dict(fields)], pipeline)):
            self._write(_report(*self._locate(), op, details), nothing, pipeline)

    # Popoto's name for it.
    _xadd_event = publish_event


def _report(table: Table, key: str, op: str, details: Mapping[str, bytes]) -> Step[None]:
    return Step(table, "write.report", {"key": key, "op": op, "details": details}, ignored)


def _stored(meta: ModelMeta, name: str, setting: str) -> Field:
    if name not in meta.stored_fields:
        raise ModelException(
            f"{setting} names {quoted(name)}, which is no stored field of {meta.name}"
        )
    return meta.stored_fields[name]
