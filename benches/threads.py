"""Recalls from several threads, with the server at a distance."""

import asyncio
import multiprocessing
import selectors
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

from tests.servers import HOST


def calls_a_second(calls: Sequence[Callable[[], object]], seconds: float) -> float:
    """Each call is repeated by a thread of its own."""

    def repeat(call: Callable[[], object]) -> int:
        done = 0
        while time.perf_counter() < started + seconds:
            call()
            done += 1
        return done

    started = time.perf_counter()
    with ThreadPoolExecutor(len(calls)) as pool:
        return sum(pool.map(repeat, calls)) / (time.perf_counter() - started)


@contextmanager
def distant(port: int, seconds: float) -> Iterator[str]:
    """The URL of a proxy that holds each reply back. It runs in a process of its own."""
    ours, theirs = multiprocessing.Pipe()
    proxy = multiprocessing.get_context("spawn").Process(
        target=_proxy, args=(port, seconds, theirs)
    )
    proxy.start()
    try:
        yield f"redis://{HOST}:{ours.recv()}"
    finally:
        proxy.kill()
        proxy.join()


def _proxy(port: int, seconds: float, parent: Connection) -> None:
    class End(asyncio.Protocol):
        def __init__(self, other=None):
            self.other = other

        def connection_made(self, transport):
            self.transport = transport
            if self.other:
                self.other.other = self
                self.other.transport.resume_reading()
            else:
                transport.pause_reading()
                self.joining = loop.create_task(
                    loop.create_connection(lambda: Far(self), HOST, port)
                )

        def data_received(self, data):
            self.other.transport.write(data)

    class Far(End):
        def data_received(self, data):
            loop.call_later(seconds, self.other.transport.write, data)

    # Unlike epoll, select waits to the microsecond.
    loop = asyncio.SelectorEventLoop(selectors.SelectSelector())
    listening = loop.run_until_complete(loop.create_server(End, HOST, 0))
    parent.send(listening.sockets[0].getsockname()[1])
    loop.run_forever()
