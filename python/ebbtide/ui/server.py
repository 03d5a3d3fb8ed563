"""Listens on loopback, and decides which requests reach the pages."""

import errno
import hmac
import logging
import os
import secrets
import socket
from collections.abc import Iterable
from typing import Any, Self
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from waitress.server import create_server
from werkzeug import Response

from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue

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


# A form takes up to six bytes for one of text: a line break is %0D%0A.
MAX_FORM_BYTES = 6 * MAX_TEXT_BYTES + 1024


class WebServer:
    """Holds its port from the start. With port 0 the system picks one. `url` has the token."""

    def __init__(self, app: WSGIApplication, port: int = 0) -> None:
        try:
            listener = socket.create_server((ADDRESS, port))
        except OSError as error:
            is_taken = error.errno == errno.EADDRINUSE
            cause = "it is in use" if is_taken else os.strerror(error.errno or 0).lower()
            advice = "Give another --port, or none for a free one"
            raise InvalidValue(f"cannot listen on port {port}: {cause}. {advice}") from None
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{ADDRESS}:{port}/{token}/"
        # Its messages quote paths, and so the token. Flask reports a page's own failure without it.
        logging.getLogger("waitress").setLevel(logging.CRITICAL + 1)
        self._server = create_server(
            Guard(app, port, token),
            sockets=[listener],
            ident="ebbtide",
            max_request_body_size=MAX_FORM_BYTES,
        )

    def run(self) -> None:
        """Returns on Ctrl-C."""
        self._server.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
