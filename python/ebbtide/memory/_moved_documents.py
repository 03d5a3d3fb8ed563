"""Knows a document again under another path: moved, renamed, downloaded again or copied."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ebbtide.conversation.contents import Document
from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory.context import DOCUMENT
from ebbtide.memory.schema import EntryRow, has, select
from ebbtide.memory.scope import current
from ebbtide.store.cells import METADATA, text_cell, text_in
from ebbtide.store.mirror import Condition, Mirror

# Metadata that tells the files apart in a thread that a person named.
FILE_ID = "file_id"

# A paragraph that more documents have is a template's, and tells nothing of which one this is.
_MOST_HOLDERS = 8
# What a browser adds to the name of a second download, and an app to that of each export.
_NUMBER = re.compile(r" ?\(\d+\)")
_STAMP = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|20\d\d[-_.]?\d\d[-\d_.T]*")
_ZIP = re.compile(r"([^/\\]*)\.zip/", re.IGNORECASE)


class Kin(NamedTuple):
    """By the threads of new documents: the stored one that each continues, or else resembles."""

    moved: dict[str, str]
    copied: dict[str, str]
    # The documents that a folder or a zip has lost on its way to a new name.
    dropped: list[str]


def stored(mirror: Mirror, among: Condition) -> dict[str, list[EntryRow]]:
    """The current paragraphs of the documents that are known by their paths."""
    conditions = [among, has(METADATA + DOCUMENT), {"null": METADATA + FILE_ID}]
    found = defaultdict(list)
    for row in select(mirror, scope=current() | {"filter": {"all": conditions}}):
        found[text_in(row.cells["thread"])].append(row)
    return found


def within(container: str) -> Condition:
    return {"startswith": ("thread", container)}


def is_gone(path: str) -> bool:
    """A path that leads into a file is that of a zip's member. A shortened one leads nowhere."""
    return os.path.isabs(path) and not any(
        one.is_file() for one in (Path(path), *Path(path).parents)
    )


def kin(
    mirror: Mirror, new: Mapping[str, Document], given: set[str], containers: Iterable[str]
) -> Kin:
    """`given` has every thread of this call. A container is the start of its members' threads."""
    found, taken = Kin({}, {}, []), set(given)
    likeliest = _likeliest(mirror, new)
    held = stored(mirror, {"in": ("thread", list(map(text_cell, likeliest.values())))})
    for path, old in likeliest.items():
        if (share := _share(held[old], new[path])) < 0.5:
            continue
        if old not in taken and _has_moved(old, path, is_whole=share == 1):
            found.moved[path] = old
            taken.add(old)
        else:
            found.copied[path] = old
    for container in containers:
        for old, path in _left_behind(mirror, container, found.moved):
            if old not in taken and _gives_way(old, path):
                taken.add(old)
                if path in new and path not in found.moved:
                    found.moved[path] = old
                else:
                    found.dropped.append(old)
    return found


def _likeliest(mirror: Mirror, new: Mapping[str, Document]) -> dict[str, str]:
    """For each, the stored document with which it shares the most. A like path breaks a tie."""
    texts = {
        it
        for one in new.values()
        for text in one.paragraphs
        for it in (text, without_headings(text))
    }
    holders = defaultdict(set)
    for old, rows in stored(mirror, {"in": ("text", list(map(text_cell, texts)))}).items():
        for row in rows:
            holders[without_headings(row.text)].add(old)
    found = {}
    for path, document in new.items():
        shared: Counter[str] = Counter()
        for text in set(map(without_headings, document.paragraphs)):
            if len(holders[text]) <= _MOST_HOLDERS:
                shared.update(dict.fromkeys(holders[text], len(text)))
        parts = set(Path(path).parts)
        ranks = [(size, len(parts & {*Path(old).parts}), old) for old, size in shared.items()]
        if ranks:
            found[path] = max(ranks)[-1]
    return found


def _share(rows: Sequence[EntryRow], document: Document) -> float:
    """How much of their text the document has. Two days of a diary may read alike."""
    if document.time is not None and any(row.cells["at"] != document.time for row in rows):
        return 0.0
    texts = set(map(without_headings, document.paragraphs))
    theirs = [without_headings(row.text) for row in rows]
    return sum(len(text) for text in theirs if text in texts) / max(sum(map(len, theirs)), 1)


def _has_moved(old: str, path: str, *, is_whole: bool) -> bool:
    """Under another name it must have lost nothing, or it may only follow the same form."""
    names = {_NUMBER.sub("", os.path.basename(one)) for one in (old, path)}
    return (is_whole or len(names) == 1) and _gives_way(old, path)


def _gives_way(old: str, path: str) -> bool:
    """A file that still lies there does so only to a later download of itself."""
    if is_gone(old):
        return True
    zips = [_ZIP.search(one) for one in (old, path)]
    if zips[0] and zips[1]:
        names = {_STAMP.sub("", _NUMBER.sub("", one[1])) for one in zips if one}
        return zips[0][0] != zips[1][0] and len(names) == 1
    return _NUMBER.sub("", old) == _NUMBER.sub("", path)


def _left_behind(mirror: Mirror, container: str, moved: Mapping[str, str]) -> list[tuple[str, str]]:
    """If it has most of the documents of an earlier one: all of those, each with its new path."""
    origins = Counter(
        old.removesuffix(inner)
        for path, old in moved.items()
        if path.startswith(container) and old.endswith(inner := path[len(container) - 1 :])
    )
    for origin, count in origins.most_common(1):
        paths = stored(mirror, within(origin + container[-1]))
        if 2 * count >= len(paths):
            return [(old, container + old[len(origin) + 1 :]) for old in paths]
    return []
