"""Finds the amendments that new entries may bear on, so that the others need no judging again.

How many are read and judged depends on what is new, and not on the bank. Otherwise a backlog that
arrives newest first would go through every cue for every thread.
"""

from ebbtide import _core
from ebbtide._interruptions import cached
from ebbtide.memory._judge import (
    CANDIDATES,
    LEAST_SIMILARITY,
    Judge,
    change_of,
    echo,
    similar,
    terms_of,
    word_pairs,
)
from ebbtide.memory.schema import EntryRow
from ebbtide.store.cells import CUE, REPEATED, RESTATED, SERIAL, STATED, UNDONE
from ebbtide.store.mirror import Mirror
from ebbtide.store.table import Args

# New entries are compared in groups of this many.
_GROUP = 200
# With more text in a group than this, judging every later amendment is the smaller job.
_MOST_CHARS = 100_000
# A topic is two sentences, and one of them has at least this share of its cosine with any text.
_SENTENCE_SHARE = 0.7


def affected(mirror: Mirror, first: float, language: str) -> list[str]:
    """The entries to judge, oldest first, if those from the serial `first` on are new."""
    is_new = {"any": [{"gte": (SERIAL, first)}, {"gte": (RESTATED, first)}]}
    arrivals = {"sieve": is_new, "order_by": "at"}
    if not (oldest := mirror.select(arrivals | {"limit": 1})):
        return []
    since = EntryRow(oldest[0]).moment[0]
    is_later = {"any": [{"gte": ("at", since)}, {"gte": (REPEATED, since)}]}
    scope = {"filter": {"all": [{"null": UNDONE}, {"null": STATED}, is_later]}}
    later = _ids(mirror, {"sieve": {"has": CUE}, "scope": scope, "order_by": "at"})
    count = mirror.count(arrivals)
    if not later or (count > _GROUP and len(later) <= count):
        return later
    new = _ids(mirror, arrivals)
    reached: set[str] = set()
    for at in range(0, len(new), _GROUP):
        reached.update(_Arrivals(mirror, language, new[at : at + _GROUP]).reach(later))
    return [id for id in later if id in reached]


def _ids(mirror: Mirror, query: Args) -> list[str]:
    return [found.key for found in mirror.select(query)]


class _Arrivals:
    def __init__(self, mirror: Mirror, language: str, ids: list[str]) -> None:
        self._mirror, self._language, self._ids = mirror, language, ids
        self._new = [EntryRow(found) for found in mirror.select({"keys": ids})]
        for row in self._new:
            # Where the judge asks for likeness, they get the benefit of the doubt.
            row.score = 1.0
        self._texts = [row.text for row in self._new]

    def reach(self, later: list[str]) -> list[str]:
        """The amendments that are among the arrivals, next to them or on their topics."""
        if sum(map(len, self._texts)) > _MOST_CHARS:
            return later
        linked = [id for row in self._new for id in (row.id, *row.amenders)]
        threads = {repr(thread): thread for row in self._new if (thread := row.same_thread)}
        is_near = {"any": [{"keys": linked}, *threads.values()]}
        near = _ids(self._mirror, {"keys": later, "scope": {"filter": is_near}})
        if not (others := list(set(later).difference(near))):
            return near
        parts = {part for text in self._texts for part in (text, *_core.split_sentences(text))}
        limit = CANDIDATES + len(self._ids)
        alike = similar(self._mirror, self._language, sorted(parts), limit, among=others)
        judges = {row.id: self._judge(row) for row in alike}
        swaps = self._swaps(judges)
        return (
            near
            + swaps
            + [s.id for s in alike if s.id not in swaps and self._may_link(s, judges[s.id])]
        )

    def _judge(self, row: EntryRow) -> Judge:
        return Judge(self._mirror, self._language, row, change_of(row))

    def _swaps(self, judges: dict[str, Judge]) -> list[str]:
        """Those whose old value an arrival holds. A mere mention counts if validity may change."""
        mentions = {id: found for id, judge in judges.items() if (found := self._with(judge.old))}
        may_end_some = any(new.cells.keys() & {CUE, "key"} for new in self._new)
        if may_end_some or any(judges[id].may_swap_out(found) for id, found in mentions.items()):
            return list(mentions)
        return []

    def _with(self, terms: set[str]) -> list[EntryRow]:
        if not terms:
            return []
        return [new for new, held in zip(self._new, self._terms, strict=True) if terms <= held]

    def _may_link(self, row: EntryRow, judge: Judge) -> bool:
        """Cheap tests come before the judge's own."""
        if not (change := judge.change).is_strong:
            return False
        wording = word_pairs(change.topic)
        is_alike = row.score >= LEAST_SIMILARITY * _SENTENCE_SHARE or any(
            echo(wording, pairs) >= LEAST_SIMILARITY for pairs in self._wordings
        )
        return is_alike and judge.may_link_to(self._ids)

    @cached
    def _terms(self) -> list[set[str]]:
        return [terms_of(text, self._language) for text in self._texts]

    @cached
    def _wordings(self) -> list[set[tuple[str, str]]]:
        return [word_pairs(text) for text in self._texts]
