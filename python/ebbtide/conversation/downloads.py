"""Tells which files are downloads of one thing, as "vault.zip" and "vault (1).zip" are."""

import os
import re
from pathlib import Path
from typing import NamedTuple

# What a browser adds to the name of a second download, and an app to that of each export.
_NUMBER = re.compile(r" ?\((\d\d?)\)")
_ID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_DATE = re.compile(r"20\d\d[-_.]?\d\d[-_.]?\d\d(?:[-_T]?\d\d)*")


class Download(NamedTuple):
    """A file on disk. Within a `series`, a later one has a higher `order`."""

    path: Path
    series: str
    order: tuple[str, float, list[int]]

    def is_of_a_series_with(self, other: "Download") -> bool:
        return self.series == other.series and self.path != other.path


def plain(name: str, *, dates: bool) -> str:
    """Without the number of a download, and if asked without the id and the date of an export."""
    name = _NUMBER.sub("", name)
    return _DATE.sub("", _ID.sub("", name)) if dates else name


def of(path: str) -> Download | None:
    """The file at a path, or the zip that it leads into. One that has left a link has moved."""
    file = next(filter(os.path.isfile, [Path(path), *Path(path).parents]), None)
    if file is None or file.resolve() != file:
        return None
    is_zip = file.suffix.lower() == ".zip"
    folder = plain(str(file.parent), dates=False)
    date = re.sub(r"\D", "", "".join(_DATE.findall(_ID.sub("", file.name)))) if is_zip else ""
    order = (date, file.stat().st_mtime, list(map(int, _NUMBER.findall(str(file)))))
    return Download(file, os.path.join(folder, plain(file.name, dates=is_zip)), order)


def is_gone(path: str, download: Download | None) -> bool:
    """A path that was too long for a thread has been shortened, and leads nowhere."""
    return download is None and os.path.isabs(path)


def rounds(paths: list[str]) -> list[int]:
    """For each path, how many earlier downloads of its file are among the others."""
    found = list(map(of, paths))
    places: dict[Path, int] = {}
    counts: dict[str, int] = {}
    for one in sorted(filter(None, found), key=lambda one: one.order):
        if one.path not in places:
            places[one.path] = counts[one.series] = counts.get(one.series, -1) + 1
    return [places[one.path] if one else 0 for one in found]
