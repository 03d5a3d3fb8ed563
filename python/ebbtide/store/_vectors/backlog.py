"""Embeds the records of a table that lack vectors."""

from collections.abc import Callable, Iterator

from ebbtide.exceptions import ProviderError
from ebbtide.store._table import Table
from ebbtide.store._vectors.space import Space, Text

PAGE = 200

# Told how many records a page held, and how many were waiting at the start.
Progress = Callable[[int, int], object]


def fill_all(space: Space, table: Table, replace: bool, progress: Progress | None = None) -> int:
    """Returns how many records it embedded. It raises at the end if some texts were rejected."""
    if replace:
        # The old vectors go only once the new embedder is seen to work.
        _try_embedder(space)
    waiting, done, after = space.open(table, replace=replace), 0, None
    rejections: list[ProviderError] = []
    while page := space.waiting(table, {"after": after, "limit": PAGE}):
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
