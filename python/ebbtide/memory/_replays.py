"""Finds the facts of a call that only tell again a change which the bank has made already.

Alone, an old value said again is a change back. Sent together with what replaced it, it is not.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from ebbtide.memory._amendments.cells import AMENDERS, CUE, Said
from ebbtide.memory._drafts import Draft
from ebbtide.memory._ordering import select
from ebbtide.store._mirror import Mirror
from ebbtide.store._table import Table

_DIGEST = "#digest"


def mark(bank: Table, drafts: Sequence[Draft]) -> None:
    """Sets `repeats` on those drafts. The server finds those that have a date by itself."""
    undated = [draft for draft in drafts if not draft.refusal and "at" not in draft.cells]
    by_key: dict[object, list[Draft]] = defaultdict(list)
    for draft in undated:
        by_key[draft.cells.get("key")].append(draft)
    rules = by_key.pop(None, [])
    changing = {key: values for key, values in by_key.items() if len(values) > 1}
    has_swaps = any(CUE in draft.cells for draft in rules[1:])
    if changing or has_swaps:
        with bank.store._mirrors.of(bank) as mirror:
            _mark_values(mirror, changing)
            _mark_rules(mirror, rules if has_swaps else [])


def _mark_values(mirror: Mirror, changing: dict[object, list[Draft]]) -> None:
    """The call's first values of a key are told again if its history ends with them."""
    histories: dict[object, list[Said]] = defaultdict(list)
    for said in select(mirror, scope={"filter": {"in": ("key", list(changing))}}, order_by="at"):
        histories[said.cells["key"]].append(said)
    for key, history in histories.items():
        if history[-1].cells.get("validity#until", mirror.now + 1) <= mirror.now:
            continue
        runs = [list(run) for _, run in groupby(changing[key], lambda d: d.cells[_DIGEST])]
        sent = [run[0].cells[_DIGEST] for run in runs]
        stored = [said.cells.get(_DIGEST) for said in history[-len(sent) :]]
        lengths = (n for n in range(len(stored), 1, -1) if sent[n - 1] == stored[-1])
        length = next((n for n in lengths if sent[:n] == stored[-n:]), 1)
        for run, said in zip(runs, history[-length:-1], strict=False):
            for draft in run:
                draft.repeats = said.id


def _mark_rules(mirror: Mirror, rules: list[Draft]) -> None:
    """A rule is told again if what amended it comes later in the call, and so is that."""
    texts = {"in": (_DIGEST, [draft.cells[_DIGEST] for draft in rules])}
    found = select(mirror, scope={"filter": {"all": [texts, {"null": "key"}]}}, order_by="at")
    latest = {said.cells[_DIGEST]: said for said in found}
    later: dict[str, Draft] = {}
    for draft in reversed(rules):
        if (said := latest.get(draft.cells[_DIGEST])) is None:
            continue
        for id in later.keys() & said.ids(AMENDERS):
            draft.repeats, amender = said.id, later[id]
            if not latest[amender.cells[_DIGEST]].ids(AMENDERS):
                amender.repeats = id
        later[said.id] = draft
