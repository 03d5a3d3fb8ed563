"""Parses JSON and JSON Lines, and says where and why a value is broken."""

import json
import re

from ebbtide._json import unique_keys
from ebbtide.exceptions import InvalidValue

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")  # Joined files keep their byte-order marks.
_ONE_LINE_THEN_OBJECT = re.compile(r"\{.+\n+\{")

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)


def parse_values(text: str) -> tuple[list[tuple[int, object]], list[str]]:
    """The top-level values, each with its first line, and an error for each broken one.

    After a broken value, parsing goes on at the next line that starts an object.
    """
    values: list[tuple[int, object]] = []
    broken: list[str] = []
    line, counted, at = 1, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        # JSON's errors count lines from the top, which is slow for a file of many broken lines.
        stop = text.find("\n{", start) if broken else -1
        source, offset = (text, 0) if stop < 0 else (text[start:stop], start)
        try:
            value, end = _DECODER.raw_decode(source, start - offset)
        except (ValueError, RecursionError) as error:
            broken.append(_described(error, line, start - offset))
            if (at := text.find("\n{", start)) < 0:
                break
        else:
            values.append((line, value))
            at = end + offset
    return values, broken


def _described(error: Exception, line: int, start: int) -> str:
    if isinstance(error, InvalidValue):
        return f"line {line}: {error}"
    if not isinstance(error, json.JSONDecodeError):
        cause = "is nested too deeply" if isinstance(error, RecursionError) else "has a huge number"
        return f"line {line}: the JSON {cause}"
    ran_into_next_line = _ONE_LINE_THEN_OBJECT.match(error.doc, start, error.pos + 1)
    if ran_into_next_line or not error.doc[error.pos :].strip():
        return f"line {line}: not valid JSON: the value that starts here is cut short"
    line += error.doc.count("\n", start, error.pos)
    return f"line {line}, column {error.colno}: not valid JSON: {_cause(error)}"


def _cause(error: json.JSONDecodeError) -> str:
    """Names the usual slips of JSON written by hand, which the parser only calls unexpected."""
    found = error.doc[error.pos : error.pos + 2]
    if found.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if found == "``":
        return "remove the Markdown fence around it"
    if found.startswith(("'", "“", "”")):
        return 'strings need plain double quotes (")'
    if found.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before this bracket"
    if error.msg.startswith("Invalid control") and found.startswith("\n"):
        return "the line ends inside a string"
    return re.sub(r"( starting)? at$", "", error.msg[0].lower() + error.msg[1:])
