"""The calls of a bank that the service offers, and how each one's result is sent."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import asdict
from typing import IO, Any, NamedTuple

from starlette.responses import Response, StreamingResponse

from ebbtide.exceptions import EbbtideError, InvalidValue
from ebbtide.memory import Entry, Memory, Receipt
from ebbtide.memory.bank import bank_of
from ebbtide.service import _shapes as shapes
from ebbtide.store.table import several_writes
from ebbtide.terminal.output import to_json

JSON_LINES = "application/x-ndjson"
_CHUNK_BYTES = 256 << 10


class Call(NamedTuple):
    """A method of `Memory`. `function` stands in for one whose result is no JSON object or list."""

    name: str
    summary: str
    takes: type[shapes.Arguments]
    gives: Any
    writes: bool = False
    function: Callable[..., object] | None = None

    @property
    def methods(self) -> tuple[str, ...]:
        return ("POST",) if self.writes else ("POST", "GET")

    def answer(self, memory: Memory, arguments: dict[str, Any]) -> Response:
        # A correction knows what it amends, without a read.
        with_amended = arguments.pop("with_amended", self.name == "correct")
        # An outage while `amended` is read must not pass for "nothing was written".
        with several_writes() if self.writes else nullcontext():
            result = (self.function or getattr(Memory, self.name))(memory, **arguments)
            if isinstance(result, Receipt):
                result = _receipt(result, with_amended)
        return result if isinstance(result, Response) else json_response(result)


def _receipt(receipt: Receipt, with_amended: bool) -> dict[str, object]:
    if receipt.embedding_error:
        # The cause can hold an address, and is in the log.
        receipt.embedding_error = "the texts are stored, and get their vectors later"
    return asdict(receipt) | {"amended": receipt.amended if with_amended else None}


def json_response(value: object, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def _get(memory: Memory, id: str) -> Entry:
    if (entry := memory.get(id)) is None:
        raise bank_of(memory).not_found(id)
    return entry


def _report(memory: Memory, ids: str | list[str], outcome: str) -> dict[str, str]:
    memory.report(ids, outcome)
    return {"outcome": outcome}


def _named(field: str, method: Callable[..., object]) -> Callable[..., object]:
    return lambda memory, **arguments: {field: method(memory, **arguments)}


def _export(memory: Memory) -> Response:
    """It is whole before its first byte is sent, so a failure gets a status of its own."""
    with ExitStack() as unless_sent:
        file = unless_sent.enter_context(tempfile.TemporaryFile())
        try:
            memory.export(file)
        except InvalidValue as error:
            # It is no fault of the request, and names a path of this machine.
            raise EbbtideError("the export could not be written") from error
        headers = {"Content-Length": str(file.tell())}
        file.seek(0)
        unless_sent.pop_all()
    return StreamingResponse(_chunks(file), headers=headers, media_type=JSON_LINES)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


_ENTRIES, _HITS = list[shapes.Entry], list[shapes.Hit]

CALLS = (
    Call("context", "What helps with a query, for a prompt", shapes.GetContext, shapes.Context),
    Call("recall", "The entries that match a query best", shapes.Recall, _HITS),
    Call("remember", "Store a text", shapes.Remember, shapes.Receipt, writes=True),
    Call("remember_many", "Store several texts", shapes.RememberMany, shapes.Receipt, writes=True),
    Call("ingest", "Store a conversation's new turns", shapes.Ingest, shapes.Receipt, writes=True),
    Call("profile", "What is true of the user now, for a prompt", shapes.Profile, shapes.Context),
    Call("entries", "The current entries, oldest first", shapes.Entries, _ENTRIES),
    Call("get", "One entry, current or not", shapes.OneEntry, shapes.Entry, function=_get),
    Call("history", "What an entry replaced, and what replaced it", shapes.OneEntry, _ENTRIES),
    Call("stats", "Count the entries", shapes.Arguments, shapes.Stats),
    Call("export", "The whole bank, as JSON Lines", shapes.Arguments, None, function=_export),
    Call("correct", "Supersede an entry with a text", shapes.Correct, shapes.Receipt, writes=True),
    Call(
        "report",
        "Say what came of entries",
        shapes.Report,
        shapes.Reported,
        writes=True,
        function=_report,
    ),
    Call(
        "forget",
        "Delete entries for good",
        shapes.Forget,
        shapes.Forgotten,
        writes=True,
        function=_named("forgotten", Memory.forget),
    ),
    Call(
        "forget_where",
        "Delete every entry in a scope for good",
        shapes.Scope,
        shapes.ForgottenCount,
        writes=True,
        function=_named("forgotten", Memory.forget_where),
    ),
    Call(
        "erase",
        "Delete the whole bank for good",
        shapes.Arguments,
        shapes.Erased,
        writes=True,
        function=_named("erased", Memory.erase),
    ),
)
