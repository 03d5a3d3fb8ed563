"""Keeps bytes for later without keeping them in memory."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ebbtide._files import writing

# Where some bytes start, and how many they are.
Span = tuple[int, int]

_MOST_IN_MEMORY = 8 << 20


class Spool:
    """All that is added comes before the first read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0

    def add(self, values: list[bytes]) -> list[Span]:
        with writing("a temporary file (TMPDIR chooses its folder)"):
            self._file.write(b"".join(values))
            self._file.flush()
        spans = []
        for value in values:
            spans.append((self._size, len(value)))
            self._size += len(value)
        return spans

    def keep(self, item: object) -> None:
        self.add([pickle.dumps(item)])

    def replay(self) -> Iterator[Any]:
        """What `keep` was given, in order."""
        self._file.seek(0)
        while self._file.tell() < self._size:
            yield pickle.load(self._file)

    def read(self, span: Span) -> bytes:
        self._file.seek(span[0])
        return self._file.read(span[1])


@contextmanager
def spool() -> Iterator[Spool]:
    """Its file has no name, so not even a killed process leaves it behind."""
    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
        yield Spool(file)
