"""Stores the facts of another memory. Their ids are hashes, so a forgotten one stays away."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.contents import Fact, File
from ebbtide.conversation.messages import UNSPOKEN
from ebbtide.memory import _settings, drafts
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import VALIDITY, EntryRow, role_cells, select
from ebbtide.memory.threads import FORGOTTEN, NEW, STORED
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.store import operations
from ebbtide.store.cells import DIGEST, SLOT, Cell, text_cell
from ebbtide.store.table import Step


def store(
    bank: Bank, facts: Sequence[tuple[File, Fact]], thread: str | None, progress: Progress | None
) -> tuple[Receipt, int]:
    """Returns also how many earlier versions became history."""
    now, origin = bank.table.head()[0], _settings.origin_of(bank.table)
    made = [_draft(bank, fact, file.modified or now, now, thread, origin) for file, fact in facts]
    ids = [draft.id for draft in made if not draft.refusal]
    states = dict(zip(ids, bank.thread(None).states(ids), strict=True))
    # The server would take one that it holds for the fact said once more.
    news = [draft for draft in made if states.get(draft.id, NEW) == NEW]
    receipt = bank.write(news, progress)
    receipt.ids += (known := [id for id in ids if states[id] == STORED])
    receipt.duplicates += len(known)
    receipt.dropped += ["forgotten" for id in ids if states[id] == FORGOTTEN]
    if progress:
        progress(len(made) - len(news))
    versioned = {draft.id: draft.cells["source_id"] for draft in news if "source_id" in draft.cells}
    return receipt, _close_earlier(bank, list(versioned.values())) if versioned else 0


def _draft(
    bank: Bank, fact: Fact, modified: float, now: float, thread: str | None, origin: str
) -> Draft:
    said, zone = fact.said, bank.settings.zone
    if said.role in UNSPOKEN:
        return Draft(refusal=Refusal(UNSPOKEN[said.role]))
    if fact.expires is not None and fact.expires <= now:
        return Draft(refusal=Refusal("expired"))
    at = modified if said.time is None else _checks.placed(said.time, zone)[0]
    draft = drafts.fact(bank.secrets, zone, said.text, at=at, metadata=said.metadata)
    if draft.refusal:
        return draft
    speaker = said.speaker or (None if said.role == "user" else said.role)
    labels, firewall = (
        {"source_id": said.id, "speaker": speaker, "thread": thread},
        Firewall(bank.secrets),
    )
    try:
        draft.cells |= {name: text_cell(firewall.label(it)) for name, it in labels.items() if it}
        draft.cells |= role_cells(firewall.label(said.role), speaker) if speaker else {}
    except Refusal as refusal:
        return Draft(refusal=refusal)
    draft.id = drafts.entry_id(origin, "fact", draft.cells.get("speaker"), draft.cells[DIGEST])
    draft.ttl = None if fact.expires is None else fact.expires - now
    if speaker:
        # It must not merge with the user's own fact of the same words.
        del draft.cells[SLOT], draft.cells[DIGEST]
        draft.said = draft.said if said.role == "user" else ""
    return draft


def _close_earlier(bank: Bank, source_ids: list[Cell]) -> int:
    """Of the entries that came from one item, only the latest holds."""
    with bank.table.mirror() as mirror:
        scope = {"filter": {"in": ("source_id", source_ids)}}
        rows, now = select(mirror, scope=scope, order_by="at"), mirror.now
    versions: dict[Cell, list[EntryRow]] = defaultdict(list)
    for row in rows:
        # A message may have the same id by chance.
        if row.valid_until > now and (DIGEST in row.cells or "thread" not in row.cells):
            versions[row.cells["source_id"]].append(row)
    steps: list[Step[Any]] = []
    for *earlier, last in versions.values():
        at = last.cells[VALIDITY]
        steps += [
            operations.close(bank.table, row.id, VALIDITY, at=at, successor=last.id, optional=True)
            for row in earlier
        ]
    bank.rewrite(steps, [])
    return len(steps)
