"""Listens on a port, and keeps the workers that answer there running."""

import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from uvicorn import Config
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from ebbtide.exceptions import EbbtideError, InvalidValue
from ebbtide.service import _logs
from ebbtide.service.options import Options

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_START_SECONDS, _SHUTDOWN_SECONDS, _HUNG_SECONDS = 120, 30, 30
_MAX_HEAD_BYTES = 256 << 10
# Longer than clients and proxies keep an idle connection, so that none is closed as they reuse it.
_KEEP_ALIVE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else error
        raise InvalidValue(f"cannot listen on port {port} of {host!r}: {cause}") from None
    # Connections inherit it. Without it, each answer's body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    listener: socket.socket, workers: int, options: Options, on_ready: Callable[[], None]
) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in flight are answered."""
    config = Config(
        partial(_worker_app, options),
        factory=True,
        workers=workers,
        lifespan="on",
        # Unlike httptools, it bounds a request's headers.
        http="h11",
        h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
        ws="none",
        log_config=_logs.CONFIG,
        # Its lines would hold the names of banks.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=_HUNG_SECONDS,
    )
    with tempfile.TemporaryDirectory(prefix="ebbtide-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        supervisor = _Supervisor(config, listener, on_ready)
        supervisor.run()
    if supervisor.has_failed or any(w.exitcode == STARTUP_FAILURE for w in supervisor.processes):
        raise EbbtideError("a worker could not start: the lines above say where it failed")


class _Supervisor(Multiprocess):
    def __init__(
        self, config: Config, listener: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config, [listener])
        self._on_ready, self.has_failed = on_ready, False

    def init_processes(self) -> None:
        super().init_processes()
        if all(worker.wait_until_ready(_START_SECONDS) for worker in self.processes):
            self._on_ready()
        elif not self.signal_queue:
            self.has_failed = True
            self.should_exit.set()

    def terminate_all(self) -> None:
        # New connections are then refused, rather than left waiting for nobody.
        self.sockets[0].close()
        super().terminate_all()


def _worker_app(options: Options) -> "ASGIApp":
    # Only workers need the framework, which is slow to import.
    from ebbtide.service._app import create_app

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return create_app(options)


def _stop_with_parent() -> None:
    """The workers of a killed parent would hold its port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
