"""A worker's banks, and the threads that run their calls."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import TypeVar

from ebbtide.memory import Memory
from ebbtide.retrieval.embedders import checked_embedder
from ebbtide.service._problems import Problem
from ebbtide.service.options import Options
from ebbtide.store.store import Store

T = TypeVar("T")

THREADS, THREADS_PER_BANK = 64, 8
LONGEST_WAIT_SECONDS = 15
# These are handles. The store bounds the memory of the banks' mirrors.
_CACHED_BANKS = 1024


class Banks:
    """A call waits for its turn in the event loop, so a slow bank holds only its own threads."""

    def __init__(self, store: Store, options: Options) -> None:
        # By its name, each bank would make a client or load a model of its own.
        named = options.embedder
        embedder = named if named in (None, "none") else checked_embedder(str(named)).provider
        self.memory: Callable[[str], Memory] = lru_cache(_CACHED_BANKS)(
            partial(
                Memory,
                store=store,
                embedder=embedder,
                timezone=options.timezone,
                language=options.language,
            )
        )
        self._pool = ThreadPoolExecutor(THREADS, "ebbtide-bank")
        self._threads = asyncio.Semaphore(THREADS)
        # Only for the banks that have a call running or waiting.
        self._shares: dict[str, asyncio.Semaphore] = {}
        self._calls: Counter[str] = Counter()

    async def run(self, bank: str, work: Callable[[], T]) -> T:
        with ExitStack() as held:
            if bank not in self._shares:
                self._shares[bank] = asyncio.Semaphore(THREADS_PER_BANK)
            self._calls[bank] += 1
            held.callback(self._leave, bank)
            try:
                async with asyncio.timeout(LONGEST_WAIT_SECONDS):
                    for turns in (self._shares[bank], self._threads):
                        await turns.acquire()
                        held.callback(turns.release)
            except TimeoutError:
                raise Problem("busy") from None
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    def _leave(self, bank: str) -> None:
        self._calls[bank] -= 1
        if not self._calls[bank]:
            del self._calls[bank], self._shares[bank]
