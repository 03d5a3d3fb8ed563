"""Checks what a bank is given, and turns it into cells. Nothing here touches the server."""

import hashlib
import inspect
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict

from ebbtide import _checks
from ebbtide._checks import Time, Zone
from ebbtide.constants import MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.conversation.messages import encoded_metadata, tag_list
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory.schema import DEFAULT_IMPORTANCE, UNNAMED_THREAD, EntryRow, Kind, kind_cells
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.store import cells
from ebbtide.store.cells import DIGEST, EXPIRES, KIND, METADATA, SLOT, TRUE, Cell, text_cell
from ebbtide.store.table import Step

ID_BYTES = 10
_LONGEST_TTL = 1000 * 365 * 86_400


class Changes(TypedDict, total=False):
    """What `Memory.update` can change. None clears a key, tags, a ttl or metadata."""

    text: str
    importance: float
    at: Time
    key: str | None
    tags: Iterable[str] | None
    pinned: bool
    ttl: float | None
    metadata: Mapping[str, Any] | None


@dataclass(slots=True)
class Draft:
    """An entry that is ready to store, or the refusal of one."""

    id: str = ""
    cells: dict[str, Cell] = field(default_factory=dict)
    ttl: float | None = None
    redacted: int = 0
    refusal: Refusal | None = None
    # Another id that may hold it already.
    alias: str | None = None
    # The entry that it only tells again.
    repeats: str | None = None
    # Whether its lines join those of the stored entry with its id.
    grows: bool = False
    # Steps that commit with it.
    then: Sequence[Step[Any]] = ()
    # Whether it commits with the next draft, however large that makes the batch.
    joins_next: bool = False
    # Its text, if it is a user's and so may amend what came before.
    said: str = ""
    # When it begins to hold, if that is later than when it was said.
    valid_from: float | None = None


class Edit(NamedTuple):
    """A checked change to an entry. False clears a cell or the expiry, and None leaves that."""

    cells: dict[str, Cell]
    clears_metadata: bool = False
    ttl: float | None = None


def digest(*parts: object, size: int = 16) -> bytes:
    """No two lists of parts are joined alike, since only the last may hold a NUL unescaped."""
    return hashlib.blake2b(f"{parts[:-1]!a}\0{parts[-1]}".encode(), digest_size=size).digest()


def key_slot(key: str) -> bytes:
    return digest("key", key)


def checked_ttl(ttl: object) -> float | None:
    if ttl is None:
        return None
    if not 0 < (seconds := _checks.finite(ttl, "ttl")) <= _LONGEST_TTL:
        raise InvalidValue(f"ttl must be above 0 seconds and at most 1,000 years, not {ttl}")
    return seconds


def metadata_cells(metadata: object, what: str = "metadata") -> dict[str, Cell]:
    return {METADATA + name: cell for name, cell in encoded_metadata(metadata, what).items()}


def _text_cells(text: object, firewall: Firewall) -> dict[str, Cell]:
    if not (checked := _checks.text(_checks.mended(text), "the text", MAX_TEXT_BYTES)).strip():
        raise InvalidValue("the text must not be blank")
    kept = firewall.text(checked)
    # Spacing and Unicode form make no new fact. Case can.
    plain = " ".join(unicodedata.normalize("NFC", kept).split())
    return {"text": text_cell(kept), DIGEST: digest("text", plain)}


def _key_cells(key: object, firewall: Firewall) -> dict[str, Cell]:
    name = firewall.key(_checks.name(key, "a key"))
    return {"key": text_cell(name), SLOT: key_slot(name)}


def identifying_cells(text: str, key: str | None, firewall: Firewall) -> dict[str, Cell]:
    """An imported entry's screened text and key, and their hashes."""
    made = _text_cells(text, firewall) if text.strip() else {DIGEST: digest("text", "")}
    return made | ({SLOT: made[DIGEST]} if key is None else _key_cells(key, firewall))


def _tag_cells(tags: object, firewall: Firewall) -> dict[str, Cell]:
    names = sorted({firewall.label(tag) for tag in tag_list(tags)})
    _checks.within(sum(map(len, names)), MAX_RECORD_BYTES, "the tags")
    return {"tags": cells.encode_tags(names)} if names else {}


def _pin_cells(pinned: object, _: Firewall) -> dict[str, Cell]:
    if not isinstance(pinned, bool):
        raise InvalidType(f"pinned must be True or False, not {type(pinned).__name__}")
    return {"pinned": TRUE} if pinned else {}


def _screened_metadata(metadata: object, firewall: Firewall) -> dict[str, Cell]:
    # Encoding first bounds the size and the depth of what the firewall walks.
    made = metadata_cells(metadata)
    return metadata_cells(firewall.metadata(metadata)) if made else made


def described(tags: object, metadata: object, firewall: Firewall) -> dict[str, Cell]:
    """The cells of a message's tags and metadata."""
    return _tag_cells(tags, firewall) | _screened_metadata(metadata or {}, firewall)


# The text comes last, so that a bad argument raises even if the text would be refused.
_PARTS: dict[str, Callable[[Any, Firewall], dict[str, Cell]]] = {
    "importance": lambda value, _: {"importance": _checks.finite(value, "importance")},
    "at": lambda value, _: {"at": _checks.epoch(value, "at")},
    "pinned": _pin_cells,
    "key": _key_cells,
    "tags": _tag_cells,
    "metadata": _screened_metadata,
    "text": _text_cells,
}
_CLEARABLE = ("key", "tags", "metadata")


def _cells(parts: Mapping[str, object], firewall: Firewall) -> dict[str, Cell]:
    made: dict[str, Cell] = {}
    for name, make in _PARTS.items():
        if name in parts and not (parts[name] is None and name in _CLEARABLE):
            made |= make(parts[name], firewall)
    return made


def fact(
    secrets: Policy,
    zone: Zone,
    /,
    text: str,
    *,
    importance: float = DEFAULT_IMPORTANCE,
    at: Time | None = None,
    key: str | None = None,
    tags: Iterable[str] | None = (),
    pinned: bool = False,
    ttl: float | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> Draft:
    """What `Memory.remember` stores."""
    firewall, seconds = Firewall(secrets), checked_ttl(ttl)
    parts = {"text": text, "importance": importance, "key": key, "tags": tags, "pinned": pinned}
    if at is not None:
        parts["at"] = _checks.epoch(at, "at", zone)
    try:
        made = _cells(parts | {"metadata": metadata}, firewall)
    except Refusal as refusal:
        return Draft(refusal=refusal)
    made.setdefault(SLOT, made[DIGEST])
    said = "" if key else cells.decode(made["text"])
    return Draft(os.urandom(ID_BYTES).hex(), made, seconds, firewall.redacted, said=said)


_FACT_ARGUMENTS = frozenset(inspect.signature(fact).parameters) - {"secrets", "zone"}


def facts(secrets: Policy, zone: Zone, items: Iterable[str | Mapping[str, Any]]) -> list[Draft]:
    """What `Memory.remember_many` stores. An error names the position of the bad item."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidType(f"items must be a list of texts or dicts, not {type(items).__name__}")
    made = []
    for position, item in enumerate(items):
        arguments = item if isinstance(item, Mapping) else {"text": item}
        try:
            if "text" not in arguments or arguments.keys() - _FACT_ARGUMENTS:
                raise InvalidValue(f"a dict needs text, and may have {sorted(_FACT_ARGUMENTS)}")
            made.append(fact(secrets, zone, **arguments))
        except (InvalidType, InvalidValue) as error:
            raise type(error)(f"items[{position}]: {error}") from None
    return made


def edit(secrets: Policy, zone: Zone, changes: Mapping[str, object]) -> Edit:
    """What `Memory.update` changes."""
    if unknown := changes.keys() - {*_PARTS, "ttl"}:
        raise InvalidValue(
            f"cannot update {', '.join(sorted(unknown))}: use {', '.join(_PARTS)} or ttl"
        )
    if "at" in changes:
        changes = {**changes, "at": _checks.epoch(changes["at"], "at", zone)}
    cleared: dict[str, Cell] = {
        name: False for name in ("key", "tags", "pinned") if name in changes
    }
    ttl = (checked_ttl(changes["ttl"]) or False) if "ttl" in changes else None
    try:
        return Edit(cleared | _cells(changes, Firewall(secrets)), "metadata" in changes, ttl)
    except Refusal as refusal:
        raise InvalidValue(f"the change cannot be stored: {refusal.reason}") from None


def entry_id(*identity: object) -> str:
    return digest(*identity, size=ID_BYTES).hex()


def plain_cells(
    strings: Mapping[str, str], at: float | None, kind: Kind = Kind.MESSAGE
) -> dict[str, Cell]:
    """The cells of a message whose text and labels have been screened."""
    row: dict[str, Cell] = {name: text_cell(value) for name, value in strings.items()}
    row |= {"importance": DEFAULT_IMPORTANCE, **kind_cells(kind, strings.get("speaker"))}
    if at is not None:
        row["at"] = at
    return row


def correction(draft: Draft, old: EntryRow, now: float) -> Draft:
    """The draft with what it takes over, so that it ranks and is in scope as the entry was."""
    names = ("importance", "tags", "pinned", "speaker", "role", KIND, "thread", UNNAMED_THREAD)
    kept = (*names, *(("key", SLOT) if old.key is not None else ()))
    taken = {n: cell for n, cell in old.cells.items() if n in kept or n.startswith(METADATA)}
    # The last word wins, also over an entry that is dated in the future.
    if (last := old.last_said[0]) > now:
        taken["at"] = last
    ttl = old.cells[EXPIRES] - now if EXPIRES in old.cells else None
    return replace(draft, cells=draft.cells | taken, ttl=ttl)
