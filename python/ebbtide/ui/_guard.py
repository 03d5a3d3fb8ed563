"""Decides which requests reach the pages, and what a browser may do with the replies."""

import hmac
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from werkzeug import Response

ADDRESS = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # The path holds the token. Under no-referrer, a browser would send our forms as Origin: null.
    "Referrer-Policy": "strict-origin",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REPLACED = {name.lower() for name in _HEADERS}


class Guard:
    """Serves an app under `/TOKEN/`, to its own host and origin alone.

    The token is in the path because a cookie would also go to every other port of this host.
    """

    def __init__(self, app: WSGIApplication, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        suffix = "" if port == 80 else f":{port}"
        self._hosts = (ADDRESS + suffix, "localhost" + suffix)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            kept = [header for header in headers if header[0].lower() not in _REPLACED]
            return start_response(status, [*kept, *_HEADERS.items()], *rest)

        if objection := self._objection(environ):
            return Response(objection + "\n", 403)(environ, start)
        return self._app(environ, start)

    def _objection(self, environ: WSGIEnvironment) -> str | None:
        host = environ.get("HTTP_HOST", "").lower()
        if host not in self._hosts:
            return f"This page is served only as {' or '.join(self._hosts)}."
        if environ.get("HTTP_ORIGIN") not in (None, f"http://{host}"):
            return "Requests from other origins are refused."
        if not hmac.compare_digest((shift_path_info(environ) or "").encode(), self._token):
            return "Open the address that `ebbtide ui` printed. Its token changes at each start."
        return None
