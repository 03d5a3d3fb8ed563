"""The forms that write. Each is one call of `Memory`, and then leads to a page that says so."""

from functools import partial

from starlette.responses import RedirectResponse, Response

from ebbtide.exceptions import InvalidValue
from ebbtide.memory import Memory, overruling
from ebbtide.memory.bank import bank_of
from ebbtide.ui import _pages
from ebbtide.ui._visit import Views, Visit


def _target(visit: Visit) -> tuple[Memory, str]:
    return visit.open_bank()[0], visit.required("id")


def _done(visit: Visit, what: str, page: str, id: str | None = None) -> Response:
    return RedirectResponse(visit.link(page, id=id, done=what), 303)


def pin(visit: Visit, pinned: bool) -> Response:
    memory, id = _target(visit)
    memory.update(id, pinned=pinned)
    return _done(visit, "pinned" if pinned else "unpinned", "/entry", id)


def correct(visit: Visit) -> Response:
    text, (memory, id) = visit.text(), _target(visit)
    try:
        receipt = memory.correct(id, text)
    except InvalidValue as error:
        return _pages.entry(visit, text, str(error))
    if receipt.dropped:
        reason = receipt.dropped[0].replace("_", " ")
        return _pages.entry(visit, text, f"the firewall blocked this text ({reason})")
    return _done(visit, "redacted" if receipt.redacted else "corrected", "/entry", receipt.ids[0])


def evict(visit: Visit) -> Response:
    memory, id = _target(visit)
    memory.evict(id)
    return _done(visit, "evicted", "/forgotten")


def forget(visit: Visit) -> Response:
    memory, id = _target(visit)
    is_evicted = bank_of(memory).stored(id) is None
    if not memory.forget(id):
        raise bank_of(memory).not_found(id)
    return _done(visit, "forgotten", "/forgotten" if is_evicted else "/bank")


def restore(visit: Visit) -> Response:
    memory, id = _target(visit)
    memory.restore(id)
    return _done(visit, "restored", "/entry", id)


def _back_to_list(visit: Visit, what: str) -> Response:
    return _done(visit, what, "/profile" if visit.query.get("list") == "profile" else "/rules")


def add(visit: Visit) -> Response:
    text, (memory, _) = visit.text(), visit.open_bank()
    return _back_to_list(
        visit, "added-redacted" if overruling.add(memory, text).redacted else "added"
    )


def replace(visit: Visit) -> Response:
    text, (memory, id) = visit.text(), _target(visit)
    return _back_to_list(
        visit, "redacted" if overruling.replace(memory, id, text).redacted else "replaced"
    )


def reject(visit: Visit) -> Response:
    memory, id = _target(visit)
    memory.reject(id)
    return _back_to_list(visit, "rejected")


def unamend(visit: Visit) -> Response:
    memory, id = _target(visit)
    memory.unamend(id)
    return _done(visit, "unamended", "/entry", id)


VIEWS: Views = {
    "/entry/pin": partial(pin, pinned=True),
    "/entry/unpin": partial(pin, pinned=False),
    "/entry/correct": correct,
    "/entry/evict": evict,
    "/entry/forget": forget,
    "/entry/restore": restore,
    "/entry/add": add,
    "/entry/replace": replace,
    "/entry/reject": reject,
    "/entry/unamend": unamend,
}
