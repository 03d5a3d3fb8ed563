"""Deletes entries for good, with what was made from them."""

import re
from pkgutil import resolve_name

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import _amendments, bank_operations, mental_models
from ebbtide.memory.bank import ON_ERASE, ON_FORGET, Bank
from ebbtide.memory.results import Entry
from ebbtide.memory.schema import EntryRow
from ebbtide.memory.scope import Scope, span_of
from ebbtide.store import operations
from ebbtide.store.cells import Found
from ebbtide.store.erasure import erase_partition
from ebbtide.store.mirror import among, copy_of
from ebbtide.store.table import run_together
from ebbtide.store.tombstones import buried_in

_BATCH = 200
_WHOLE = re.compile(
    r"^\W*(?:everything|anything|all|what)\b.{0,20}?\b(?:about|on)\s", re.IGNORECASE
)


def forget(bank: Bank, ids: list[str]) -> int:
    """Returns how many there were."""
    table, count = bank.table, 0
    listeners = [
        resolve_name(name) for model, name in ON_FORGET.items() if table.beside(model).exists()
    ]
    for at in range(0, len(ids), _BATCH):
        batch = ids[at : at + _BATCH]
        gone = {id for listener in listeners for id in listener(bank, batch)}
        steps = [
            operations.delete(table, id, bar=True, may_wait=True) for id in batch if id not in gone
        ]
        count += len(gone)
        while steps:
            results = [result for result in run_together(steps) if result != "later"]
            count, steps = count + sum(map(bool, results)), steps[len(results) :]
    if count:
        mental_models.drop_pointers(table)
    return count


def forget_in(bank: Bank, scope: Scope) -> int:
    """An entry that was also said outside the scope's span only loses its times within it."""
    scope = bank.placed(scope)
    query = {"scope": bank.scope(scope, history=True, required=True)}
    span = span_of(scope, bank.settings.zone_on_demand())

    def stays(found: Found) -> bool:
        if span is None or len(EntryRow(found).times_said) == 1:
            return False
        return bank_operations.unsay(bank.table, found.key, *span).run()

    with bank.table.mirror() as mirror:
        found, now = mirror.select(query), mirror.now
    found += among(((one.key, one.row) for one in buried_in(bank.table)), query, now)
    return forget(bank, [one.key for one in found if not stays(one)])


def about(bank: Bank, subject: str) -> list[Entry]:
    """Past and evicted entries too, oldest first."""
    words = _WHOLE.sub("", _checks.text(subject, "the subject", MAX_NAME_BYTES))
    if not _core.tokenize(words, bank.settings.language):
        raise InvalidValue(f"the subject must name someone or something, unlike {subject!r}")
    query = _amendments.question((words, bank.settings.language), False, {})
    buried = {one.key: one.row for one in buried_in(bank.table)}
    evicted = [bank.entry(id, buried[id]) for id in copy_of(buried.items()).about(query, 0)]
    ids = bank.standing("about", query["what"])
    stored = bank.labelled({"scope": {"filter": {"keys": ids}}, "order_by": "at"})
    return sorted([*stored, *evicted], key=lambda entry: entry.at)


def erase(bank: Bank) -> int:
    """Returns how many entries there were."""
    for name in ON_ERASE:
        resolve_name(name)(bank)
    return erase_partition(bank.table)
