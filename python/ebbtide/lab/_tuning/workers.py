"""Spreads evaluations over processes, which do not share `Defaults`, on a server of their own."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from ebbtide import health
from ebbtide.constants import Defaults
from ebbtide.exceptions import EbbtideError, StoreUnavailable
from ebbtide.lab._tuning.knobs import Settings, constants_in_force
from ebbtide.lab._tuning.trial import Evaluation, Sandbox, Scenario
from ebbtide.store.server import files
from ebbtide.store.server.binary import find

_OPTIONS = (
    *("--port", "0", "--unixsocket", files.SOCKET, "--save", ""),
    *("--latency-tracking", "no"),
)
# The shell waits for its input to close, which happens however this process ends.
_WATCHED = f'"$@" >{files.LOG} 2>&1 & read _; kill $!; wait; rm -rf "$0"'
_START_SECONDS, _POLL_SECONDS = 20.0, 0.002
# A socket's whole path holds about 100 bytes.
_LONGEST_TMPDIR = 70


def _new_folder() -> Path:
    try:
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR
        return Path(tempfile.mkdtemp(prefix="ebbtide-tune-", dir=None if is_short else "/tmp"))
    except OSError as error:
        raise StoreUnavailable(f"there is no folder for a server (see TMPDIR): {error}") from None


@contextmanager
def throwaway_server() -> Iterator[str]:
    """Gives its URL. It runs the private server's program, but shares none of its files."""
    if sys.platform == "win32":
        raise StoreUnavailable("a URL is required on Windows: give --url or set EBBTIDE_URL")
    binary = find(files.default_home().expanduser() / "server").path
    folder = _new_folder()
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHED, folder, binary, *_OPTIONS],
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        deadline = time.monotonic() + _START_SECONDS
        while "ready to accept" not in files.read(folder, files.LOG).lower():
            if time.monotonic() > deadline:
                raise StoreUnavailable(f"{binary} did not start:\n{files.last_words(folder)}")
            time.sleep(_POLL_SECONDS)
        yield f"unix://{quote(str(folder / files.SOCKET))}"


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
            self.server = health.version(self._own.store) or "unknown"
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
