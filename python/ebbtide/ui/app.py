"""Puts the pages together, and turns each error into a page that names its cause."""

from collections.abc import Callable
from functools import lru_cache

from flask import Flask, g, render_template
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from ebbtide.exceptions import EbbtideError, InvalidType, InvalidValue, NotFound, StoreUnavailable
from ebbtide.memory import Memory
from ebbtide.store.store import Store
from ebbtide.ui import _actions, _arguments, _display, _pages

_OPEN_BANKS = 16
_FAILURES: tuple[tuple[type[Exception], int, str], ...] = (
    (NotFound, 404, "Not found"),
    (InvalidValue, 400, "That cannot be done"),
    (InvalidType, 400, "That cannot be done"),
    (StoreUnavailable, 503, "The server cannot be reached"),
    (EbbtideError, 500, "Something failed"),
)


def create_app(store: Store, open_bank: Callable[[str], Memory]) -> Flask:
    """The pages, with no guard. `open_bank` gives a bank with the settings that recall needs."""
    app = Flask(__name__)
    app.config.update(STORE=store, OPEN_BANK=lru_cache(_OPEN_BANKS)(open_bank))
    # The server limits the whole body, and `Memory` the text.
    app.config["MAX_FORM_MEMORY_SIZE"] = None
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(_display.FILTERS)
    app.jinja_env.globals.update(link=_arguments.link, split=_display.split, zone=lambda: g.zone)
    for blueprint in (_pages.blueprint, _actions.blueprint, _pages.simulator_blueprint):
        app.register_blueprint(blueprint)
    app.register_error_handler(EbbtideError, _our_error)
    app.register_error_handler(HTTPException, _http_error)
    return app


def _our_error(error: EbbtideError) -> tuple[str, int]:
    status, title = next(failure[1:] for failure in _FAILURES if isinstance(error, failure[0]))
    return render_template("error.html", title=title, message=str(error)), status


def _http_error(error: HTTPException) -> tuple[str, int, list[tuple[str, str]]]:
    page = render_template("error.html", title=error.name, message=error.description)
    return page, error.code or 500, error.get_headers()
