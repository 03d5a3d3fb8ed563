"""Shows an assembly's records in a format, within a token budget."""

import json
import logging
from collections.abc import Callable, Mapping
from html import escape
from typing import NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue, quoted
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import AutoKeyField
from ebbtide.retrieval import budget
from ebbtide.retrieval.budget import TokenCounter
from ebbtide.retrieval.recall import Match

Values = Mapping[str, object]

# The C encoder cannot indent, but its separators can do the same for a flat record. That saves a
# fifth of an `assemble` of ten records.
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


_log = logging.getLogger(__name__)


class Presenter:
    """Only each record's own text counts towards the budget, not bullets or wrappers."""

    def __init__(
        self,
        output_format: str,
        content_field: str | None,
        max_tokens: int | None,
        counter: TokenCounter | None,
    ) -> None:
        if counter is not None and not callable(counter):
            raise InvalidType("token_counter must be a function from text to a count")
        if not isinstance(output_format, str) or output_format not in FORMATS:
            raise InvalidValue(
                f"output_format is one of {', '.join(FORMATS)}, not {quoted(output_format)}"
            )
        self.format = FORMATS[output_format]
        self._content_field = content_field
        self._most = None if max_tokens is None else _checks.whole(max_tokens, "max_tokens", 0)
        self._counter = budget.checked_counter(counter)

    def select(self, records: list[Model], match: Match | None) -> tuple[dict[int, str], int]:
        """The text of each record that fits, by its position, and their total cost.

        A record that does not fit is passed over, but the first is cut to an excerpt, around
        its `match`.
        """
        kept, total = {}, 0
        for position, record in enumerate(records):
            values = {name: value for name, value in record.to_dict().items() if value is not None}
            name = self._content_name(record, values)
            text: str | None = self.format.record(values, str(values.get(name, "")).strip())
            cost = self._cost(text or "")
            if self._most is not None and total + cost > self._most:
                text = self._excerpt(values, name, match, self._most) if position == 0 else None
                cost = self._cost(text) if text else 0
            if text is not None:
                kept[position], total = text, total + cost
        return kept, total

    def _content_name(self, record: Model, values: dict[str, object]) -> str:
        for name in (self._content_field, "content"):
            if name in values:
                return str(name)
        texts = {name: value for name, value in values.items() if isinstance(value, str)}
        # A random key would often be the longest string, and it says nothing.
        for field in record._meta.fields_of(AutoKeyField):
            texts.pop(field.name, None)
        return max(texts, key=lambda name: len(texts[name]), default="content")

    def _excerpt(
        self, values: dict[str, object], name: str, match: Match | None, most: int
    ) -> str | None:
        """Cuts the content. If the other fields leave it under half the budget, they go."""
        content, focus = str(values.get(name, "")), 0
        if match is not None and name == self._content_field:
            start = budget.span_in_characters(content, match.span)[0]
            focus = budget.focus_of(content, match.why.terms, start)
        others = (
            values if 2 * self._cost(self.format.record({**values, name: ""}, "")) <= most else {}
        )

        def shown(excerpt: str) -> str:
            return self.format.record({**others, name: excerpt}, excerpt)

        excerpt = budget.cut_to_fit(content, focus, lambda cut: self._cost(shown(cut)) <= most)
        return None if excerpt is None else shown(excerpt)

    def _cost(self, text: str) -> int:
        try:
            return self._counter(text)
        except Exception:  # noqa: BLE001 - the user's counter may fail in any way
            _log.warning("token_counter failed, so the tokens are estimated", exc_info=True)
            return budget.estimate_tokens(text)
