"""Picks the few classes that are worth a judge's call."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice

from ebbtide._interruptions import cached
from ebbtide.claims._classes import ClaimClass
from ebbtide.claims._entries import JournalEntry, checked_entry
from ebbtide.claims._slots import slot_for_entry
from ebbtide.claims._text_judge import rival_words
from ebbtide.constants import MAX_QUERY_BYTES, Defaults
from ebbtide.exceptions import EmbedderMismatch, ProviderError
from ebbtide.fields.embedding_field import Similarity
from ebbtide.models import _reading
from ebbtide.models.db_key import key_list
from ebbtide.models.q import Q
from ebbtide.models.query import QueryBuilder
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder
from ebbtide.store._vectors import backlog as vectors_backlog
from ebbtide.store._vectors.space import Space

_log = logging.getLogger(__name__)


def shortlist_candidates(
    entry: JournalEntry,
    *,
    exclude_class_ids: Iterable[str] = (),
    provider: EmbeddingProvider | str | None = None,
) -> list[str]:
    """The ids of live classes: those in the entry's slot, then the agent's others.

    Each group goes by similarity to its representatives, or without an embedder by newest first.
    In the slot, shared words then come before age.
    """
    return Shortlist(checked_entry(entry), provider).class_ids(exclude_class_ids)


class Shortlist:
    """One entry's search. Its text is embedded at most once."""

    def __init__(self, entry: JournalEntry, provider: EmbeddingProvider | str | None) -> None:
        self._entry, self._text = entry, entry._text[: MAX_QUERY_BYTES // 4]
        self._embedder = None if provider is None else checked_embedder(provider)
        self._cap = int(Defaults.M5_SHORTLIST_CAP)

    def class_ids(self, excluded: Iterable[str] = ()) -> list[str]:
        live = ClaimClass.query.filter(
            ~Q(representative_key=""),
            ~Q(class_id__in=key_list(excluded, "exclude_class_ids")),
            agent_id=self._entry.agent_id,
        )
        return list(islice(_distinct(self._ranked(live)), self._cap))

    def _ranked(self, live: QueryBuilder[ClaimClass]) -> Iterator[ClaimClass]:
        in_slot = Q(slots__contains=slot_for_entry(self._entry))
        for group, by_words in ((live.filter(in_slot), True), (live.filter(~in_slot), False)):
            newest = group.order_by("-revision").limit(self._cap).all()
            if len(newest) > 1:
                yield from self._nearest(group)
                yield from group.keyword_search(self._cue, limit=self._cap) if by_words else ()
            yield from newest

    @cached
    def _cue(self) -> str:
        return " ".join([*rival_words(self._text), self._text])[: MAX_QUERY_BYTES // 4]

    def _nearest(self, group: QueryBuilder[ClaimClass]) -> list[ClaimClass]:
        if self._similarity is None:
            return []
        selection = group._selection()
        query = {"scope": selection.meta.scope(selection.condition)}
        return _reading.load(
            ClaimClass, self._similarity.ranked(selection.tables(), query, self._cap)
        )

    @cached
    def _similarity(self) -> Similarity | None:
        """The classes keep their vectors, as a cache that another embedder replaces."""
        if self._embedder is None:
            return None
        space = Space("embedding", ("statement",), self._embedder)
        table = ClaimClass._meta.table((self._entry.agent_id,))
        try:
            try:
                vectors_backlog.fill_all(space, table, replace=False)
            except EmbedderMismatch:
                vectors_backlog.fill_all(space, table, replace=True)
            return Similarity(space, self._embedder.embed([self._text], "document")[0])
        except (ProviderError, EmbedderMismatch) as error:
            _log.warning("classes are shortlisted without vectors, because %s", error)
            return None


def _distinct(classes: Iterable[ClaimClass]) -> Iterator[str]:
    seen = set()
    for one in classes:
        if one.class_id not in seen:
            seen.add(one.class_id)
            yield one.class_id
