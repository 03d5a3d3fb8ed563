"""One request for a page: reads its query, and writes its links and its reply.

Names and ids travel in the query, since a path could not hold one such as `..`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import Any, NamedTuple, cast
from urllib.parse import parse_qsl, urlencode

from jinja2 import Environment
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import Memory
from ebbtide.memory.inspector import Inspector
from ebbtide.memory.scope import Scope
from ebbtide.store.store import Store


class Site(NamedTuple):
    """What all requests share."""

    store: Store
    open_bank: Callable[[str], Memory]
    templates: Environment


def _fields(encoded: bytes) -> dict[str, str]:
    """Those of a query or a form. Of a name that comes twice, the first value counts."""
    return dict(reversed(parse_qsl(encoded.decode(errors="replace"), keep_blank_values=True)))


class Visit:
    """It notes the bank, the time and the draft as they are read, for links and error pages."""

    def __init__(self, site: Site, request: Request, body: bytes = b"") -> None:
        self.site, self._body = site, body
        # Under the static files, `root_path` has their folder too.
        self.root: str = request.scope.get("app_root_path", request.scope.get("root_path", ""))
        self.path: str = request.scope["path"].removeprefix(self.root)
        self.query = _fields(request.scope["query_string"])
        self.bank: str | None = None
        self.zone: tzinfo = UTC
        self.draft: str | None = None
        self._as_of: str | None = None

    def required(self, name: str) -> str:
        if not (value := self.query.get(name)):
            raise InvalidValue(f"the address must have a value for {name}")
        return value

    def whole(self, name: str, default: int, least: int = 0, most: int = 10**9) -> int:
        if not (given := self.query.get(name)):
            return default
        with suppress(ValueError):
            if least <= (value := int(given)) <= most:
                return value
        raise InvalidValue(f"{name} is a whole number from {least:,} to {most:,}, not {given!r}")

    def as_of(self) -> float | None:
        given = self.query.get("as_of")
        time = _checks.epoch(given, "as_of", self.zone) if given else None
        self._as_of = given or None
        return time

    def narrowing(self) -> dict[str, str]:
        """What the request gives of the options that narrow `ebbtide recall`."""
        names = ("thread", "speaker", "role", "tag", "since", "until")
        return {name: self.query[name] for name in names if self.query.get(name)}

    def scope(self) -> Scope:
        given: dict[str, Any] = self.narrowing()
        if "tag" in given:
            given["tags"] = [given.pop("tag")]
        return cast(Scope, {**given, "as_of": self.as_of()})

    def text(self) -> str:
        """The form's. A browser sends every line break as CRLF."""
        self.draft = text = _fields(self._body).get("text", "").replace("\r\n", "\n")
        return text

    def open_bank(self) -> tuple[Memory, Inspector]:
        """The request's bank, which must exist: no page makes one."""
        memory = self.site.open_bank(self.required("bank"))
        inspector = Inspector(memory)
        if not inspector.exists():
            raise NotFound(f"there is no bank named {memory.bank!r}")
        self.bank, self.zone = memory.bank, inspector.zone()
        return memory, inspector

    def link(self, path: str, **values: object) -> str:
        """The address of a page that keeps the request's bank and time."""
        values = {"bank": self.bank, "as_of": self._as_of, **values}
        query = urlencode({name: value for name, value in values.items() if value is not None})
        return self.root + path + (query and f"?{query}")

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        found = self.site.templates.get_template(template)
        return HTMLResponse(found.render(values, visit=self, link=self.link), status)


# What answers at each path.
Views = Mapping[str, Callable[[Visit], Response]]
