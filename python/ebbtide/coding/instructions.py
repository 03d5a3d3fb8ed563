"""Keeps a project's CLAUDE.md and its like in the bank, as they now stand."""

from collections.abc import Iterable
from pathlib import Path

from ebbtide.coding.project import Project
from ebbtide.conversation.commits import committed_at
from ebbtide.memory import files
from ebbtide.memory.results import Receipt

# Before a path in the repository, it makes a thread that all clones and worktrees share.
_IN_THE_PROJECT = "project:/"


def missing(project: Project, names: Iterable[str]) -> list[Path]:
    """The files of those names that the project has and its bank lacks."""
    return [one for one in _paths(project, names) if one.is_file() and not _threads(project, one)]


def store(project: Project, path: Path) -> Receipt:
    return files.follow(project.bank, path, _thread(project, path), committed_at(path), True)


def refresh(project: Project, names: Iterable[str]) -> None:
    """A rule that was taken out of such a file, or deleted with it, must leave the briefing too."""
    for path in _paths(project, names):
        for thread in _threads(project, path):
            files.follow(project.bank, path, thread, committed_at(path), False)


def _paths(project: Project, names: Iterable[str]) -> list[Path]:
    paths = dict.fromkeys((project.root / name).resolve() for name in names)
    # A link in a cloned repository must not bring in a file from outside it.
    return [path for path in paths if path.is_relative_to(project.root)]


def _thread(project: Project, path: Path) -> str:
    return _IN_THE_PROJECT + path.relative_to(project.root).as_posix()


def _threads(project: Project, path: Path) -> list[str]:
    """Where the bank has the file. `ingest` stores it under its full path."""
    names = (_thread(project, path), str(path))
    return [name for name in names if project.bank.entries(history=True, limit=1, thread=name)]
