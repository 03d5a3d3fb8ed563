"""Turns the ids that a person types, which may be only their first characters, into whole ones."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.scope import checked_id
from ebbtide.store import operations
from ebbtide.store.cells import text_in, unpack_row
from ebbtide.store.tombstones import buried_in

_SHORTEST, _MOST_LISTED, _SHOWN_CHARS = 4, 8, 40
_COMMIT = "git:"


def line_ids(memory: Memory, typed: Iterable[str]) -> list[str]:
    """Each once, with any "@n" that names a line of the entry."""
    ids = _Ids(memory)
    return list(dict.fromkeys("".join(ids.whole(one)) for one in typed))


def entry_ids(memory: Memory, typed: Iterable[str], *, takes_lines: bool = False) -> list[str]:
    """Each once. With `takes_lines`, the id of a line stands for its entry."""
    ids, found = _Ids(memory), []
    for one in typed:
        entry, line = ids.whole(one)
        if line and not takes_lines:
            raise InvalidValue(f"{one!r} is one line, and this takes its whole entry: give {entry}")
        found.append(entry)
    return list(dict.fromkeys(found))


def completed(start: str, texts: Mapping[str, str]) -> str | None:
    """The one id among those of `texts` that starts so, if there is any."""
    matches = sorted(id for id in texts if _fits(start, id))
    if len(matches) > 1:
        listed = [f"{id} {texts[id][:_SHOWN_CHARS]!r}" for id in matches[:_MOST_LISTED]]
        listed += ["and more"] * (len(matches) > _MOST_LISTED)
        raise InvalidValue(f"{len(matches):,} ids start with {start!r}: {', '.join(listed)}")
    return next(iter(matches), None)


def _is_too_short(start: str) -> bool:
    return len(start.removeprefix(_COMMIT)) < _SHORTEST


def _fits(start: str, id: str) -> bool:
    """A commit goes by its hash too."""
    return id.startswith((start, _COMMIT + start)) and not _is_too_short(start)


class _Ids:
    """A bank's ids. Only one that is not whole makes it load the bank."""

    def __init__(self, memory: Memory) -> None:
        self._bank = bank_of(memory)

    def whole(self, typed: str) -> tuple[str, str]:
        """The entry's id, and the "@n" after it or nothing."""
        if self._is_whole(checked_id(typed)):
            return typed, ""
        start, _, place = typed.rpartition("@")
        if not (start and place.isascii() and place.isdigit()):
            return self._completed(typed), ""
        return start if self._is_whole(start) else self._completed(start), f"@{place}"

    def _is_whole(self, id: str) -> bool:
        return operations.known(self._bank.table, [id]).run()[0]

    def _completed(self, start: str) -> str:
        if _is_too_short(start):
            unknown = self._bank.not_found(start)
            raise NotFound(f"{unknown}: give at least {_SHORTEST} characters of an id")
        texts = {id: _text(row) for id, row in self._rows.items() if _fits(start, id)}
        if (id := completed(start, texts)) is None:
            raise self._bank.not_found(start)
        return id

    @cached_property
    def _rows(self) -> dict[str, bytes]:
        """Of the current, the past and the evicted entries."""
        with self._bank.table.mirror() as mirror:
            stored = {one.key: one.row for one in mirror.select({})}
        return stored | {one.key: one.row for one in buried_in(self._bank.table)}


def _text(row: bytes) -> str:
    return text_in(unpack_row(row)["text"])
