"""Reads a file as a model was sent it, with its tool calls and system prompts."""

from collections.abc import Iterator
from typing import Any

from ebbtide.conversation import transcripts
from ebbtide.conversation.json_values import parse_values
from ebbtide.conversation.records import fields_of, located, read_records
from ebbtide.conversation.source import TABLE_SUFFIXES, on_disk
from ebbtide.conversation.walking import is_of_another_type
from ebbtide.exceptions import InvalidValue


def read_as_sent(path: str) -> tuple[list[object], list[str]]:
    """The file as one conversation, and notes on it."""
    source = on_disk(path)
    if source.suffix in TABLE_SUFFIXES or is_of_another_type(source.suffix):
        raise InvalidValue(f"cannot read {source.suffix} files; give JSON or JSON Lines")
    values, broken = parse_values(source.text)
    items: list[Any] = [item for _, v in values for item in (v if isinstance(v, list) else [v])]
    if host := transcripts.host_of(items):
        found = transcripts.read(host, ((f"item {n}", item) for n, item in enumerate(items, 1)))
        return list(found.messages), [f"skipped {it}" for it in [*broken, *found.skipped]]
    if broken:
        raise InvalidValue(broken[0])
    messages: list[object] = []
    for position, item in enumerate(items, 1):
        with located(f"item {position}"):
            messages += _unwrapped(item)
    whole = sum(map(_is_conversation, items))
    return messages, [f"its {whole:,} conversations are played as one"] if whole > 1 else []


def _is_conversation(item: object) -> bool:
    names = {"messages", "input", "turns", "conversation"}
    return isinstance(item, list) or (
        isinstance(item, dict) and "type" not in item and not names.isdisjoint(fields_of(item))
    )


def _unwrapped(item: Any) -> Iterator[object]:
    """The messages of a request's body, or else whatever an ingest would find."""
    fields = {"messages": item} if isinstance(item, list) else fields_of(item)
    inner = fields.get("messages", fields.get("input"))
    if isinstance(item, dict) and ("role" in item or "type" in item):
        yield item
    elif isinstance(inner, list):
        if prompt := fields.get("system") or fields.get("instructions"):
            yield {"role": "system", "content": prompt}
        for message in inner:
            yield from _unwrapped(message)
    else:
        for conversation in read_records([(1, item)], None):
            yield from conversation.messages
