"""The forms that write. Each is one call of `Memory`, and then leads to a page that says so."""

from flask import Blueprint, g, redirect, request
from werkzeug import Response

from ebbtide.exceptions import InvalidValue
from ebbtide.memory import Memory, overruling
from ebbtide.memory.bank import bank_of
from ebbtide.ui import _arguments, _pages

blueprint = Blueprint("actions", __name__, url_prefix="/entry")


def _target() -> tuple[Memory, str]:
    return _arguments.bank()[0], _arguments.required("id")


def _draft() -> str:
    """A browser sends every line break as CRLF. An error page hands the draft back."""
    g.draft = text = request.form.get("text", "").replace("\r\n", "\n")
    return text


def _done(what: str, page: str, id: str | None = None) -> Response:
    return redirect(_arguments.link(page, id=id, done=what), 303)


@blueprint.post("/pin", defaults={"pinned": True})
@blueprint.post("/unpin", defaults={"pinned": False})
def pin(pinned: bool) -> Response:
    memory, id = _target()
    memory.update(id, pinned=pinned)
    return _done("pinned" if pinned else "unpinned", "pages.entry", id)


@blueprint.post("/correct")
def correct() -> Response | tuple[str, int]:
    text, (memory, id) = _draft(), _target()
    try:
        receipt = memory.correct(id, text)
    except InvalidValue as error:
        return _pages.entry(text, str(error)), 400
    if receipt.dropped:
        reason = receipt.dropped[0].replace("_", " ")
        return _pages.entry(text, f"the firewall blocked this text ({reason})"), 400
    return _done("redacted" if receipt.redacted else "corrected", "pages.entry", receipt.ids[0])


@blueprint.post("/evict")
def evict() -> Response:
    memory, id = _target()
    memory.evict(id)
    return _done("evicted", "pages.forgotten")


@blueprint.post("/forget")
def forget() -> Response:
    memory, id = _target()
    is_evicted = bank_of(memory).stored(id) is None
    if not memory.forget(id):
        raise bank_of(memory).not_found(id)
    return _done("forgotten", "pages.forgotten" if is_evicted else "pages.bank")


@blueprint.post("/restore")
def restore() -> Response:
    memory, id = _target()
    memory.restore(id)
    return _done("restored", "pages.entry", id)


def _back_to_list(what: str) -> Response:
    return _done(what, "pages.profile" if request.args.get("list") == "profile" else "pages.rules")


@blueprint.post("/add")
def add() -> Response:
    text, (memory, _) = _draft(), _arguments.bank()
    return _back_to_list("added-redacted" if overruling.add(memory, text).redacted else "added")


@blueprint.post("/replace")
def replace() -> Response:
    text, (memory, id) = _draft(), _target()
    return _back_to_list(
        "redacted" if overruling.replace(memory, id, text).redacted else "replaced"
    )


@blueprint.post("/reject")
def reject() -> Response:
    memory, id = _target()
    memory.reject(id)
    return _back_to_list("rejected")


@blueprint.post("/unamend")
def unamend() -> Response:
    memory, id = _target()
    memory.unamend(id)
    return _done("unamended", "pages.entry", id)
