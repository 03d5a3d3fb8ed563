"""Copies a message as plain data, less what the firewall keeps from archives and summaries."""

import base64
import dataclasses
import json
from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

from ebbtide.compaction._items import Item, searchable_text
from ebbtide.compaction._marker import read_summary
from ebbtide.conversation import _screening
from ebbtide.exceptions import InvalidValue
from ebbtide.privacy import _fence
from ebbtide.privacy._firewall import Firewall, Refusal


class Screened(NamedTuple):
    """With a `refusal`, nothing of the message may be passed on."""

    item: Item
    data: Any = None
    text: str = ""
    speaker: str = ""
    source_id: str = ""
    redacted: int = 0
    refusal: Refusal | None = None


def screened(item: Item, firewall: Firewall) -> Screened:
    """Give it a conversation's messages in order, with one firewall."""
    try:
        plain = _without_recalled(json.loads(json.dumps(item.original, default=_plain)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidValue(f"a message cannot be written as JSON: {error}") from None
    message = item.message
    try:
        if not item.summary:
            _screening.begin(firewall, message, is_result=item.is_result)
        firewall.redacted = 0
        if item.summary:
            plain = _without_refused_lines(plain, firewall)
        data = _screening.screened(plain, firewall.metadata)
        redacted, text = firewall.redacted, searchable_text(data).strip()
        speaker = firewall.label(message.speaker or message.role)
        source_id = firewall.label(message.id or "")
        return Screened(item, data, text and firewall.text(text), speaker, source_id, redacted)
    except Refusal as refusal:
        return Screened(item, refusal=refusal)


def _without_refused_lines(value: Any, firewall: Firewall) -> Any:
    """To refuse a whole summary would lose all that came before it, and its archives' ids."""
    if isinstance(value, dict):
        return {name: _without_refused_lines(field, firewall) for name, field in value.items()}
    if isinstance(value, list):
        return [_without_refused_lines(part, firewall) for part in value]
    if not isinstance(value, str) or not (summary := read_summary(value)):
        return value
    lines = []
    for line in summary.body.split("\n"):
        try:
            lines.append(firewall.text(line) if line.strip() else line)
        except Refusal as refusal:
            firewall.redacted += 1
            lines.append(f"[redacted:{refusal.reason}]")
    return summary._replace(body="\n".join(lines)).text


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    return getattr(value, "__dict__", None) or str(value)


def _without_recalled(value: object) -> object:
    """A copy of a recalled memory would outlive its forgetting."""
    if isinstance(value, dict):
        return {name: _without_recalled(field) for name, field in value.items()}
    if isinstance(value, list):
        return [_without_recalled(part) for part in value]
    return _fence.without_blocks(value) if isinstance(value, str) else value
