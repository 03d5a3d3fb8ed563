"""Ends a hook that waits too long, whatever it waits in: a name lookup, a lock or a socket."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from ebbtide.store import private_server
from ebbtide.store.store import Store
from ebbtide.store.transport import Transport

_TICK = 0.02


class Watchdog:
    """Calls `give_up` once a request has taken `patience` seconds, or the process `limit`."""

    def __init__(self, patience: float, limit: float, give_up: Callable[[str], object]) -> None:
        self.asked_at = math.inf
        self._patience, self._limit, self._give_up = patience, limit, give_up
        threading.Thread(target=self._watch, daemon=True).start()

    def store(self, url: str | None) -> Store:
        """A store whose requests are watched. It has not connected yet."""
        store = Store(url)
        store._connect(_WatchedTransport(url, self))
        return store

    def _watch(self) -> None:
        end = time.monotonic() + self._limit
        while (now := time.monotonic()) < end:
            if now - self.asked_at > self._patience:
                self._give_up(f"the server did not answer within {self._patience:g} s")
            time.sleep(_TICK)
        self._give_up(f"the work was not done within {self._limit:g} s")


class _WatchedTransport(Transport):
    def __init__(self, url: str | None, watchdog: Watchdog) -> None:
        super().__init__(url)
        self._watchdog, self._may_be_stopped = watchdog, url is None

    def _deliver(self, *request: Any, **options: Any) -> Any:
        # A private server that has to start is not a hung one, and gets the time that it needs.
        if self._may_be_stopped and not private_server.status().running:
            private_server.ensure_running()
        self._may_be_stopped = False
        self._watchdog.asked_at = time.monotonic()
        try:
            return super()._deliver(*request, **options)
        finally:
            self._watchdog.asked_at = math.inf
