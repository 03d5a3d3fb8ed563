"""Lists a bank's rules and its profile line by line, and lets a person add to them or replace one.

The command line, the inspector and the MCP server all go through this.
"""

from typing import Any, Literal

from ebbtide.exceptions import InvalidValue
from ebbtide.memory import _amendments, drafts, mental_models, standing
from ebbtide.memory._memory import Memory
from ebbtide.memory.bank import Bank, bank_of
from ebbtide.memory.results import Receipt
from ebbtide.memory.scope import checked_id
from ebbtide.memory.standing import Line
from ebbtide.store import operations
from ebbtide.store.cells import REJECTED, unpack_row
from ebbtide.store.table import several_writes

Listing = Literal["rules", "profile"]
# More than a person would read.
_MOST_TOKENS = 10_000
# A longer fact is a document, and gives no line.
LONGEST_LINE = 2000


def listed(memory: Memory, which: Listing, max_tokens: int = _MOST_TOKENS) -> dict[str, list[Line]]:
    """The lines by heading, whether or not a prompt has room for them."""
    bank = bank_of(memory)
    if which == "profile":
        return standing.grouped(standing.lines(bank, "profile", max_tokens))
    seen: set[str] = set()
    groups: dict[str, list[Line]] = {}
    for name in mental_models.PROJECT_DIMENSIONS:
        found = [
            one for one in mental_models.lines_of(bank, name, max_tokens) if one.id not in seen
        ]
        seen.update(line.id for line in found)
        groups |= {name.capitalize(): found} if found else {}
    return groups


@several_writes()
def add(memory: Memory, text: str) -> Receipt:
    """Stores a fact, which always qualifies. If that was rejected, it is wanted after all."""
    bank = bank_of(memory)
    return _stored(bank, line_draft(bank, text))


@several_writes()
def replace(memory: Memory, id: str, text: str) -> Receipt:
    """A fact is corrected. A message stays as it was said, with its line rejected and amended."""
    bank = bank_of(memory)
    entry = standing.place_of(bank, checked_id(id))[0]
    now, (row,) = operations.get(bank.table, [entry]).timed()
    if row is None:
        raise bank.not_found(entry)
    old = bank.entry(entry, row)
    draft = line_draft(bank, text, tags=old.tags, pinned=old.pinned)
    if entry == id and len(several := _lines_of(memory, id)) > 1:
        choices = "; ".join(f"{line.id} is {line.text[:60]!r}" for line in several[:8])
        raise InvalidValue(f"the entry has several lines, so name one: {choices}")
    if old.speaker is None and entry == id:
        return memory.correct(id, text)
    draft.then = [standing.rejection(bank, id)]
    receipt = _stored(bank, draft)
    if old.at.timestamp() <= now and receipt.ids != [entry]:
        memory.amend(receipt.ids[0], entry, reason="a person replaced a line of it")
    return receipt


def reject(memory: Memory, ids: list[str]) -> None:
    """All of the lines, or none."""
    bank = bank_of(memory)
    bank.change([standing.rejection(bank, id) for id in ids])


def unamend(memory: Memory, ids: list[str]) -> None:
    """As `Memory.unamend`, for all of the entries or none. Two may name one amendment."""
    bank = bank_of(memory)
    log, undone = bank.amendments(ids), {}
    for id in ids:
        if amendment := _amendments.concerning(log, id):
            undone[amendment.id] = _amendments.undoing(bank.table, amendment)
        elif bank.stored(id) is None:
            raise bank.not_found(id)
        else:
            raise InvalidValue(f"the entry {id!r} is not amended, and amends nothing")
    bank.change([step for steps in undone.values() for step in steps])


def _lines_of(memory: Memory, id: str) -> list[Line]:
    groups = (*listed(memory, "rules").values(), *listed(memory, "profile").values())
    return list({one.id: one for lines in groups for one in lines if one.hit.id == id}.values())


def line_draft(bank: Bank, text: str, **options: Any) -> drafts.Draft:
    """A fact that will be a line. The options are those of `Memory.remember`."""
    draft = drafts.fact(bank.secrets, bank.settings.zone_on_demand(), text, **options)
    if draft.refusal:
        raise InvalidValue(f"the text cannot be stored: {draft.refusal.reason}")
    if len(text) > LONGEST_LINE:
        raise InvalidValue(f"a line has at most {LONGEST_LINE:,} characters: add it in parts")
    return draft


def _stored(bank: Bank, draft: drafts.Draft) -> Receipt:
    receipt = bank.write([draft])
    if receipt.duplicates and (row := operations.get(bank.table, receipt.ids).run()[0]):
        cleared = {name: False for name in unpack_row(row) if name.startswith(REJECTED)}
        bank.change([operations.save(bank.table, receipt.ids[0], exists=True, set=cleared)])
    return receipt
