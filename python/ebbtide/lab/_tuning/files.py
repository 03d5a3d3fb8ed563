"""Writes a run's files. None replaces an earlier run's."""

import json
import os
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from ebbtide import _files
from ebbtide.exceptions import InvalidValue


class Folder:
    """It is checked when made, which is before the long work."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamp = path, ""
        with _files.writing(self._path):
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        for link in (path / "latest.json", path / "latest.html"):
            if link.exists() and not link.is_symlink():
                raise InvalidValue(f"{link} is not a link and would be lost: give another --out")

    def claim(self, moment: datetime) -> None:
        """Takes the first second from then on that no other run has."""
        with _files.writing(self._path):
            while True:
                self._stamp = f"{moment:%Y%m%d_%H%M%S}"
                try:
                    return self._file("sweep", "json").touch(exist_ok=False)
                except FileExistsError:
                    moment += timedelta(seconds=1)

    def write(self, kind: str, suffix: str, text: str) -> Path:
        _files.write(self._file(kind, suffix), text)
        return self._file(kind, suffix)

    def write_json(self, kind: str, value: object) -> Path:
        return self.write(kind, "json", json.dumps(value, indent=1) + "\n")

    def mark_latest(self, target: Path) -> None:
        link = self._path / f"latest{target.suffix}"
        staged = link.with_name(f".{target.name}")
        with _files.writing(self._path):
            staged.symlink_to(target.name)
            os.replace(staged, link)

    def _file(self, kind: str, suffix: str) -> Path:
        return self._path / f"{kind}_{self._stamp}.{suffix}"
