"""Cuts a long text into overlapping windows of words, and says how much each one adds."""

import re
import sys
from collections.abc import Sequence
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


LEAST_SALIENCE = 0.5
# Stands where the gate took text out.
GAP = " […] "

_RUN = re.compile(r"[^\W_]+")


def saliences(chunks: Sequence[Chunk]) -> list[float]:
    """For each chunk, the share of its words that no earlier chunk has."""
    seen: set[str] = set()
    shares = []
    for chunk in chunks:
        words = set(_RUN.findall(chunk.text.lower()))
        shares.append(len(words - seen) / len(words) if words else 0.0)
        seen |= words
    return shares


def distinct(chunks: Sequence[Chunk]) -> list[Chunk]:
    """The first chunk with each text."""
    firsts = {chunk.text: chunk.position for chunk in reversed(chunks)}
    return [chunk for chunk in chunks if firsts[chunk.text] == chunk.position]


def salient(chunks: Sequence[Chunk], shares: Sequence[float], top_k: int | None) -> list[Chunk]:
    """The chunks that pass the gate, in order. Of two that are as salient, the earlier wins."""
    passed = [chunk for chunk in chunks if shares[chunk.position] >= LEAST_SALIENCE]
    best = sorted(passed, key=lambda chunk: -shares[chunk.position])[:top_k]
    return sorted(best, key=lambda chunk: chunk.position)


def joined(text: str, chunks: Sequence[Chunk]) -> str:
    """The parts of the text that the chunks cover, each once."""
    spans: list[list[int]] = []
    for chunk in chunks:
        if spans and chunk.start <= spans[-1][1]:
            spans[-1][1] = chunk.end
        else:
            spans.append([chunk.start, chunk.end])
    return GAP.join(text[start:end] for start, end in spans)
