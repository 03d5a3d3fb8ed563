"""Cuts a long text into overlapping windows of words."""

import sys
from dataclasses import dataclass

from ebbtide import _checks, _core
from ebbtide.constants import MAX_TEXT_BYTES


@dataclass(frozen=True, slots=True)
class Chunk:
    """The exact slice `[start:end]` of a turn's text. `position` counts its chunks from 0."""

    text: str
    turn_id: str | None
    position: int
    start: int
    end: int


def chunk_text(
    text: str, *, turn_id: str | None = None, window: int = 64, overlap: int = 8
) -> list[Chunk]:
    """Chunks of `window` words, each sharing `overlap` words with the one before.

    No chunk passes 2,000 characters, however few its words. Blank text has no chunks.
    """
    _checks.text(text, "text", MAX_TEXT_BYTES)
    window = min(_checks.whole(window, "window", 1), sys.maxsize)
    overlap = min(_checks.whole(overlap, "overlap", 0), sys.maxsize)
    return [
        Chunk(text[start:end], turn_id, position, start, end)
        for position, (start, end) in enumerate(_core.chunk_spans(text, window, overlap))
    ]
