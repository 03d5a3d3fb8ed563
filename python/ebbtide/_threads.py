"""Runs blocking calls for the async API."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


async def in_thread(call: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    # asyncio is slow to import, and a program that awaits has it already.
    import asyncio

    return await asyncio.to_thread(call, *args, **kwargs)
