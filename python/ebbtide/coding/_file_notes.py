"""Finds what a bank knows about one file, by its path in the repository."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from ebbtide import _core
from ebbtide.coding._teammates import Team
from ebbtide.coding.turns import lasting_sentences
from ebbtide.conversation.commits import PATHS_LABEL, tracked_files
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import DOCUMENT, quoted
from ebbtide.memory.results import Entry
from ebbtide.memory.schema import has_role
from ebbtide.memory.scope import current
from ebbtide.retrieval.budget import cut_to_fit, estimate_tokens
from ebbtide.store.mirror import Condition

_PATH = re.compile(r"[\w@+./\[\]-]*[./][\w@+./\[\]*-]*")
_MOST_READ, _MOST_RULES, _MOST_ACCOUNTS, _MOST_COMMITS = 200, 4, 1, 1
_LINE_TOKENS, _LEAST_TERMS = 80, 5

# An entry, and the part of it to quote.
Note = tuple[Entry, str]


class _File:
    def __init__(self, root: Path, path: str) -> None:
        self.path, self.name = path, PurePosixPath(path).name
        self.folders = [f"{one}/" for one in PurePosixPath(path).parents if one.name]
        self._root = root
        self._namesakes = cache(lambda: set(tracked_files(root, self.name)) - {path})

    def is_named_in(self, text: str) -> bool:
        """By its path, or by an end of it that no other file has."""
        return self.path in self._words(text) or any(map(self._is_meant_by, self._words(text)))

    def is_within_one_of(self, text: str) -> bool:
        folders = {word.rstrip("*").rstrip("/") + "/" for word in self._words(text) if "/" in word}
        return any(f"/{own}".endswith(f"/{one}") for own in self.folders for one in folders)

    def _is_meant_by(self, word: str) -> bool:
        if not f"/{self.path}".endswith(f"/{word}"):
            return False
        return not any(f"/{other}".endswith(f"/{word}") for other in self._namesakes())

    def _words(self, text: str) -> list[str]:
        words = [*(w for w in text.split() if w == self.name), *_PATH.findall(text[:20_000])]
        bare = (word.rstrip(".").lstrip("@").removeprefix("./") for word in words)
        return [word.removeprefix(f"{self._root}/") for word in bare if word]


def notes(bank: Bank, team: Team, root: Path, path: str, unseen: Condition) -> list[Note]:
    """Rules that name the file or its folder, and the latest accounts of the file itself."""
    file = _File(root, path)
    naming = _latest(bank, [file.name], unseen)
    found = [
        *_distinct(_rules(bank, file, unseen), _MOST_RULES),
        *_distinct(_accounts(file, naming), _MOST_ACCOUNTS),
        *islice(_commits(file, naming), _MOST_COMMITS),
    ]
    personal = team.personal([entry for entry, _ in found])
    return [note for note in found if note[0].id not in personal]


def _latest(bank: Bank, needles: list[str], *conditions: Condition) -> list[Entry]:
    """The entries that hold any of those texts and have not been amended, newest first."""
    holding = {"any": [{"contains": ("text", needle)} for needle in needles]}
    scope = current() | {"filter": {"all": [*conditions, holding]}}
    query = {"scope": scope, "order_by": "at", "descending": True, "limit": _MOST_READ}
    return [entry for entry in bank.labelled(query) if not entry.amended_by]


def _rules(bank: Bank, file: _File, unseen: Condition) -> Iterator[Note]:
    needles = [file.name, *(f"{PurePosixPath(one).name}/" for one in file.folders)]
    needles += [one.rstrip("/") for one in file.folders if one.count("/") > 1]
    of_people = {"any": [{"null": "speaker"}, has_role("user")]}
    for entry in _latest(bank, needles, unseen, of_people):
        if entry.speaker is None or DOCUMENT in entry.metadata:
            sentences = [entry.text] if "\n" not in entry.text else entry.text.split("\n")
        else:
            sentences = lasting_sentences(entry.text)
        about = [one for one in sentences if file.is_named_in(one) or file.is_within_one_of(one)]
        if about:
            yield entry, " ".join(about)


def _accounts(file: _File, naming: list[Entry]) -> Iterator[Note]:
    """What the assistant has said of the file, where that is more than that it changed it."""
    for entry in (one for one in naming if one.role == "assistant"):
        sentences = filter(file.is_named_in, _core.split_sentences(entry.text))
        telling = [
            one
            for one in sentences
            if len(_core.tokenize(_PATH.sub("", one.rstrip(".")))) >= _LEAST_TERMS
        ]
        yield from [(entry, " ".join(telling))] if telling else []


def _commits(file: _File, naming: list[Entry]) -> Iterator[Note]:
    for entry in naming:
        paths = entry.text.rpartition(PATHS_LABEL)[2].split(", ")
        if entry.speaker == "git" and file.path in paths:
            yield entry, entry.text.partition("\n")[0]


def _distinct(found: Iterator[Note], most: int) -> list[Note]:
    kept: dict[str, Note] = {}
    for note in found:
        if kept.setdefault(note[1], note) and len(kept) == most:
            break
    return list(kept.values())


def line(note: Note, speaker: Callable[[Entry], str | None]) -> str:
    entry, text = note[0], " ".join(note[1].split())
    if estimate_tokens(text) > _LINE_TOKENS:
        text = cut_to_fit(text, 0, lambda cut: estimate_tokens(cut) <= _LINE_TOKENS) or ""
    return quoted(entry, speaker(entry), None, text)
