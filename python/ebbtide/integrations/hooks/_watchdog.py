"""Ends a hook that waits too long, whatever it waits in: a name lookup, a lock or a socket."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ebbtide.integrations import settings
from ebbtide.store.server import process
from ebbtide.store.store import Store, transport_of

_TICK = 0.02


class Watchdog:
    """Calls `give_up` once a request has taken `patience` seconds, or the process `limit`."""

    def __init__(self, patience: float, limit: float, give_up: Callable[[str], object]) -> None:
        self.asked_at = math.inf
        self._patience, self._limit, self._give_up = patience, limit, give_up
        threading.Thread(target=self._watch, daemon=True).start()

    def store(self, url: str | None) -> Store:
        """A store whose requests are watched. It has not connected yet."""
        store, may_be_stopped = settings.opened(url), url is None

        @contextmanager
        def request() -> Iterator[None]:
            nonlocal may_be_stopped
            # A private server that has to start is not a hung one, and gets the time that it needs.
            if may_be_stopped and not process.status().running:
                process.ensure_running()
            may_be_stopped = False
            self.asked_at = time.monotonic()
            try:
                yield
            finally:
                self.asked_at = math.inf

        transport_of(store).watch(request)
        return store

    def _watch(self) -> None:
        end = time.monotonic() + self._limit
        while (now := time.monotonic()) < end:
            if now - self.asked_at > self._patience:
                self._give_up(f"the server did not answer within {self._patience:g} s")
            time.sleep(_TICK)
        self._give_up(f"the work was not done within {self._limit:g} s")
