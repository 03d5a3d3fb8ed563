"""Keeps a project's CLAUDE.md and its like in the bank, as they now stand.

A file keeps the thread of its first ingest, which is its full path then. The bank notes that with
the file's name, so that a worktree, a clone or a moved folder goes on with the same entries.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ebbtide.coding.project import Project
from ebbtide.conversation.commits import committed_at
from ebbtide.conversation.paragraphs import rules, without_headings
from ebbtide.conversation.source import read_text
from ebbtide.memory import bookkeeping, files
from ebbtide.memory.results import Receipt

_THREADS = "instructions"


def missing(project: Project, names: Sequence[str]) -> list[Path]:
    """The files of those names that the project has and its bank lacks."""
    held = {_file(project, name) for name in _threads(project, names, _noted(project)).values()}
    paths = dict.fromkeys(_file(project, name) for name in names)
    return [path for path in paths if path and path not in held]


def store(project: Project, path: Path, names: Sequence[str]) -> Receipt:
    receipt = files.follow(project.bank, path, str(path), committed_at(path), True)
    _note_threads(project, names)
    return receipt


def refresh(project: Project, names: Sequence[str]) -> None:
    """A rule that was taken out of such a file, or deleted with it, must leave the briefing too."""
    threads = _note_threads(project, names)
    before = _rules(project, threads)
    for thread, name in threads.items():
        path = _file(project, name)
        files.follow(project.bank, path, thread, committed_at(path) if path else None, False)
    # Rules that were only moved, as from CLAUDE.md to AGENTS.md, are followed there.
    if lost := before - _rules(project, threads):
        for path in missing(project, names):
            if not lost.isdisjoint(without_headings(it) for _, it in rules(read_text(str(path)))):
                files.follow(project.bank, path, str(path), committed_at(path), False)
        _note_threads(project, names)


def _rules(project: Project, threads: Iterable[str]) -> set[str]:
    entries = (entry for thread in threads for entry in project.bank.entries(thread=thread))
    return {without_headings(entry.text) for entry in entries}


def _file(project: Project, name: str) -> Path | None:
    """A link in a cloned repository must not bring in a file from outside it."""
    path = (project.root / name).resolve()
    return path if path.is_relative_to(project.root) and path.is_file() else None


def _threads(project: Project, names: Sequence[str], noted: dict[str, str]) -> dict[str, str]:
    """The threads under which the bank has such a file, each with the file's name."""
    here = {str(_file(project, name) or project.root / name): name for name in names}
    return {
        thread: name
        for thread, name in (here | noted).items()
        # On a shared server anyone can write the note, so it must name no other file.
        if name in names and project.bank.entries(history=True, limit=1, thread=thread)
    }


def _noted(project: Project) -> dict[str, str]:
    return dict(bookkeeping.read(project.bank.table, _THREADS)[0] or {})


def _note_threads(project: Project, names: Sequence[str]) -> dict[str, str]:
    noted = _noted(project)
    if (found := _threads(project, names, noted)) != noted:
        bookkeeping.save(project.bank.table, _THREADS, found, ttl=None).run()
    return found
