"""Mental models: short standing digests of a bank, made of its own dated sentences.

Their lines are derived on each read. One row holds only each model's cap and version.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ebbtide import _checks, _core
from ebbtide.exceptions import StoreFull
from ebbtide.memory import bookkeeping, standing
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import MentalModel
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.store.table import Step, Table, ignored

# Each dimension, with its usual cap in tokens.
DIMENSIONS = {"architecture": 800, "conventions": 800, "decisions": 800, "preferences": 600}
PROJECT_DIMENSIONS = ("architecture", "conventions", "decisions")

# By name: its `max_tokens`, its `version`, and the `checksum` of that version's lines. A model that
# was dropped has None.
Models = dict[str, dict[str, int] | None]
Edit = Callable[[list[standing.Line]], list[standing.Line]]
_KEPT = ("max_tokens", "version", "checksum")


def _stored(table: Table) -> tuple[Any, Models]:
    """The row's value, and its models. Format 1 also kept pointers to their lines."""
    (state,) = bookkeeping.read(table, bookkeeping.MODELS)
    models = (state["models"] if state else {}).items()
    return state, {
        name: model and {key: model.get(key, 0) for key in _KEPT} for name, model in models
    }


def _store(table: Table, state: Any, models: Models) -> bool:
    """False if another client has stored its own since the state was read."""
    if not models or state == {"models": models}:
        return True
    return bookkeeping.replace(table, bookkeeping.MODELS, state, {"models": models}).run()


def drop_pointers(table: Table) -> None:
    """So that nothing is left of a forgotten entry. A full server must still forget."""
    with suppress(StoreFull):
        _store(table, *_stored(table))


def set_caps(table: Table, caps: Mapping[str, int | None], *, only_new: bool = False) -> None:
    """Creates or resizes models, or with None drops them. A dropped one is no longer new."""
    while True:
        state, models = _stored(table)
        for name, cap in caps.items():
            if not (only_new and name in models):
                model = models.get(name) or dict.fromkeys(_KEPT, 0)
                models[name] = model | {"max_tokens": cap} if cap else None
        if _store(table, state, models):
            return


def checked_caps(names: Iterable[str], max_tokens: int | None) -> dict[str, int]:
    caps = {}
    for name in names:
        _checks.choice(name, "a mental model", DIMENSIONS)
        cap = DIMENSIONS[name] if max_tokens is None else max_tokens
        caps[name] = _checks.whole(cap, "max_tokens", minimum=1)
    return caps


def lines_of(
    bank: Bank, name: str, max_tokens: int, overruled: Iterable[str] = ()
) -> list[standing.Line]:
    return standing.lines(bank, {"model": name}, max_tokens, {"exclude": list(overruled)})


def verbatim(bank: Bank, overruled: Iterable[str] = (), edit: Edit = list) -> list[MentalModel]:
    """The models that are set up, less the `overruled` entries, and as `edit` has their lines."""
    (state, models), overruled, made = _stored(bank.table), list(overruled), []
    for name in DIMENSIONS:
        if model := models.get(name):
            lines = lines_of(bank, name, model["max_tokens"], overruled)
            text, sources = _fitted(shown := edit(lines), model["max_tokens"])
            is_everyones = not overruled and shown == lines
            if is_everyones and (checksum := zlib.crc32(text.encode())) != model["checksum"]:
                model |= {"version": model["version"] + 1, "checksum": checksum}
            made.append(MentalModel(name, text, sources, model["version"], model["max_tokens"]))
    # If this fails, the next read finds the same change.
    with suppress(StoreFull):
        _store(bank.table, state, models)
    return made


def _fitted(lines: list[standing.Line], max_tokens: int) -> tuple[str, list[str]]:
    """It stops at the first line that does not fit, so that no worse one takes its place."""
    items, sources, room = [], {}, max_tokens
    for line in lines:
        if (tokens := estimate_tokens((item := line.item()) + "\n")) > max_tokens:
            continue
        if (room := room - tokens) < 0:
            break
        items.append(item)
        sources[line.hit.id] = True
    return "\n".join(items), list(sources)


def read(bank: Bank, overruled: Iterable[str] = (), edit: Edit = list) -> list[MentalModel]:
    """A language model's prose stands in for the lines that it was made from."""
    return worded(bank.table, verbatim(bank, overruled, edit))


def _fingerprint(model: MentalModel) -> bytes:
    lines = repr((model.text, model.sources, model.max_tokens))
    return hashlib.sha256(lines.encode()).hexdigest().encode()


def save_prose(table: Table, model: MentalModel, text: str) -> Step[None]:
    prose = {"of": _fingerprint(model), "text": text}
    args = {"name": model.name, "prose": prose, "sources": model.sources}
    return Step(table, "write.prose", args, ignored)


def _stored_prose(table: Table) -> Step[dict[bytes, str]]:
    """Each text, by the fingerprint of the lines that it stands for."""

    def read(packed: bytes) -> dict[bytes, str]:
        stored = _core.unpack(packed).values() if packed else ()
        return {prose["of"]: prose["text"].decode() for prose in stored}

    return Step(table, "read.prose", {}, read)


def worded(table: Table, models: list[MentalModel]) -> list[MentalModel]:
    """Each model as its prose, if that was made from the lines that it has now."""
    stored = _stored_prose(table).run() if models else {}
    return [
        replace(model, text=text) if (text := stored.get(_fingerprint(model))) else model
        for model in models
    ]
