"""Reads the JSON that people edit by hand."""

import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

from ebbtide.exceptions import InvalidType, InvalidValue, UnreadableFile

T = TypeVar("T")


def unique_keys(pairs: list[tuple[str, object]]) -> dict[str, Any]:
    """JSON's parser would keep the last of two equal keys, and lose the other in silence."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise InvalidValue(f"an object has the key {key!r} twice")
    return fields


def read_file(path: str | os.PathLike[str], what: str, checked: Callable[[object], T]) -> T:
    """What `checked` makes of the file's value. Any fault is an `UnreadableFile`."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return checked(json.load(file, object_pairs_hook=unique_keys))
    except (OSError, ValueError, InvalidType, OverflowError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        cause = f"not JSON: {cause}" if isinstance(error, json.JSONDecodeError) else cause
        raise UnreadableFile(f"the {what} in {os.fspath(path)}: {cause}") from None
