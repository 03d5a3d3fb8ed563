"""Finds the amendments that new entries may bear on, so that the others need no judging again.

How many are read and judged depends on what is new, and not on the bank. Otherwise a backlog that
arrives newest first would go through every cue for every thread.
"""

from functools import cached_property

from ebbtide import _core
from ebbtide.conversation.statements import statements
from ebbtide.memory.amendments.cells import AMENDERS, CUE, Said, has
from ebbtide.memory.amendments.judge import CANDIDATES, change_of
from ebbtide.memory.amendments.likeness import LEAST_SIMILARITY, echo, similar, terms_of, word_pairs
from ebbtide.models.selection import Condition
from ebbtide.store.mirrors import Mirror

# New entries are compared in groups of this many.
_GROUP = 200
_BEST_ARRIVALS = 4
# With more text in a group than this, judging every later amendment is the smaller job.
_MOST_CHARS = 100_000
# A topic is two sentences, and one of them has at least this share of its cosine with any text.
_SENTENCE_SHARE = 0.7


def affected(mirror: Mirror, first: float, language: str) -> list[str]:
    """The entries to judge, oldest first, if those from the serial `first` on are new."""
    is_new: Condition = {"any": [{"gte": ("#serial", first)}, {"gte": ("#restated", first)}]}
    # This is the only scan. All else looks among what it finds.
    query = {"scope": {"filter": {"any": [is_new, has(CUE)]}}, "order_by": "at"}
    known = [found[0] for found in mirror.ask("select", query)]
    if not (new := _ids(mirror, known, [is_new])):
        return []
    since = _read(mirror, new[:1])[0].moment[0]
    is_later = {"any": [{"gte": ("at", since)}, {"gte": ("#repeated", since)}]}
    later = _ids(mirror, known, [has(CUE), {"null": "#undone"}, {"null": "#stated"}, is_later])
    if len(new) > _GROUP and len(later) <= len(new):
        return later
    reached: set[str] = set()
    for at in range(0, len(new), _GROUP):
        reached.update(_Arrivals(mirror, language, new[at : at + _GROUP]).reach(later))
    return [id for id in later if id in reached]


def _ids(mirror: Mirror, among: list[str], conditions: list[Condition]) -> list[str]:
    query = {"keys": among, "scope": {"filter": {"all": conditions}}}
    return [found[0] for found in mirror.ask("select", query)]


def _read(mirror: Mirror, ids: list[str]) -> list[Said]:
    return [Said(found) for found in mirror.ask("select", {"keys": ids})]


class _Arrivals:
    def __init__(self, mirror: Mirror, language: str, ids: list[str]) -> None:
        self._mirror, self._language, self._ids = mirror, language, ids
        self._new = _read(mirror, ids)
        self._texts = [said.text for said in self._new]

    def reach(self, later: list[str]) -> list[str]:
        """The amendments that are among the arrivals, next to them or on their topics."""
        if sum(map(len, self._texts)) > _MOST_CHARS:
            return later
        linked = [id for said in self._new for id in (said.id, *said.ids(AMENDERS))]
        threads = {repr(thread): thread for said in self._new if (thread := said.same_thread)}
        near = _ids(self._mirror, later, [{"any": [{"keys": linked}, *threads.values()]}])
        if not (others := list(set(later).difference(near))):
            return near
        parts = {part for text in self._texts for part in (text, *_core.split_sentences(text))}
        alike = self._similar(sorted(parts), others, CANDIDATES + len(self._ids))
        return near + [said.id for said in alike if self._bear_on(said)]

    def _similar(self, texts: list[str], among: list[str], limit: int) -> list[Said]:
        return similar(self._mirror, self._language, texts, [{"keys": among}], limit)

    def _bear_on(self, said: Said) -> bool:
        change = change_of(said)
        old = terms_of(change.old, self._language)
        if old and any(old <= terms for terms in self._terms):
            return True
        if not change.is_strong:
            return False
        wording = word_pairs(change.topic)
        if any(echo(wording, pairs) >= LEAST_SIMILARITY for pairs in self._wordings):
            return True
        if said.score < LEAST_SIMILARITY * _SENTENCE_SHARE:
            return False
        # That score may come from any sentence, such as "Thanks!". This is the judge's own.
        texts = [change.topic, " ".join(statements(said.text))]
        found = self._similar(texts, self._ids, _BEST_ARRIVALS)
        return any(new.score >= LEAST_SIMILARITY for new in found)

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [terms_of(text, self._language) for text in self._texts]

    @cached_property
    def _wordings(self) -> list[set[tuple[str, str]]]:
        return [word_pairs(text) for text in self._texts]
