"""Listens on loopback, and decides which requests reach the pages."""

import errno
import hmac
import os
import secrets
import socket
from typing import Self

import uvicorn
from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
# A search travels in the address, and one that is too long must get the page that says so.
_MAX_HEAD_BYTES = 256 << 10
# How long a stop waits for the pages that are under way.
_STOP_SECONDS = 5


class Guard:
    """Serves an app under `/TOKEN/`, to its own host and origin alone.

    The token is in the path because a cookie would also go to every other port of this host.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token, self._root = app, token.encode(), f"/{token}"
        suffix = "" if port == 80 else f":{port}"
        self._hosts = (ADDRESS + suffix, "localhost" + suffix)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if objection := self._objection(scope):
            app = PlainTextResponse(objection + "\n", 403)
        elif scope["path"] == self._root:
            app = RedirectResponse(URL(scope=scope).replace(path=self._root + "/"), 308)
        await app({**scope, "root_path": self._root}, receive, send_with_policy)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return f"This page is served only as {' or '.join(self._hosts)}."
        if headers.getlist("origin") not in ([], [f"http://{host}"]):
            return "Requests from other origins are refused."
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(given.encode(), self._token):
            return "Open the address that `ebbtide ui` printed. Its token changes at each start."
        return None


class WebServer:
    """Holds its port from the start. With port 0 the system picks one. `url` has the token."""

    def __init__(self, app: ASGIApp, port: int = 0) -> None:
        try:
            listener = socket.create_server((ADDRESS, port))
        except OSError as error:
            is_taken = error.errno == errno.EADDRINUSE
            cause = "it is in use" if is_taken else os.strerror(error.errno or 0).lower()
            advice = "Give another --port, or none for a free one"
            raise InvalidValue(f"cannot listen on port {port}: {cause}. {advice}") from None
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{ADDRESS}:{port}/{token}/"
        config = uvicorn.Config(
            Guard(app, port, token),
            http="h11",
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            headers=[("server", "ebbtide")],
            timeout_graceful_shutdown=_STOP_SECONDS,
            # Its messages quote paths, and so the token. The app logs a page's failure without it.
            log_config=None,
            log_level="critical",
        )
        self._listener, self._server = listener, uvicorn.Server(config)

    def run(self) -> None:
        """On Ctrl-C or SIGTERM it stops, and then passes the signal on to its earlier handler."""
        self._server.run([self._listener])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()
