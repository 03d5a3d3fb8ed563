"""Reads a call's arguments, from a JSON body or from a query string."""

import json
import math
import re
from functools import cache
from typing import Any, NoReturn
from urllib.parse import parse_qs

from pydantic import ValidationError
from starlette.requests import Request

from ebbtide import _checks
from ebbtide._json import unique_keys
from ebbtide.constants import MAX_NESTING
from ebbtide.exceptions import InvalidValue, quoted
from ebbtide.service._problems import Problem
from ebbtide.service._shapes import Arguments

# Room for the deepest metadata, within a message within a call.
_DEEPEST = MAX_NESTING + 8
_TOO_DEEP = f"it is nested more than {_DEEPEST} deep"
_MOST_FAULTS = 5
# Shorter numbers are more likely a year or a compact date.
_EPOCH_SECONDS = re.compile(r"[0-9]{9,}(\.[0-9]*)?")


def arguments(shape: type[Arguments], request: Request, body: bytes) -> dict[str, Any]:
    """Only those that were given, so that the defaults are `Memory`'s."""
    query = request.scope["query_string"]
    is_get = request.method != "POST"
    if body if is_get else query:
        raise Problem("bad_request", "give arguments in the query with GET, or as JSON with POST")
    given = _from_query(shape, query) if is_get else _from_body(request, body)
    if len(given) > len(shape.model_fields) + _MOST_FAULTS:
        raise Problem("invalid_argument", f"the call takes {_names(shape)}, and no more")
    try:
        # All of a query is text, which pydantic converts unless it is strict.
        checked = shape.model_validate(given, strict=not is_get)
    except ValidationError as error:
        raise Problem("invalid_argument", _faults(shape, error)) from None
    if is_get:
        return {name: getattr(checked, name) for name in given}
    if "items" in given:
        given["items"] = [_given(one) if isinstance(one, dict) else one for one in given["items"]]
    return _given(given)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """Many clients write null for an argument that they leave out."""
    return {name: value for name, value in fields.items() if value is not None}


@cache
def types_of(shape: type[Arguments]) -> dict[str, set[str]]:
    """The JSON types that each argument may have."""
    return {
        name: {one.get("type") for one in schema.get("anyOf", [schema])}
        for name, schema in shape.model_json_schema()["properties"].items()
    }


def _from_body(request: Request, body: bytes) -> dict[str, Any]:
    if not body:
        return {}
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        raise Problem("wrong_content_type", "send the body with `Content-Type: application/json`")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Problem("wrong_content_type", "send the body without compression")
    if not isinstance(given := _parsed(body, "the body"), dict):
        raise Problem("invalid_argument", "the body must be a JSON object of the call's arguments")
    return given


def _from_query(shape: type[Arguments], query: bytes) -> dict[str, Any]:
    try:
        pairs = parse_qs(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Problem("bad_request", "the query must be percent-encoded UTF-8") from None
    given: dict[str, Any] = {}
    for name, values in pairs.items():
        types = types_of(shape).get(name, ())
        if "array" in types:
            given[name] = values
        elif len(values) > 1:
            raise Problem("invalid_argument", f"{quoted(name)} is given more than once")
        elif "object" in types:
            given[name] = _parsed(values[0].encode(), name)
        elif "number" in types and _EPOCH_SECONDS.fullmatch(values[0]):
            given[name] = float(values[0])
        else:
            given[name] = values[0]
    return given


def _parsed(written: bytes, what: str) -> object:
    try:
        value = json.loads(
            written.decode(),
            object_pairs_hook=unique_keys,
            parse_constant=_refuse_constant,
            parse_int=_whole,
        )
        return _checked(value, _DEEPEST)
    except (ValueError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else error
        raise Problem("bad_request", f"{what} cannot be read as JSON: {cause!s:.200}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidValue(f"{name} is not a JSON number")


def _whole(digits: str) -> int:
    _require_finite(float(digits))
    return int(digits)


def _require_finite(number: float) -> None:
    if math.isinf(number):
        raise InvalidValue("a number is too large")


def _checked(value: object, depth: int) -> object:
    """Refuses what Python's parser lets through. JavaScript often cuts an emoji in half."""
    if isinstance(value, float):
        _require_finite(value)
    if not isinstance(value, dict | list):
        return _checks.mended(value)
    if not depth:
        raise InvalidValue(_TOO_DEEP)
    if isinstance(value, list):
        return [_checked(item, depth - 1) for item in value]
    return {_checks.mended(name): _checked(item, depth - 1) for name, item in value.items()}


def _names(shape: type[Arguments]) -> str:
    return ", ".join(shape.model_fields) or "nothing"


def _faults(shape: type[Arguments], error: ValidationError) -> str:
    faults: dict[str, list[str]] = {}
    for fault in error.errors(include_url=False, include_input=False)[:_MOST_FAULTS]:
        name, *within = fault["loc"]
        message = fault["msg"].replace("Input should", "should").lower()
        if fault["type"] in ("extra_forbidden", "missing"):
            message = "is required" if fault["type"] == "missing" else "is unknown"
            if within:
                message = f"has a part {quoted(within[-1])} that {message}"
            elif fault["type"] == "extra_forbidden":
                message += f" (the call takes {_names(shape)})"
        place = "".join(f"[{part}]" for part in within if isinstance(part, int))
        faults.setdefault(quoted(name) + place, []).append(message)
    # A value that may be of several types fails once for each.
    return "; ".join(f"{name} {', or '.join(messages)}" for name, messages in faults.items())
