"""A bank's export and import. Whatever a file says, only the bank's own keys are written."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import _bookkeeping, _drafts
from ebbtide.memory._amendments.cells import CUE
from ebbtide.memory._embedding import SOURCES
from ebbtide.memory._messages.threads import TRAILS
from ebbtide.memory._record import META, METADATA, UNNAMED_THREAD
from ebbtide.memory._transfer import shapes
from ebbtide.models import _cells
from ebbtide.models.db_key import split_key
from ebbtide.privacy._firewall import Firewall, Policy, Refusal
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Schema, Step, Table
from ebbtide.transfer import ExportReport, ImportReport, _exporting, _loading, _popoto, _rows
from ebbtide.transfer._exporting import Progress
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._rows import Row
from ebbtide.transfer._spelling import is_state, typed
from ebbtide.transfer._target import Dropped, Work

_NEEDED = ("text", "at", "importance", "relevance", "validity")
_STRINGS = ("text", "key", "speaker", "thread", "source_id", UNNAMED_THREAD)
_TAGS = {**dict.fromkeys(_STRINGS, b"s"), "tags": b"l", "pinned": b"T"}
_HOOK_FIELDS = {"memory_id", "agent_id", "content"}
# Other cells are screened as identifiers, which may be random without being secrets.
_PROSE = ("text", "content")


def export(bank: Table, file: File, progress: Progress | None) -> ExportReport:
    """The entries, then every other model in the bank's partition."""
    return _exporting.export(file, {"bank": bank.partition[0]}, [partial(_tables, bank)], progress)


def _tables(bank: Table) -> list[Table]:
    listed = bank.store._models_in(bank.partition)
    # Trails hold fingerprints of secrets, which no file may outlast.
    others = [name for name in listed if name not in (BANK_MODEL, TRAILS.name)]
    return [bank, *(Table(bank.store, Schema(name), bank.partition) for name in others)]


def load(
    bank: Table, file: File, secrets: Policy, agent: str | None, progress: Progress | None
) -> ImportReport:
    return _loading.load(file, _BankTarget(bank, secrets, agent), progress)


class _BankTarget:
    def __init__(self, bank: Table, secrets: Policy, agent: str | None) -> None:
        self._bank, self._name, self._secrets = bank, str(bank.partition[0]), secrets
        self._agent = None if agent is None else _checks.name(agent, "agent")
        self._is_renamed = self._is_restore = False

    def accept(self, header: Line, *, is_restore: bool) -> None:
        if "popoto_export" in header:
            fields = header.get("fields")
            is_bank = isinstance(fields, dict) and fields.keys() >= _HOOK_FIELDS
        else:
            is_bank = isinstance(header.get("bank"), str)
        if not is_bank:
            model = f"{header.get('model')!r:.60}"
            raise InvalidValue(
                f"this is the export of the model {model}: import it into that model"
            )
        self._is_renamed, self._is_restore = header.get("bank") != self._name, is_restore

    def screen(self, value: object) -> None:
        if not self._is_restore:
            _require_clean(value, Firewall(self._secrets))

    def table(self, line: Line) -> Table:
        model = _checks.name(line["model"], "model")
        # A colon or a space would let one model's keys pass for another's.
        if not re.fullmatch(r"[^\s:{}]+", model):
            raise InvalidValue(f"{model!r} is not the name of a model")
        if model == TRAILS.name:
            raise Dropped("expired")
        if self._is_renamed and not _rows.is_internal(model):
            raise Dropped(
                "other_bank", f"{model} was left out, since its keys hold the old bank's name"
            )
        if model != BANK_MODEL:
            return Table(self._bank.store, Schema(model), self._bank.partition)
        for space in typed(line.get("spaces"), dict, "spaces").values():
            if typed(space, dict, "a space").get("sources") != list(SOURCES):
                raise InvalidValue(f"a bank's vectors are made of {' and '.join(SOURCES)}")
        return self._bank

    def check_node(self, table: Table, key: str) -> None:
        model, *parts = split_key(key)
        if parts and model == table.schema.name and self._name not in parts:
            raise InvalidValue(f"{key} belongs to another bank")

    def check_event(self, table: Table, cells: Mapping[str, Any]) -> None:
        """Handlers file an event under its `agent_id`."""
        if isinstance(key := cells.get("pk"), str):
            self.check_node(table, key)
        if cells.get("agent_id", self._name) not in (self._name, self._name.encode()):
            raise InvalidValue("the event belongs to another agent")

    def admit(self, table: Table, key: str, row: Row) -> int:
        firewall, changes = Firewall(self._secrets), 0
        if table is self._bank:
            _check_entry(key, row)
            if not (self._is_restore and _is_as_stored(row)):
                changes = _screen_entry(key, row, firewall)
        elif not self._is_restore:
            _screen(row, firewall, {name for name in row if not is_state(name)})
            changes = firewall.redacted
        if table.schema.name == _bookkeeping.SCHEMA.name:
            shapes.check_coding(key, row)
        return changes

    def from_popoto(self, header: Line, line: Line) -> Work:
        values, state = _popoto.part(line, "values"), _popoto.part(line, "state")
        self._require_own(agent := values.get("agent_id"))
        id = _checks.name(values.get("memory_id"), "memory_id")
        at = _rows.moment(values.get("relevance"), "relevance")
        row: Row = {
            "text": b"s" + _checks.text(values.get("content"), "content", MAX_TEXT_BYTES).encode(),
            "source_id": _cells.encode(_checks.name(line.get("key"), "key"), "key"),
            "importance": _checks.finite(values.get("importance", 1.0), "importance"),
            **dict.fromkeys(("at", "relevance", "validity", "#created"), at),
            **dict.fromkeys(("#digest", "#slot"), b""),
            **_popoto.accesses(_popoto.part(line, "model_state")),
        }
        if "confidence" in state:
            row |= _popoto.confidence("confidence", state["confidence"])
        redacted = self.admit(self._bank, id, row)
        # A default memory's key is its model, its agent and its id.
        found = _popoto.weights(state.get("associations", {})).items()
        verdict = partial(Firewall(self._secrets).verdict, is_key=True)
        ends = [(split_key(node)[1:], weight) for node, weight in found if not verdict(node)]
        redacted += len(found) - len(ends)
        links = {str(end[1]): weight for end, weight in ends if end[:-1] == [agent]}
        record = Step(self._bank, "write.import_record", {"key": id, "cells": row})
        if self._bank.call("read.known", {"keys": [id]})[0]:
            return Work([record])
        return Work([record, _popoto.edge_step(self._bank, "associations", id, links)], redacted)

    def _require_own(self, agent: object) -> None:
        """Popoto's hook names an agent after its folder. A project's bank adds a hash to that."""
        folder = re.sub(r"-[0-9a-f]{12}$", "", self._name)
        if agent not in ((self._name, folder) if self._agent is None else (self._agent,)):
            note = f"the agent {agent!r:.80} was left out: name it as the agent to import"
            raise Dropped("other_agent", note)


class _Open(Firewall):
    """Lets a text and a key through as they are."""

    def text(self, text: str) -> str:
        return text

    def key(self, key: str) -> str:
        return key


def _check_entry(id: str, row: Row) -> None:
    _rows.checked_key(_checks.name(id, "an id"), "an id")
    if missing := [name for name in _NEEDED if row.get(name, _cells.NULL) == _cells.NULL]:
        raise InvalidValue(f"the entry lacks {', '.join(missing)}")
    _rows.moment(row["at"], "at")
    _checks.finite(row["importance"], "importance")
    for name, tag in _TAGS.items():
        if name in row and _rows.raw(row[name], name)[:1] != tag:
            raise InvalidValue(f"{name} is of the wrong type")
    shapes.check_entry(row)
    rest = {name: cell for name, cell in row.items() if name != "text" and not is_state(name)}
    _rows.check(rest, 3 * MAX_RECORD_BYTES)
    _rows.check_fields(META, rest)
    _checks.within(len(_rows.raw(row["text"], "text")) - 1, MAX_TEXT_BYTES, "the text")


def _identifying_cells(row: Row, firewall: Firewall) -> Row:
    text, key = _rows.decoded(row["text"], "text"), _cells.decode(row.get("key", _cells.NULL))
    made = _drafts.identifying_cells(text, key, firewall)
    return {name: cell for name, cell in made.items() if name in row}


def _is_as_stored(row: Row) -> bool:
    """A text or a key that does not match its hash was edited in the file, and so is new."""
    return _identifying_cells(row, _Open()).items() <= row.items()


def _screen_entry(id: str, row: Row, firewall: Firewall) -> int:
    """Returns how many parts it took out."""
    _require_clean(id, firewall)
    _screen(row, firewall, {name for name in row if not is_state(name)} - {"text", "key"})
    # The hashes follow the text and the key, which may have been redacted or edited.
    made = _identifying_cells(row, firewall)
    if is_cut := made.get("text", row["text"]) != row["text"]:
        # It quotes the text as it was.
        row.pop(CUE, None)
    row |= made
    return firewall.redacted or int(is_cut)


def _require_clean(value: object, firewall: Firewall) -> None:
    """Redacting it could make two names one, or break bytes of an unknown form."""
    if verdict := firewall.verdict(value, is_key=True):
        raise Refusal(str(verdict.reason))


def _screen(row: Row, firewall: Firewall, names: set[str]) -> None:
    for name in names:
        _require_clean(name, firewall)
        if isinstance(cell := row[name], bytes):
            try:
                before, value = firewall.redacted, _rows.decoded(cell, name)
            except InvalidValue:
                _require_clean(cell.decode(errors="replace"), firewall)
                continue
            is_prose = name.startswith(METADATA) or name in _PROSE
            value = firewall.metadata(value, name.removeprefix(METADATA) if is_prose else "id")
            if firewall.redacted > before:
                row[name] = _encoded_like(cell, value, name)


def _encoded_like(cell: bytes, value: Any, name: str) -> _cells.Cell:
    return _cells.encode_tags(value) if cell[:1] == b"l" else _cells.encode(value, name)
