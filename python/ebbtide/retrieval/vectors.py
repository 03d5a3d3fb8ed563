"""Writes one field's vectors, catches up on those that are missing, and prepares queries."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.exceptions import EmbedderMismatch, ProviderError
from ebbtide.retrieval.provider import Embedder
from ebbtide.store.cells import text_in
from ebbtide.store.mirror import Mirror
from ebbtide.store.table import REFUSALS, Args, Step, Table, error_for, run_together

# The most chunks that are embedded before their vectors are written.
_BATCH_CHUNKS = 8 * _core.PIECE_CHUNKS
# Each write of vectors stores the whole row again, so a very long text takes larger steps.
_LONG_TEXT_CHUNKS, _LONG_BATCH_CHUNKS = 16 * _BATCH_CHUNKS, 4 * _BATCH_CHUNKS
# lua/read/unembedded.lua ends a page once it has this much text.
_PAGE_BYTES = 2 << 20


_REPLACE = "replace them with embed(replace=True) or `ebbtide embed --replace`"
REFUSALS[b"other_embedder"] = lambda names: EmbedderMismatch(
    f"the stored vectors are from the embedder {names[0].decode()!r}, and cannot be mixed "
    f"with those of {names[1].decode()!r}: use the first, or {_REPLACE}"
)
REFUSALS[b"other_dimensions"] = lambda sizes: EmbedderMismatch(
    f"the stored vectors have {sizes[0]} dimensions, and the embedder now gives {sizes[1]}: "
    f"{_REPLACE}"
)


class Text(NamedTuple):
    """What is embedded of a record: its text's cell, then any speaker's."""

    key: str
    cells: Sequence[bytes]
    # How many pieces of its vectors are stored already.
    pieces: int = 0


class _Part(NamedTuple):
    """Chunks that follow one another in a text, and their place: `first` pieces come before."""

    chunks: list[str]
    key: str
    digest: str
    first: int
    has_more: bool


class Unembedded(NamedTuple):
    """The first of the records that lack vectors, and whether there are no others."""

    texts: list[Text]
    is_all: bool


class Backlog(NamedTuple):
    """How many rows are known to lack vectors, and whether older ones are still to be listed."""

    waiting: int
    is_listing: bool


def _parts(record: Text) -> Iterator[_Part]:
    text, *speakers = map(text_in, record.cells)
    prefix = "".join(f"{speaker}: " for speaker in speakers if _core.is_named(speaker))
    digest = hashlib.sha1(b"\0".join(record.cells), usedforsecurity=False).hexdigest()
    spans, start = _core.chunk_spans(text), record.pieces * _core.PIECE_CHUNKS
    step = _LONG_BATCH_CHUNKS if len(spans) > _LONG_TEXT_CHUNKS else _BATCH_CHUNKS
    # A blank text has no chunks, and one empty part to say so.
    for at in range(start, max(len(spans), start + 1), step):
        chunks = [prefix + text[first:last] for first, last in spans[at : at + step]]
        yield _Part(chunks, record.key, digest, at // _core.PIECE_CHUNKS, at + step < len(spans))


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

    def claim(self, table: Table, *, replace: bool = False, opens: bool = False) -> Step[Backlog]:
        """The step that refuses if the table's vectors are another embedder's."""
        args = {"field": self.field, "embedder": self.embedder.name, "sources": self.sources}
        options = {"id": os.urandom(8), "replace": replace, "opens": opens}
        return Step(
            table,
            "write.space",
            {**args, **options},
            lambda reply: Backlog(reply["waiting"], reply["listing"]),
        )

    def open(self, table: Table, *, replace: bool = False) -> int:
        """Finds every record that lacks vectors, and returns how many there are."""
        state = self.claim(table, replace=replace).run()
        while state.is_listing:
            state = self.claim(table).run()
        return state.waiting

    def waiting(
        self,
        table: Table,
        *,
        keys: Sequence[str] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Step[list[Text]]:
        """A page of the records that lack vectors: of these `keys`, or else of all."""

        def read(found: list[list[Any]]) -> list[Text]:
            count = len(self.sources)
            return [Text(key.decode(), cells[:count], pieces) for key, pieces, *cells in found]

        args = {"field": self.field, "keys": keys, "after": after, "limit": limit}
        return Step(table, "read.unembedded", args, read)

    def unembedded(self, table: Table, limit: int) -> Step[Unembedded]:
        """Ends a write's own script, which saves asking afterwards what there is to embed."""
        page = self.waiting(table, limit=limit)

        def read(found: list[list[Any]]) -> Unembedded:
            texts = page.read(found)
            size = sum(len(text.cells[0]) for text in texts)
            return Unembedded(texts, len(texts) < limit and size < _PAGE_BYTES)

        return Step(table, page.operation, page.args, read)

    def steps(self, table: Table, texts: Iterable[Text]) -> Iterator[list[Step[Any]]]:
        """Embeds the texts. Yields the steps that store each batch, once it is ready."""
        for batch in _batches(part for text in texts for part in _parts(text)):
            vectors = self.embedder.embed([c for part in batch for c in part.chunks], "document")
            dimensions = len(vectors[0]) // 2 if vectors else 0
            steps: list[Step[Any]] = [self.claim(table)]
            for part in batch:
                own, vectors = vectors[: len(part.chunks)], vectors[len(part.chunks) :]
                steps.append(self._store(table, part, own, dimensions))
            yield steps

    def _store(
        self, table: Table, part: _Part, vectors: list[bytes], dimensions: int
    ) -> Step[str | None]:
        """Its result is the record's key, if that now has all its vectors."""
        starts = range(0, len(vectors), _core.PIECE_CHUNKS)
        args = {
            "key": part.key,
            "field": self.field,
            "digest": part.digest,
            "dimensions": dimensions,
            "first": part.first,
            "pieces": [b"".join(vectors[at : at + _core.PIECE_CHUNKS]) for at in starts],
            "more": part.has_more,
        }
        last = None if part.has_more else part.key
        return Step(table, "write.embed", args, lambda is_stored: last if is_stored else None)

    def fill(self, table: Table, texts: Iterable[Text]) -> Iterator[str]:
        """Embeds and stores. Yields the key of each record that now has all its vectors."""
        for steps in self.steps(table, texts):
            yield from filter(None, run_together(steps)[1:])

    def stored(self, mirror: Mirror) -> dict[str, Any] | None:
        """The table's record of this space, or None if it holds no vector yet."""
        space = mirror.space(self.field)
        if not space or not space["pieces"]:
            return None
        if space["embedder"] != (name := self.embedder.name.encode()):
            raise error_for(b"other_embedder", (space["embedder"], name))
        return space

    def probe(self, mirror: Mirror, vector: bytes, floor: float) -> Args | None:
        """An embedded query as the core takes it, or None if there is nothing to compare."""
        if (space := self.stored(mirror)) is None:
            return None
        if space["dimensions"] != len(vector) // 2:
            raise error_for(b"other_dimensions", (space["dimensions"], len(vector) // 2))
        return {"field": self.field, "space": space["id"], "vector": vector, "floor": floor}


PAGE = 200

# Told how many records a page held, and how many were waiting at the start.
PageProgress = Callable[[int, int], object]


def fill_all(
    space: Space, table: Table, replace: bool, progress: PageProgress | None = None
) -> int:
    """Returns how many records it embedded. It raises at the end if some texts were rejected."""
    if replace:
        # The old vectors go only once the new embedder is seen to work.
        _try_embedder(space)
    waiting, done, after = space.open(table, replace=replace), 0, None
    rejections: list[ProviderError] = []
    while page := space.waiting(table, after=after, limit=PAGE).run():
        done += len(list(fill_page(space, table, page, rejections.append)))
        after = page[-1].key
        if progress:
            progress(len(page), waiting)
    if rejections:
        raise ProviderError(
            f"{done:,} were embedded and {len(rejections):,} were not; {rejections[0]}"
        ) from rejections[0]
    return done


def fill_page(
    space: Space, table: Table, page: list[Text], rejected: Callable[[ProviderError], object]
) -> Iterator[str]:
    """If the embedder works but fails on a page, halves it to find the texts that it rejects."""
    try:
        yield from space.fill(table, page)
    except ProviderError as error:
        _try_embedder(space)
        if len(page) == 1:
            rejected(ProviderError(f"{page[0].key} has no vector, because {error}"))
            return
        yield from fill_page(space, table, page[: len(page) // 2], rejected)
        yield from fill_page(space, table, page[len(page) // 2 :], rejected)


def _try_embedder(space: Space) -> None:
    space.embedder.embed(["hello"], "document")
