"""Reads a file to its end before an import writes anything."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from ebbtide.exceptions import UnsupportedFormat
from ebbtide.transfer import _files
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._spelling import FORMAT
from ebbtide.transfer._spool import Spool, spool

Numbered = tuple[int, str | None]

_VERSIONS = {"ebbtide_export": FORMAT, "popoto_export": 1}


def is_header(line: Line) -> bool:
    return not _VERSIONS.keys().isdisjoint(line)


@contextmanager
def surveyed(file: File) -> Iterator[tuple[Iterator[Numbered], set[int]]]:
    """The file's lines, and the number of each header whose export has had lines added.

    It raises if the file cannot be read to its end, or has an export in an unknown version.
    """
    # An error's traceback would keep the file open, or a caller's file wrapped.
    with closing(_files.read_lines(file)) as lines, spool() as kept:
        if _files.is_regular(file):
            extended = _extended(lines)
            with closing(_files.read_lines(file)) as again:
                yield again, extended
        else:
            extended = _extended(_keeping(lines, kept))
            yield kept.replay(), extended


def _keeping(lines: Iterable[Numbered], kept: Spool) -> Iterator[Numbered]:
    for line in lines:
        kept.keep(line)
        yield line


def _extended(lines: Iterable[Numbered]) -> set[int]:
    found: dict[int, int] = {}
    stated: dict[int, float] = {}
    header = 0
    for number, text in lines:
        try:
            line = _files.parse(text)
        except ValueError:
            # The import reports it.
            line = {}
        if is_header(line):
            _check_version(line)
            found[header := number] = 0
        elif not header:
            break
        elif isinstance(end := line.get("end"), int | float):
            stated[header] = end
        elif line and "model" not in line:
            found[header] += 1
    return {header for header, end in stated.items() if found[header] > end}


def _check_version(header: Line) -> None:
    for key, known in _VERSIONS.items():
        if (version := header.get(key, known)) != known:
            raise UnsupportedFormat(
                f"the file has {key} {version!r:.20}, and this ebbtide reads only {known}"
            )
