"""Spreads evaluations over processes. Threads would not do, since they share `Defaults`."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from typing import Any, Self

from ebbtide.constants import Defaults
from ebbtide.exceptions import EbbtideError
from ebbtide.health import _servers
from ebbtide.lab._tuning.knobs import Settings, constants_in_force
from ebbtide.lab._tuning.server import throwaway_server
from ebbtide.lab._tuning.trial import Evaluation, Sandbox, Scenario

_CHUNK = 8

# A worker's own. It holds the lock while it has records on the server.
_sandbox: Sandbox
_busy = threading.Lock()


def _start(urls: Any, constants: Mapping[str, object]) -> None:
    global _sandbox
    # The parent stops the work, so that no evaluation is cut short with its records in place.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=_end).start())
    for name, value in constants.items():
        type.__setattr__(Defaults, name, value)
    _sandbox = Sandbox(urls.get())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Spares each collection from walking the imported modules.
    gc.freeze()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    _end()


def _end() -> None:
    with _busy:
        os._exit(1)


def _evaluate(job: tuple[Scenario, Settings]) -> Evaluation:
    with _busy:
        return _sandbox.evaluate(*job)


class Workers:
    """Without a URL, each worker has a server of its own. One worker is this process itself."""

    def __init__(self, url: str | None, count: int) -> None:
        self._given, self._count = url, count
        self._cleanup = ExitStack()
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._urls = [
                self._given or cleanup.enter_context(throwaway_server()) for _ in range(self._count)
            ]
            self.url = self._urls[0]
            self._own = Sandbox(self.url)
            cleanup.enter_context(self._own.store)
            # An unreachable server should fail here, once.
            self._own.clear()
            # An interrupt may land in an evaluation's own clearing.
            cleanup.callback(self._own.clear)
            self.server = _servers.version(self._own.store) or "unknown"
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def evaluate(self, jobs: Iterable[tuple[Scenario, Settings]]) -> Iterator[Evaluation]:
        if self._count == 1:
            yield from (self._own.evaluate(*job) for job in jobs)
            return
        self._pool = self._pool or self._new_pool()
        try:
            yield from self._pool.map(_evaluate, jobs, chunksize=_CHUNK)
        except BrokenProcessPool:
            raise EbbtideError("a worker process died; try --jobs 1") from None

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        urls = context.SimpleQueue()
        for url in self._urls:
            urls.put(url)
        pool = ProcessPoolExecutor(self._count, context, _start, (urls, constants_in_force()))
        self._cleanup.callback(pool.shutdown, cancel_futures=True)
        return pool
