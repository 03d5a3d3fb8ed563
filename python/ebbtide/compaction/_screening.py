"""Copies a message as plain data, less what the firewall keeps from archives and summaries."""

import base64
import dataclasses
import json
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

from ebbtide.compaction._items import Item, searchable_text
from ebbtide.compaction._marker import read_summary
from ebbtide.exceptions import InvalidValue
from ebbtide.privacy import _fence
from ebbtide.privacy._firewall import Firewall, Policy, Refusal

# By the type of its block, the field that holds a model's encrypted thinking.
_SEALED = {"thinking": "signature", "redacted_thinking": "data", "reasoning": "encrypted_content"}
# The firewall takes the base64 of a data URL for a file, and not for a key.
_AS_URL = "data:;base64,"


class Screened(NamedTuple):
    """With a `refusal`, nothing of the message may be passed on."""

    item: Item
    data: Any = None
    text: str = ""
    speaker: str = ""
    source_id: str = ""
    redacted: int = 0
    refusal: Refusal | None = None


def screened(item: Item, secrets: Policy) -> Screened:
    try:
        plain = json.loads(json.dumps(item.original, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidValue(f"a message cannot be written as JSON: {error}") from None
    firewall, message = Firewall(secrets), item.message
    try:
        data = _through(firewall, _without_recalled(plain), is_summary=bool(item.summary))
        redacted, text = firewall.redacted, searchable_text(data).strip()
        speaker = firewall.label(message.speaker or message.role)
        source_id = firewall.label(message.id or "")
        return Screened(item, data, text and firewall.text(text), speaker, source_id, redacted)
    except Refusal as refusal:
        return Screened(item, refusal=refusal)


def _through(firewall: Firewall, message: Any, *, is_summary: bool) -> Any:
    """What an API encodes looks like a secret, and must not cost a message or its picture."""
    if is_summary:
        return firewall.metadata(_without_refused_lines(message, firewall))
    for block in _blocks(message):
        # Sealed thinking cannot be screened, so it goes. It is no secret of the user's.
        if (name := _SEALED.get(str(block.get("type")))) and name in block:
            block[name] = Firewall().metadata(block[name])
    for source in _pictures(message):
        source["data"] = _AS_URL + source["data"]
    data = firewall.metadata(message)
    for source in _pictures(data):
        source["data"] = source["data"].removeprefix(_AS_URL)
    return data


def _blocks(value: object) -> Iterator[dict[str, Any]]:
    """A message and the blocks of its content, but nothing in a tool's arguments."""
    if isinstance(value, dict):
        yield value
        if isinstance(content := value.get("content"), list):
            for block in content:
                yield from _blocks(block)


def _pictures(message: object) -> Iterator[dict[str, Any]]:
    """The sources of Anthropic's pictures and PDFs."""
    for block in _blocks(message):
        source: Any = block.get("source")
        is_media = block.get("type") in ("image", "document") and isinstance(source, dict)
        if is_media and source.get("type") == "base64" and isinstance(source.get("data"), str):
            yield source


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
