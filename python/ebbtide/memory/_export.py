"""A bank's export and import. Whatever a file says, only the bank's own keys are written."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ebbtide import _checks, _core, _zones
from ebbtide.constants import BANK_MODEL, MAX_NAME_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import bookkeeping, drafts
from ebbtide.memory.schema import (
    CONFIDENCE,
    EMBEDDED_CELLS,
    INITIAL_CONFIDENCE,
    LANGUAGE,
    ORIGIN,
    RELEVANCE,
    TIMEZONE,
    UNNAMED_THREAD,
    VALIDITY,
)
from ebbtide.memory.threads import CARRYOVERS
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.store import operations
from ebbtide.store.cells import (
    AMENDMENT,
    CHANGE,
    CREATED,
    CUE,
    DIGEST,
    METADATA,
    NULL,
    SLOT,
    Cell,
    decode,
    encode,
    encode_tags,
    is_state,
    text_cell,
)
from ebbtide.store.erasure import models_beside
from ebbtide.store.keys import split_key
from ebbtide.store.table import Schema, Table
from ebbtide.transfer import ExportReport, ImportReport, exporting, loading, popoto, rows
from ebbtide.transfer.exporting import Progress
from ebbtide.transfer.files import File, Line, typed
from ebbtide.transfer.rows import Row, raw, require
from ebbtide.transfer.target import Dropped, Work, import_record, import_state

_NEEDED = ("text", "at", "importance", RELEVANCE, VALIDITY)
_STRINGS = ("text", "key", "speaker", "role", "thread", "source_id", UNNAMED_THREAD)
_TAGS = {**dict.fromkeys(_STRINGS, b"s"), "tags": b"l", "pinned": b"T"}
_HOOK_FIELDS = {"memory_id", "agent_id", "content"}
# Other cells are screened as identifiers, which may be random without being secrets.
_PROSE = ("text", "content")


def export(table: Table, file: File, progress: Progress | None) -> ExportReport:
    """The entries, then every other model in the bank's partition."""
    return exporting.export(file, {"bank": table.partition[0]}, [partial(_tables, table)], progress)


def _tables(table: Table) -> list[Table]:
    listed = models_beside(table)
    # Carryovers hold fingerprints of secrets, which no file may outlast.
    others = [name for name in listed if name not in (BANK_MODEL, CARRYOVERS.name)]
    return [table, *(Table(table.store, Schema(name), table.partition) for name in others)]


def load(
    table: Table, file: File, secrets: Policy, agent: str | None, progress: Progress | None
) -> ImportReport:
    return loading.load(file, _BankTarget(table, secrets, agent), progress)


class _BankTarget:
    def __init__(self, table: Table, secrets: Policy, agent: str | None) -> None:
        self._table, self._name, self._secrets = table, str(table.partition[0]), secrets
        self._agent = None if agent is None else _checks.name(agent, "agent")
        self._exported_name: object = None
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
        self._exported_name = header.get("bank")
        self._is_renamed, self._is_restore = header.get("bank") != self._name, is_restore

    def screen(self, value: object) -> None:
        if not self._is_restore:
            _require_clean(value, Firewall(self._secrets))

    def table(self, line: Line) -> Table:
        model = _checks.name(line["model"], "model")
        # A colon or a space would let one model's keys pass for another's.
        if not re.fullmatch(r"[^\s:{}]+", model):
            raise InvalidValue(f"{model!r} is not the name of a model")
        if model == CARRYOVERS.name:
            raise Dropped("expired")
        if self._is_renamed and not rows.is_internal(model):
            raise Dropped(
                "other_bank", f"{model} was left out, since its keys hold the old bank's name"
            )
        if model != BANK_MODEL:
            return Table(self._table.store, Schema(model), self._table.partition)
        for space in typed(line.get("spaces"), dict, "spaces").values():
            if typed(space, dict, "a space").get("sources") != list(EMBEDDED_CELLS):
                raise InvalidValue(f"a bank's vectors are made of {' and '.join(EMBEDDED_CELLS)}")
        return self._table

    def settings(self, table: Table, given: object) -> dict[str, str] | None:
        """A bank keeps its first name under another, as ids of messages are hashed with it."""
        if table is not self._table:
            return None
        settings = {
            name: rows.raw(value, f"the setting {name}").decode()
            for name, value in typed(given or {}, dict, "settings").items()
        }
        _zones.named(settings.get(TIMEZONE, "UTC"))
        _checks.choice(settings.get(LANGUAGE, "english"), "the bank's language", _core.LANGUAGES)
        origin = _checks.name(settings.pop(ORIGIN, self._exported_name), "the bank's first name")
        return (settings if origin == self._name else settings | {ORIGIN: origin}) or None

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
        if table is self._table:
            _check_entry(key, row)
            if not (self._is_restore and _is_as_stored(row)):
                changes = _screen_entry(key, row, firewall)
        elif not self._is_restore:
            _screen(row, firewall, {name for name in row if not is_state(name)})
            changes = firewall.redacted
        if table.schema.name == bookkeeping.SCHEMA.name:
            check_coding(key, row)
        return changes

    def from_popoto(self, header: Line, line: Line) -> Work:
        values, state = popoto.part(line, "values"), popoto.part(line, "state")
        self._require_own(agent := values.get("agent_id"))
        id = _checks.name(values.get("memory_id"), "memory_id")
        at = rows.moment(values.get("relevance"), "relevance")
        row: Row = {
            "text": text_cell(_checks.text(values.get("content"), "content", MAX_TEXT_BYTES)),
            "source_id": encode(_checks.name(line.get("key"), "key"), "key"),
            "importance": _checks.finite(values.get("importance", 1.0), "importance"),
            **dict.fromkeys(("at", RELEVANCE, VALIDITY, CREATED), at),
            **dict.fromkeys((DIGEST, SLOT), b""),
            **popoto.accesses(popoto.part(line, "model_state")),
        }
        if "confidence" in state:
            row |= popoto.confidence("confidence", state["confidence"])
        redacted = self.admit(self._table, id, row)
        # A default memory's key is its model, its agent and its id.
        found = popoto.weights(state.get("associations", {})).items()
        verdict = partial(Firewall(self._secrets).verdict, is_key=True)
        ends = [(split_key(node)[1:], weight) for node, weight in found if not verdict(node)]
        redacted += len(found) - len(ends)
        links = {str(end[1]): weight for end, weight in ends if end[:-1] == [agent]}
        record = import_record(self._table, id, row)
        if operations.known(self._table, [id]).run()[0]:
            return Work([record], is_record=True)
        edges = import_state(self._table, "edges", id, links, field="associations")
        return Work([record, edges], redacted, is_record=True)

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
    rows.checked_key(_checks.name(id, "an id"), "an id")
    if missing := [name for name in _NEEDED if row.get(name, NULL) == NULL]:
        raise InvalidValue(f"the entry lacks {', '.join(missing)}")
    rows.moment(row["at"], "at")
    _checks.finite(row["importance"], "importance")
    for name, letter in _TAGS.items():
        if name in row and rows.raw(row[name], name)[:1] != letter:
            raise InvalidValue(f"{name} is of the wrong type")
    check_entry(row)
    rest = {name: cell for name, cell in row.items() if name != "text" and not is_state(name)}
    rows.check(rest, 3 * MAX_RECORD_BYTES)
    for name in (RELEVANCE, VALIDITY):
        rows.moment(row[name], name)
    _checks.fraction(row.get(CONFIDENCE, INITIAL_CONFIDENCE), CONFIDENCE)
    for tag in decode(row["tags"]) if "tags" in row else ():
        _checks.text(tag, "a tag", MAX_NAME_BYTES)
    _checks.within(len(rows.raw(row["text"], "text")) - 1, MAX_TEXT_BYTES, "the text")


def _identifying_cells(row: Row, firewall: Firewall) -> Row:
    text, key = rows.decoded(row["text"], "text"), decode(row.get("key", NULL))
    made = drafts.identifying_cells(text, key, firewall)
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
        # These quote the text as it was.
        row.pop(CUE, None)
        row.pop(CHANGE, None)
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
                before, value = firewall.redacted, rows.decoded(cell, name)
            except InvalidValue:
                _require_clean(cell.decode(errors="replace"), firewall)
                continue
            is_prose = name.startswith(METADATA) or name in _PROSE
            value = firewall.metadata(value, name.removeprefix(METADATA) if is_prose else "id")
            if firewall.redacted > before:
                row[name] = _encoded_like(cell, value, name)


def _encoded_like(cell: bytes, value: Any, name: str) -> Cell:
    return encode_tags(value) if cell[:1] == b"l" else encode(value, name)


# A shape is a type, a tuple for a list of fixed length, a list of one shape for any number of them,
# or a dict of named shapes or of `str` to one.
_MODEL = {"version": int, "max_tokens": int}
_CODING_ROWS = {
    bookkeeping.MODELS: {"models": {str: _MODEL}},
    "cursor": (int, str),
    "shown": [int],
    "branch": (int, float, float),
    "cleared": {str: str},
    "owners": {str: str},
}


def _fits(value: Any, shape: Any) -> bool:
    # A model that was dropped keeps only its name.
    if value is None and shape is _MODEL:
        return True
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        is_as_long = isinstance(value, list) and len(value) == len(shape)
        return is_as_long and all(map(_fits, value, shape))
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        named = dict.fromkeys(value, shape[str]) if str in shape else shape
        return all(name in value and _fits(value[name], part) for name, part in named.items())
    return isinstance(value, int | float if shape is float else shape)


def _check(text: bytes, shape: object, what: str) -> None:
    try:
        is_sound = _fits(json.loads(text.decode()), shape)
    except ValueError:
        is_sound = False
    require(is_sound, what)


def check_entry(row: Row) -> None:
    if AMENDMENT in row:
        _check(raw(row[AMENDMENT], AMENDMENT), (str, str), AMENDMENT)


def check_coding(key: str, row: Row) -> None:
    shape = _CODING_ROWS.get(key.partition(":")[0], object)
    _check(raw(row.get("value"), "value")[1:], shape, "value")
