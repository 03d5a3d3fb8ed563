"""Writes one field's vectors, and prepares the queries that read them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.store import _refusals
from ebbtide.store._mirror import Mirror
from ebbtide.store._table import Args, Step, Table, run_together
from ebbtide.store._vectors.embedder import Embedder

# The most chunks that are embedded before their vectors are written.
_BATCH_CHUNKS = 8 * _core.PIECE_CHUNKS
# Each write of vectors stores the whole row again, so a very long text takes larger steps.
_LONG_TEXT_CHUNKS, _LONG_BATCH_CHUNKS = 16 * _BATCH_CHUNKS, 4 * _BATCH_CHUNKS


class Text(NamedTuple):
    """What is embedded of a record: its text's cell, then any speaker's."""

    key: str
    cells: Sequence[bytes]
    # How many pieces of its vectors are stored already.
    pieces: int = 0


class _Part(NamedTuple):
    """Chunks that follow one another in a text, and what lua/write/embed.lua needs to know."""

    chunks: list[str]
    args: Args


def _parts(record: Text) -> Iterator[_Part]:
    text, *speakers = (cell[1:].decode() for cell in record.cells)
    prefix = "".join(f"{speaker}: " for speaker in speakers if _core.is_named(speaker))
    digest = hashlib.sha1(b"\0".join(record.cells), usedforsecurity=False).hexdigest()
    spans, start = _core.chunk_spans(text), record.pieces * _core.PIECE_CHUNKS
    step = _LONG_BATCH_CHUNKS if len(spans) > _LONG_TEXT_CHUNKS else _BATCH_CHUNKS
    # A blank text has no chunks, and one empty part to say so.
    for at in range(start, max(len(spans), start + 1), step):
        args = {"key": record.key, "digest": digest, "first": at // _core.PIECE_CHUNKS}
        chunks = [prefix + text[first:last] for first, last in spans[at : at + step]]
        yield _Part(chunks, {**args, "more": at + step < len(spans)})


def chunks_to_embed(cells: Sequence[bytes]) -> list[str]:
    """What the embedder will be given for a record with these cells."""
    return [chunk for part in _parts(Text("", cells)) for chunk in part.chunks]


def _batches(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    size = 0
    for part in parts:
        if batch and size + len(part.chunks) > _BATCH_CHUNKS:
            yield batch
            batch, size = [], 0
        batch.append(part)
        size += len(part.chunks)
    if batch:
        yield batch


class Space:
    """The vectors that one embedder makes of some cells. Each table has its own."""

    def __init__(self, field: str, sources: Sequence[str], embedder: Embedder) -> None:
        self.field, self.sources, self.embedder = field, sources, embedder

    def claim(self, table: Table, *, replace: bool = False, opens: bool = False) -> Step:
        """The step that refuses if the table's vectors are another embedder's."""
        args = {"field": self.field, "embedder": self.embedder.name, "sources": self.sources}
        options = {"id": os.urandom(8), "replace": replace, "opens": opens}
        return Step(table, "write.space", {**args, **options})

    def open(self, table: Table, *, replace: bool = False) -> int:
        """Finds every record that lacks vectors, and returns how many there are."""
        state = run_together([self.claim(table, replace=replace)])[0]
        while state["listing"]:
            state = run_together([self.claim(table)])[0]
        return int(state["waiting"])

    def waiting(self, table: Table, page: Args) -> list[Text]:
        """One page of lua/read/unembedded.lua."""
        found = table.call("read.unembedded", {"field": self.field, **page})
        count = len(self.sources)
        return [Text(key.decode(), cells[:count], pieces) for key, pieces, *cells in found]

    def steps(self, table: Table, texts: Iterable[Text]) -> Iterator[list[Step]]:
        """Embeds the texts. Yields the steps that store each batch, once it is ready."""
        for batch in _batches(part for text in texts for part in _parts(text)):
            vectors = self.embedder.embed([c for part in batch for c in part.chunks], "document")
            shared = {"field": self.field, "dimensions": len(vectors[0]) // 2 if vectors else 0}
            steps = [self.claim(table)]
            for chunks, args in batch:
                own, vectors = vectors[: len(chunks)], vectors[len(chunks) :]
                starts = range(0, len(own), _core.PIECE_CHUNKS)
                pieces = [b"".join(own[at : at + _core.PIECE_CHUNKS]) for at in starts]
                steps.append(Step(table, "write.embed", {**args, **shared, "pieces": pieces}))
            yield steps

    def fill(self, table: Table, texts: Iterable[Text]) -> Iterator[str]:
        """Embeds and stores. Yields the key of each record that now has all its vectors."""
        for steps in self.steps(table, texts):
            for step, is_stored in zip(steps[1:], run_together(steps)[1:], strict=True):
                if is_stored and not step.args["more"]:
                    yield str(step.args["key"])

    def stored(self, mirror: Mirror) -> dict[str, Any] | None:
        """The table's record of this space, or None if it holds no vector yet."""
        space = mirror.space(self.field)
        if not space or not space["pieces"]:
            return None
        if space["embedder"] != (name := self.embedder.name.encode()):
            raise _refusals.error_for(b"other_embedder", (space["embedder"], name))
        return space

    def probe(self, mirror: Mirror, vector: bytes, floor: float) -> Args | None:
        """An embedded query as the core takes it, or None if there is nothing to compare."""
        if (space := self.stored(mirror)) is None:
            return None
        if space["dimensions"] != len(vector) // 2:
            raise _refusals.error_for(b"other_dimensions", (space["dimensions"], len(vector) // 2))
        return {"field": self.field, "space": space["id"], "vector": vector, "floor": floor}
