"""Knows a document again under another path: moved, renamed or downloaded again."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from ebbtide.conversation import downloads
from ebbtide.conversation.contents import Document
from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory._paragraph_ids import words_of
from ebbtide.memory.context import DOCUMENT
from ebbtide.memory.schema import VALID_UNTIL, EntryRow, has, select
from ebbtide.store.cells import DIGEST, METADATA, text_cell, text_in
from ebbtide.store.mirror import Condition, Mirror

# Metadata. One tells the files apart in a thread that a person named. The other tells an entry
# that left its file from one that a person retracted.
FILE_ID, REMOVED = "file_id", METADATA + "removed"

# A paragraph that more documents have is a template's, and tells nothing of which one this is.
_MOST_HOLDERS = 8


@dataclass(slots=True)
class Moves:
    """Documents, by their threads."""

    # For a new one, the stored one that it goes on from.
    origins: dict[str, str] = field(default_factory=dict)
    # The stored ones that are no more, and the new ones of which the bank has a later download.
    dropped: set[str] = field(default_factory=set)
    outdated: set[str] = field(default_factory=set)


class Finder:
    """`present` has the thread of every file of this call. A container is the start of threads."""

    def __init__(
        self, mirror: Mirror, origin: str, present: set[str], folders: list[str], zips: list[str]
    ) -> None:
        self._mirror, self._origin, self._present = mirror, origin, present
        self._containers, self._zips = folders + zips, tuple(zips)
        self._download_of = cache(downloads.of)

    def moves(self, new: Mapping[str, Document]) -> Moves:
        pairs = self._pairs(new)
        for container in self._containers:
            pairs += self._left_behind(container, pairs, new)
        found, taken = Moves(), set()
        for old, path in pairs:
            if old in taken:
                continue
            if not self._gives_way(old, path):
                found.outdated.add(path)
            elif path in new and path not in found.origins:
                found.origins[path] = old
                taken.add(old)
            elif path not in self._present:
                found.dropped.add(old)
        held = self._stored({"any": [_within(one) for one in self._containers]})
        found.dropped |= set(filter(self._is_gone, held))
        found.dropped -= taken
        found.outdated &= new.keys() - found.origins.keys()
        return found

    def _is_gone(self, path: str) -> bool:
        is_missing = path.startswith(self._zips) or downloads.is_gone(path, self._download_of(path))
        return is_missing and path not in self._present

    def _is_related(self, old: str, path: str) -> bool:
        ours, theirs = self._download_of(path), self._download_of(old)
        return self._is_gone(old) or bool(ours and theirs and ours.is_of_a_series_with(theirs))

    def _gives_way(self, old: str, path: str) -> bool:
        """For two that are related."""
        ours, theirs = self._download_of(path), self._download_of(old)
        return not (ours and theirs) or ours.order >= theirs.order

    def _stored(self, among: Condition, **query: object) -> dict[str, list[EntryRow]]:
        """The paragraphs that each document last had, be they since retracted or corrected."""
        lacks: list[Condition] = [{"null": METADATA + FILE_ID}, {"null": REMOVED}]
        scope = {"filter": {"all": [among, has(METADATA + DOCUMENT), *lacks]}}
        found = defaultdict(list)
        for row in select(self._mirror, scope=scope, **query):
            if DIGEST not in row.cells:
                found[text_in(row.cells["thread"])].append(row)
        return found

    def _pairs(self, new: Mapping[str, Document]) -> list[tuple[str, str]]:
        """Each new document after the stored one that it may be. Those most alike come first."""
        likeliest = self._likeliest(new)
        held = self._stored({"in": ("thread", [text_cell(old) for old, _ in likeliest])})
        pairs = []
        for old, path in likeliest:
            names = {downloads.plain(os.path.basename(one), dates=False) for one in (old, path)}
            # Under another name it must have lost nothing, or it may only follow the same form.
            if _share(held[old], new[path]) >= (0.5 if len(names) == 1 else 1):
                pairs.append((old, path))
        return pairs

    def _likeliest(self, new: Mapping[str, Document]) -> list[tuple[str, str]]:
        words = {path: set(map(without_headings, it.paragraphs)) for path, it in new.items()}
        texts = {text for path, it in new.items() for text in (*it.paragraphs, *words[path])}
        # Only its id finds a paragraph that is stored under another title.
        ids = [
            words_of(self._origin, it, one.time).hex()
            for one in new.values()
            for it in one.paragraphs
        ]
        holders = defaultdict(set)
        for held in (
            self._stored({"in": ("text", list(map(text_cell, texts)))}),
            self._stored({"all": []}, keys=ids),
        ):
            for old, rows in held.items():
                for row in rows:
                    holders[without_headings(row.text)].add(old)
        ranks = []
        for path, its in words.items():
            shared: Counter[str] = Counter()
            for text in its:
                if len(holders[text]) <= _MOST_HOLDERS:
                    shared.update(dict.fromkeys(holders[text], len(text)))
            parts = set(PurePath(path).parts)
            ranks += [
                (size, len(parts.intersection(PurePath(old).parts)), old, path)
                for old, size in shared.items()
                if self._is_related(old, path)
            ]
        return [(old, path) for *_, old, path in sorted(ranks, reverse=True)]

    def _left_behind(
        self, container: str, pairs: list[tuple[str, str]], new: Mapping[str, Document]
    ) -> list[tuple[str, str]]:
        """If it has most of the documents of an earlier one: each of those, with its place here."""
        origins = Counter(
            origin
            for old, path in pairs
            if path.startswith(container) and (origin := _around(old, path[len(container) :]))
        )
        for origin, count in origins.most_common(1):
            held = self._stored(_within(origin))
            if count > 1 and 2 * count >= len(held):
                ours = (path for path in new if path.startswith(container))
                places = {_place(path[len(container) :]): path for path in ours}
                inners = ((old, old[len(origin) :]) for old in held)
                found = [(old, places.get(_place(it), container + it)) for old, it in inners]
                related = [pair for pair in found if self._is_related(*pair)]
                # What only an earlier download has is outdated too.
                others = set(places.values()) - {path for _, path in found}
                later = [old for old, path in related if not self._gives_way(old, path)]
                return related + [(old, path) for old in later[:1] for path in others]
        return []


def _within(container: str) -> Condition:
    return {"startswith": ("thread", container)}


def _place(inner: str) -> tuple[str, str]:
    """An export may have its date in the names of its folders too."""
    folder, name = os.path.split(inner)
    return downloads.plain(folder, dates=True), name


def _around(path: str, inner: str) -> str | None:
    """The container in which a path has that place."""
    own = "/".join(PurePath(path).parts[-len(PurePath(inner).parts) :])
    return path[: -len(own)] if _place(own) == _place(inner) else None


def _share(rows: Sequence[EntryRow], document: Document) -> float:
    """How much of their text the document has. Two days of a diary may read alike."""
    if document.time is not None and any(row.cells["at"] != document.time for row in rows):
        return 0.0
    texts = set(map(without_headings, document.paragraphs))
    # One that a person has ended may have left the file long ago.
    rows = [row for row in rows if VALID_UNTIL not in row.cells] or rows
    theirs = [without_headings(row.text) for row in rows]
    return sum(len(text) for text in theirs if text in texts) / max(sum(map(len, theirs)), 1)
