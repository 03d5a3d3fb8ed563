"""Ends a hook that waits too long, whatever it waits in: a name lookup, a lock or a socket."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from ebbtide.store._server import process as private_server
from ebbtide.store._store import Store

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
        deliver, may_be_stopped = store._transport._deliver, url is None

        def watched(*request: Any, **options: Any) -> Any:
            nonlocal may_be_stopped
            # A private server that has to start is not a hung one, and gets the time that it needs.
            if may_be_stopped and not private_server.status().running:
                private_server.ensure_running()
            may_be_stopped = False
            self.asked_at = time.monotonic()
            try:
                return deliver(*request, **options)
            finally:
                self.asked_at = math.inf

        # The store chooses its kind of transport: one that waits for replicas is watched too.
        store._transport._deliver = watched  # type: ignore[method-assign]
        return store

    def _watch(self) -> None:
        end = time.monotonic() + self._limit
        while (now := time.monotonic()) < end:
            if now - self.asked_at > self._patience:
                self._give_up(f"the server did not answer within {self._patience:g} s")
            time.sleep(_TICK)
        self._give_up(f"the work was not done within {self._limit:g} s")
