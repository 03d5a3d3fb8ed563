"""How much each chunk of a long turn adds, and the gate that keeps those which add enough."""

import re
from collections.abc import Sequence

from ebbtide.conversation._chunks import Chunk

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
