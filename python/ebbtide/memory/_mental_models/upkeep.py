"""Keeps a bank's mental models in step with its change log.

One row holds them all: the watermark in the log, and each model's cap, version and lines.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import StoreFull
from ebbtide.memory import _bookkeeping
from ebbtide.memory._amendments.cells import AMENDS
from ebbtide.memory._mental_models.lines import Line, best, lines_of
from ebbtide.memory._record import to_entry
from ebbtide.store._table import Table

State = dict[str, Any]
# The lines that each entry offers, by its id.
_Offers = dict[str, list[tuple[str, Line]]]


def refresh(bank: Table, state: State | None, *, rebuild: bool = False) -> State | None:
    """The state that was read, brought up to date.

    If another client stores its own first, that one stays: it is as sound, for its watermark.
    """
    if state is None or not any(state["models"].values()):
        return state
    fresh = (None if rebuild else _advanced(bank, state, state["watermark"])) or _advanced(
        bank, state, None
    )
    if fresh != state:
        # A full server must still read and forget. The next call finds the same changes.
        with suppress(StoreFull):
            _replace(bank, state, fresh)
    return fresh


def set_caps(bank: Table, caps: Mapping[str, int | None], *, only_new: bool = False) -> State:
    """Creates or resizes models, or with None drops them. A dropped one is no longer new."""
    while True:
        old = _bookkeeping.read(bank, _bookkeeping.MODELS)[0]
        models = dict(old["models"]) if old else {}
        for name, cap in caps.items():
            if not (only_new and name in models):
                empty = {"version": 0, "lines": [], "is_partial": False}
                models[name] = cap and {**(models.get(name) or empty), "max_tokens": cap}
        new = _advanced(bank, {"models": models}, None)
        assert new, "a whole reading always gives a state"
        if _replace(bank, old, new):
            return new


def _replace(bank: Table, old: State | None, new: State | None) -> bool:
    args = {
        "key": _bookkeeping.MODELS,
        "old": old and _bookkeeping.cell(old),
        "new": _bookkeeping.cell(new),
    }
    return bool(_bookkeeping.state_table(bank).call("write.revise", args))


def _advanced(bank: Table, state: State, watermark: list[str] | None) -> State | None:
    """None if the changes past the watermark are not enough to know the best lines."""
    offers, is_whole, watermark, now = _read_changes(bank, watermark)
    models = dict(state["models"])
    for name, model in state["models"].items():
        if model is None:
            continue
        held = [] if is_whole else [Line(*line) for line in model["lines"]]
        lines = [line for line in held if line.id not in offers]
        lines += [line for found in offers.values() for kind, line in found if kind == name]
        lines = [line for line in lines if not line.has_ended(now)]
        was_partial = model["is_partial"] and not is_whole
        # A line that was left out earlier may deserve the place of one that has gone.
        if was_partial and not set(held) <= set(lines):
            return None
        kept = [list(line) for line in best(lines, model["max_tokens"])]
        models[name] = model | {
            "lines": kept,
            "is_partial": was_partial or len(kept) < len(lines),
            "version": model["version"] + (kept != model["lines"]),
        }
    return {"watermark": watermark, "models": models}


def _read_changes(
    bank: Table, watermark: list[str] | None
) -> tuple[_Offers, bool, list[str] | None, float]:
    """What changed entries offer, whether those are all entries, the new watermark and the time."""
    offers: _Offers = {}
    is_whole = watermark is None
    position = {"epoch": bytes.fromhex(watermark[0]), "cursor": watermark[1]} if watermark else {}
    while True:
        now, step = bank.timed_call("read.sync", position)
        if not step:
            return offers, is_whole, watermark, now
        if step["reset"]:
            offers, is_whole = {}, True
        changes = _core.unpack(step["changes"])
        for kind, key, row in zip(changes[::3], changes[1::3], changes[2::3], strict=True):
            if kind == b"r" and (id := key.decode()):
                amends = bool(row) and AMENDS in _core.unpack(row)
                offers[id] = list(lines_of(to_entry(id, row, UTC), amends)) if row else []
        position = {name: step.get(name) for name in ("epoch", "cursor", "scan")}
        watermark = [step["epoch"].hex(), step["cursor"].decode()] if "epoch" in step else None
        if not step["more"]:
            return offers, is_whole, watermark, now
