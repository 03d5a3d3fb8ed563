"""Finds the amendments that new entries may bear on, so that the others need no judging again."""

from functools import cached_property

from ebbtide import _core
from ebbtide.memory.amendment_cells import AMENDS, CUE, Said, has
from ebbtide.memory.amendment_judge import change_of
from ebbtide.memory.amendment_likeness import LEAST_SIMILARITY, echo, similar, terms_of, word_pairs
from ebbtide.store.mirrors import Mirror

# With more that is new than this, judging every later amendment is the smaller job.
_MOST_ENTRIES, _MOST_CHARS = 200, 100_000
# A topic is two sentences, and one of them has at least this share of its cosine with any text.
_SENTENCE_SHARE = 0.7


def affected(mirror: Mirror, first: float, language: str) -> list[str]:
    """The entries to judge, oldest first, if those from the serial `first` on are new."""
    is_new = {"any": [{"gte": ("#serial", first)}, {"gte": ("#restated", first)}]}
    query = {"scope": {"filter": is_new}, "order_by": "at", "limit": _MOST_ENTRIES + 1}
    new = [Said(found) for found in mirror.ask("select", query)]
    if not new:
        return []
    since = new[0].moment[0]
    is_later = {"any": [{"gte": ("at", since)}, {"gte": ("#repeated", since)}]}
    is_open = {"all": [has(CUE), {"null": "#undone"}, {"null": "#stated"}, is_later]}
    later = list(map(Said, mirror.ask("select", {"scope": {"filter": is_open}, "order_by": "at"})))
    if len(new) <= _MOST_ENTRIES and sum(len(said.text) for said in new) <= _MOST_CHARS:
        later = list(filter(_Arrivals(mirror, language, new, later).bear_on, later))
    return [said.id for said in later]


class _Arrivals:
    def __init__(self, mirror: Mirror, language: str, new: list[Said], later: list[Said]) -> None:
        self._mirror, self._language, self._later = mirror, language, later
        self._ids = {said.id for said in new}
        self._threads = {repr(said.same_thread) for said in new if said.same_thread}
        self._texts = [said.text for said in new]

    def bear_on(self, said: Said) -> bool:
        if not self._ids.isdisjoint([said.id, *said.ids(AMENDS)]):
            return True
        change = change_of(said)
        old = terms_of(change.old, self._language)
        if (old and old <= self._terms) or repr(said.same_thread) in self._threads:
            return True
        if not change.is_strong:
            return False
        wording = word_pairs(change.topic)
        return said.id in self._alike or any(echo(wording, pairs) for pairs in self._wordings)

    @cached_property
    def _terms(self) -> set[str]:
        return terms_of("\n".join(self._texts), self._language)

    @cached_property
    def _wordings(self) -> list[set[tuple[str, str]]]:
        return [word_pairs(text) for text in self._texts]

    @cached_property
    def _alike(self) -> set[str]:
        parts = {part for text in self._texts for part in (text, *_core.split_sentences(text))}
        ids = [said.id for said in self._later if change_of(said).is_strong]
        found = similar(self._mirror, self._language, list(parts), [{"keys": ids}], len(ids))
        return {said.id for said in found if said.score >= LEAST_SIMILARITY * _SENTENCE_SHARE}
