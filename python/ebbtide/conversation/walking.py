"""Chooses the files of a folder or an archive that are worth reading."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from ebbtide.conversation.source import (
    JSON_SUFFIXES,
    MARKDOWN_SUFFIXES,
    TABLE_SUFFIXES,
    Source,
    on_disk,
)

# Told the name of each thing that is left out, and why.
Skip = Callable[[str, str], None]

_TEXT_SUFFIXES = {".txt", ".text", ".rst", ".org", ".adoc"}
_READ = JSON_SUFFIXES | MARKDOWN_SUFFIXES | TABLE_SUFFIXES | _TEXT_SUFFIXES
# Python's own table of types lacks these, in some versions.
_NOT_PROSE = {".docx", ".xlsx", ".pptx", ".odt", ".ods", ".rtf", ".gz", ".yaml", ".yml", ".toml"}
_NOT_PROSE |= {".c", ".h", ".rs", ".go", ".ts", ".java", ".ini", ".pem", ".key", ".ipynb"}
_OF_PROGRAMS = {"__MACOSX", "node_modules", "__pycache__"}
# By the file that marks an export: the others that come with it, which are not its owner's words.
_COMPANIONS = {
    r"conversations(-\d+)?\.json": r"chat\.html|file[-_].*|(users?|user_settings|message_feedback"
    r"|model_comparisons|shared_conversations|export_manifest|projects|memories)\.json",
    r"channels\.json": r"(channels|groups|dms|mpims|users|org_users|integration_logs|canvases"
    r"|file_conversations|huddle_transcripts|lists)\.json|__uploads/.*",
    r"result\.json": r"(chats/chat_\d+/)?files/.*",
    r"_chat\.txt|WhatsApp.*\.txt": r"\d{8}-.*|[A-Z]{3}-\d{8}-WA.*",
}


def is_of_another_type(suffix: str) -> bool:
    """For a file that was named. With a suffix that says nothing, it may be text."""
    return suffix not in _READ and (suffix in _NOT_PROSE or suffix in _known_suffixes())


@cache
def _known_suffixes() -> frozenset[str]:
    """Python's own, which do not vary with the machine."""
    return frozenset(suffix for table in mimetypes.MimeTypes().types_map for suffix in table)


def is_wanted(name: str) -> bool:
    """For a file that was found, by its path within what was named."""
    path = PurePosixPath(name)
    return not any(map(_is_hidden, path.parts)) and path.suffix.lower() in {*_READ, ".zip"}


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _OF_PROGRAMS


def chosen(names: list[str], skip: Skip) -> Iterator[str]:
    """Those of the paths that are to be read. A hidden folder is reported once."""
    paths = list(map(PurePosixPath, names))
    exports = {
        (path.parent, companions)
        for marker, companions in _COMPANIONS.items()
        for path in paths
        if re.fullmatch(marker, path.name)
    }
    reported = set()
    for name, path in zip(names, paths, strict=True):
        if hidden := [at for at, part in enumerate(path.parts, 1) if _is_hidden(part)]:
            if (top := "/".join(path.parts[: hidden[0]])) not in reported:
                reported.add(top)
                skip(top, "it is hidden, or a program's own")
        elif exports and _is_companion(path, exports):
            skip(name, "it comes with an export, and is no conversation")
        elif not is_wanted(name):
            skip(name, f"cannot read {path.suffix.lower() or 'such'} files")
        else:
            yield name


def _is_companion(path: PurePosixPath, exports: set[tuple[PurePosixPath, str]]) -> bool:
    return any(
        (folder, pattern) in exports and re.fullmatch(pattern, str(path.relative_to(folder)))
        for folder in path.parents
        for pattern in _COMPANIONS.values()
    )


def in_folder(folder: str, skip: Skip) -> list[str]:
    """The paths within it, in order. A hidden folder stands for all that it holds."""
    names, real = [], Path(folder).resolve()

    def inside(path: str) -> str:
        return Path(path).relative_to(folder).as_posix()

    def fail(error: OSError) -> None:
        if error.filename == folder:
            raise error
        skip(inside(error.filename), str(error.strerror))

    for parent, folders, files in os.walk(folder, onerror=fail):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in {*files, *links, *filter(_is_hidden, folders)}:
            path = os.path.join(parent, name)
            if _is_hidden(name) or _is_file_within(path, real):
                names.append(inside(path))
            else:
                skip(inside(path), "it is not a file within the folder")
        folders[:] = [name for name in folders if not _is_hidden(name)]
    return sorted(names)


def _is_file_within(path: str, folder: Path) -> bool:
    """A link may lead to a file that its folder's owner never meant to give."""
    is_inside = not os.path.islink(path) or Path(os.path.realpath(path)).is_relative_to(folder)
    return is_inside and os.path.isfile(path)


class Disk:
    """Opens files. One that several ask for as their neighbour is read once."""

    def __init__(self) -> None:
        self._shared = cache(lambda name: on_disk(name) if os.path.isfile(name) else None)

    def open(self, name: str) -> Source:
        folder = os.path.dirname(os.path.abspath(name))
        return on_disk(name, lambda way: self._shared(os.path.normpath(os.path.join(folder, way))))
