"""Reads the sizes of a real transcript. Unlike an ingest, it needs tool results and thinking."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ebbtide import _files
from ebbtide.cli._readers.files import _OTHER_SUFFIXES, read_text
from ebbtide.cli._readers.json_values import parse_values
from ebbtide.cli._readers.records import _fields, located, read_records
from ebbtide.compaction._items import read_items
from ebbtide.conversation._transcript import is_dialogue, is_transcript_line
from ebbtide.exceptions import InvalidValue
from ebbtide.lab._compaction.conversations import Turn, turns_of
from ebbtide.retrieval._budget import estimate_tokens


def read_turns(path: str) -> tuple[list[Turn], list[str]]:
    """The file as one conversation, and notes on it. "-" is standard input."""
    with _files.reading(path):
        if (suffix := Path(path).suffix.lower()) in _OTHER_SUFFIXES:
            raise InvalidValue(f"cannot read {suffix} files; give JSON or JSON Lines")
        messages, notes = _messages(read_text(path))
        turns = turns_of(read_items(messages, estimate_tokens))
        if not any(turn.kind == "assistant" for turn in turns):
            raise InvalidValue("it has no message of an assistant, so there is no call to price")
        return turns, notes


def _messages(text: str) -> tuple[list[object], list[str]]:
    values, broken = parse_values(text)
    items: list[Any] = [item for _, v in values for item in (v if isinstance(v, list) else [v])]
    if lines := list(filter(is_transcript_line, items)):
        said = [{**line["message"], "role": line["type"]} for line in filter(is_dialogue, lines)]
        return list(said), [f"skipped {problem}" for problem in broken]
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
        isinstance(item, dict) and "type" not in item and not names.isdisjoint(_fields(item))
    )


def _unwrapped(item: Any) -> Iterator[object]:
    """The messages of a request's body, or else whatever an ingest would find."""
    fields = {"messages": item} if isinstance(item, list) else _fields(item)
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
