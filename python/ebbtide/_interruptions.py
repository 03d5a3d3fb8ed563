"""What can cut a call short: a cancellation, a signal's exception and a fork.

After any of them the next call must work, and no write may land late.
"""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from importlib import import_module
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

P = ParamSpec("P")
R = TypeVar("R")

_POLL_SECONDS = 0.001
# What a call may import on first use.
_IMPORTED_LATE = ("ebbtide", "dateutil", "filelock", "numpy", "redis", "zoneinfo")


class Cancelled(BaseException):
    """Ends a worker thread's call once nobody awaits it. No caller sees it."""


class Cancellation:
    """Shared by a task and the worker thread that runs its call."""

    def __init__(self) -> None:
        self.is_requested = False
        # Held by the worker from before it sends a write until it has the reply.
        self.writing = threading.Lock()

    def check(self) -> None:
        if self.is_requested:
            raise Cancelled


# That of the call which this thread runs, if a task awaits it.
cancellation: ContextVar[Cancellation | None] = ContextVar("ebbtide_cancellation", default=None)


async def in_thread(call: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Runs a blocking call. If the task is cancelled, the call ends before its next request.

    The cancellation is raised only once a write that is on its way has been answered.
    """
    # asyncio is slow to import, and a program that awaits has it already.
    import asyncio

    context, ours = copy_context(), Cancellation()
    context.run(cancellation.set, ours)
    try:
        work = partial(context.run, call, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(None, work)
    except asyncio.CancelledError:
        ours.is_requested = True
        while ours.writing.locked():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(_POLL_SECONDS)
        raise


def is_from_signal(error: BaseException) -> bool:
    """Whether a signal's handler raised it. Its TimeoutError must not pass for a socket's."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(one, "func", one), "__code__", None) for one in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


class cached(Generic[R]):
    """`functools.cached_property` without Python 3.11's lock, which a fork can catch held."""

    def __init__(self, work: Callable[[Any], R]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> R: ...
    def __get__(self, instance: object, owner: type) -> R | Self:
        if instance is None:
            return self
        value = vars(instance)[self._work.__name__] = self._work(instance)
        return value


def _finish_imports() -> None:
    """A child would wait for ever for a module that another thread had begun to import."""
    while begun := [
        name
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] in _IMPORTED_LATE
        and getattr(getattr(module, "__spec__", None), "_initializing", False)
    ]:
        # This waits for the other thread. A module that is still unfinished is this thread's.
        if any(getattr(import_module(name).__spec__, "_initializing", False) for name in begun):
            return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_imports)
