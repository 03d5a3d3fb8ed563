"""Finds what a bank knows about one file, by its path in the repository."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from ebbtide import _core
from ebbtide.coding._teammates import Team
from ebbtide.conversation.commits import PATHS_LABEL, tracked_files
from ebbtide.memory import standing
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import quoted
from ebbtide.memory.mental_models import PROJECT_DIMENSIONS
from ebbtide.memory.results import Entry
from ebbtide.memory.scope import current, within
from ebbtide.retrieval.budget import cut_to_fit, estimate_tokens
from ebbtide.store.mirror import Condition

_PATH = re.compile(r"[\w@+./\[\]-]*[./][\w@+./\[\]*-]*")
_MOST_READ, _MOST_RULES, _MOST_ACCOUNTS, _MOST_COMMITS = 200, 4, 1, 1
_RULE_TOKENS, _LINE_TOKENS, _LEAST_TERMS = 10_000, 80, 5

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
        plain = (word.strip("`'\"*(),:;!?") for word in text.split())
        words = [*(word for word in plain if word == self.name), *_PATH.findall(text[:20_000])]
        bare = (word.rstrip(".").lstrip("@").removeprefix("./") for word in words)
        return [word.removeprefix(f"{self._root}/") for word in bare if word]


def notes(bank: Bank, team: Team, root: Path, path: str, unseen: Condition) -> list[Note]:
    """Rules that name the file or its folder, and the latest accounts of the file itself."""
    file = _File(root, path)
    naming = _latest(bank, file.name, unseen)
    found = [
        *_distinct(_rules(bank, file, unseen), _MOST_RULES),
        *_distinct(_accounts(file, naming), _MOST_ACCOUNTS),
        *islice(_commits(file, naming), _MOST_COMMITS),
    ]
    personal = team.personal([entry for entry, _ in found])
    return [note for note in found if note[0].id not in personal]


def _holding(needles: list[str]) -> Condition:
    return {"any": [{"contains": ("text", needle)} for needle in needles]}


def _latest(bank: Bank, needle: str, unseen: Condition) -> list[Entry]:
    """The entries that hold the text and have not been amended, newest first."""
    scope = within(current(), unseen, _holding([needle]))
    query = {"scope": scope, "order_by": "at", "descending": True, "limit": _MOST_READ}
    return [entry for entry in bank.labelled(query) if not entry.amended_by]


def _rules(bank: Bank, file: _File, unseen: Condition) -> Iterator[Note]:
    """The newest come first."""
    needles = [file.name, *(f"{PurePosixPath(one).name}/" for one in file.folders)]
    needles += [one.rstrip("/") for one in file.folders if one.count("/") > 1]
    among: Condition = {"all": [unseen, _holding(needles)]}
    lines = (
        line
        for name in PROJECT_DIMENSIONS
        for line in standing.lines(bank, {"model": name}, _RULE_TOKENS, among=among)
    )
    for line in sorted(lines, key=lambda line: line.hit.at, reverse=True):
        is_about = file.is_named_in(line.text) or file.is_within_one_of(line.text)
        if is_about and not line.hit.amended_by:
            yield line.hit, line.text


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
    # A rule is short already, and its end may turn its sense.
    if entry.role == "assistant" and estimate_tokens(text) > _LINE_TOKENS:
        text = cut_to_fit(text, 0, lambda cut: estimate_tokens(cut) <= _LINE_TOKENS) or ""
    return quoted(entry, speaker(entry), None, text)
