"""Puts the pages together, and turns each error into a page that names its cause."""

import logging
from collections.abc import Callable
from functools import lru_cache, partial
from http import HTTPStatus

from anyio import to_thread
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.exceptions import EbbtideError, InvalidType, InvalidValue, NotFound, StoreUnavailable
from ebbtide.memory import Memory
from ebbtide.store.store import Store
from ebbtide.ui import _actions, _display, _pages
from ebbtide.ui._visit import Site, Visit

# A form takes up to six bytes for one of text: a line break is %0D%0A.
MAX_FORM_BYTES = 6 * MAX_TEXT_BYTES + 1024

_OPEN_BANKS = 16
_FAILURES: tuple[tuple[type[Exception], int, str], ...] = (
    (NotFound, 404, "Not found"),
    (InvalidValue, 400, "That cannot be done"),
    (InvalidType, 400, "That cannot be done"),
    (StoreUnavailable, 503, "The server cannot be reached"),
    (EbbtideError, 500, "Something failed"),
)
_CAUSES = {
    404: "there is no page at this address",
    405: "this address does not take that method",
    500: "the terminal that runs `ebbtide ui` has the cause",
}

_log = logging.getLogger(__name__)


def create_app(store: Store, open_bank: Callable[[str], Memory]) -> Starlette:
    """The pages, with no guard. `open_bank` gives a bank with the settings that recall needs."""
    site = Site(store, lru_cache(_OPEN_BANKS)(open_bank), _templates())
    routes = [
        Route(path, partial(_answer, site, view), methods=[method])
        for method, views in (("GET", _pages.VIEWS), ("POST", _actions.VIEWS))
        for path, view in views.items()
    ]
    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(packages=[("ebbtide.ui", "static")]))],
        exception_handlers=dict.fromkeys((HTTPException, Exception), partial(_unanswered, site)),
        max_body_size=MAX_FORM_BYTES,
    )
    app.router.redirect_slashes = False
    return app


@lru_cache(1)
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("ebbtide.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(_display.FILTERS)
    templates.globals.update(split=_display.split)
    return templates


async def _answer(site: Site, view: Callable[[Visit], Response], request: Request) -> Response:
    # The whole body comes first, so that a request which is too large or cut off changes nothing.
    try:
        visit = Visit(site, request, await request.body())
    except ClientDisconnect:
        return Response(status_code=400)
    try:
        # A page that hangs, as on a silent embedder, must not keep the server from stopping.
        return await to_thread.run_sync(view, visit, abandon_on_cancel=True)
    except Exception as error:  # noqa: BLE001
        return _error_page(visit, error)


async def _unanswered(site: Site, request: Request, error: Exception) -> Response:
    return _error_page(Visit(site, request), error)


def _error_page(visit: Visit, error: Exception) -> Response:
    for kind, status, title in _FAILURES:
        if isinstance(error, kind):
            return visit.page("error.html", status, title=title, message=str(error))
    if not isinstance(error, HTTPException):
        _log.error("the page %r failed", visit.path, exc_info=error)
        error = HTTPException(500)
    status = error.status_code
    message = _CAUSES.get(status, error.detail)
    page = visit.page("error.html", status, title=HTTPStatus(status).phrase, message=message)
    page.headers.update(error.headers or {})
    return page
