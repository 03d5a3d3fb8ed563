"""The formats in which `ContextAssembler` shows records."""

import json
from collections.abc import Callable, Mapping
from html import escape
from typing import NamedTuple

Values = Mapping[str, object]

# The C encoder cannot indent, but its separators can do the same for a flat record.
_FLAT_JSON = json.JSONEncoder(separators=(",\n    ", ": "), default=str)
_NESTED = frozenset({list, dict, tuple})


class Format(NamedTuple):
    """How to show one record, given its values and its content text, and how to join those."""

    record: Callable[[Values, str], str]
    join: Callable[[list[str]], str]


def _json_record(values: Values, _: str) -> str:
    if values and _NESTED.isdisjoint(map(type, values.values())):
        return "  {\n    " + _FLAT_JSON.encode(values)[1:-1] + "\n  }"
    return json.dumps([_with_text_keys(values)], indent=2, default=str)[2:-2]


def _with_text_keys(value: object) -> object:
    if isinstance(value, Mapping):
        return {
            name if isinstance(name, str | int | float | None) else str(name): _with_text_keys(item)
            for name, item in value.items()
        }
    return [_with_text_keys(item) for item in value] if isinstance(value, list | tuple) else value


def _xml_record(values: Values, _: str) -> str:
    tags = (f"    <{name}>{escape(str(value), False)}</{name}>\n" for name, value in values.items())
    return f"  <record>\n{''.join(tags)}  </record>"


def _indented(text: str) -> str:
    """Keeps the later lines of a record from passing for records of their own."""
    return "\n  ".join(text.splitlines())


FORMATS = {
    "structured": Format(
        _json_record, lambda records: "[\n" + ",\n".join(records) + "\n]" if records else "[]"
    ),
    "xml": Format(_xml_record, lambda records: "\n".join(("<records>", *records, "</records>"))),
    "natural": Format(
        lambda values, _: _indented(
            ", ".join(f"{name}: {value}" for name, value in values.items())
        ),
        lambda records: "\n".join(f"{at}. {record}" for at, record in enumerate(records, 1)),
    ),
    "content": Format(
        lambda _, content: _indented(content),
        lambda records: "\n".join(f"- {record}" for record in records),
    ),
}
