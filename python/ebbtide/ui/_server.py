"""Listens on loopback."""

import errno
import logging
import os
import secrets
import socket
from typing import Self
from wsgiref.types import WSGIApplication

from waitress.server import create_server

from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.ui._guard import ADDRESS, Guard

# A form takes up to six bytes for one of text: a line break is %0D%0A.
MAX_FORM_BYTES = 6 * MAX_TEXT_BYTES + 1024


class Server:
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
