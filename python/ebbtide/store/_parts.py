"""Keeps a call of several requests from claiming that it wrote nothing, once it has."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.exceptions import StoreFull, StoreUnavailable, WriteUncertain

_PARTLY = "part of the call has applied"


class _Writes(threading.local):
    count = 0


# How many writes of this thread have applied.
writes = _Writes()


@contextmanager
def in_parts(*, begun: bool = False) -> Iterator[None]:
    """Also a decorator. `begun` says that a write applied just before."""
    before = writes.count - begun
    try:
        yield
    except StoreFull as error:
        if writes.count > before:
            error.add_note(_PARTLY)
        raise
    except StoreUnavailable as error:
        if writes.count == before or isinstance(error, WriteUncertain):
            raise
        uncertain = WriteUncertain(f"{_PARTLY}, and then: {error}")
        for note in getattr(error, "__notes__", ()):
            uncertain.add_note(note)
        raise uncertain from error
