"""Takes the server away before each request of a call in turn."""

import itertools
import math

from ebbtide import StoreUnavailable, WriteUncertain
from ebbtide.store._transport.delivery import Transport


def cut_at_each_request(prepare, monkeypatch):
    """`prepare(name)` gives a call and a reader of its state, which a refusal must leave alone."""
    deliver, allowed = Transport._deliver, [math.inf]

    def fail_later(self, *args):
        allowed[0] -= 1
        if allowed[0] < 0:
            raise StoreUnavailable("gone")
        return deliver(self, *args)

    monkeypatch.setattr(Transport, "_deliver", fail_later)
    for requests in itertools.count():
        call, state = prepare(f"bank{requests}")
        before, allowed[0] = state(), requests
        try:
            call()
            is_refused = False
        except StoreUnavailable as error:
            is_refused = not isinstance(error, WriteUncertain)
        was_cut, allowed[0] = allowed[0] < 0, math.inf
        assert not is_refused or state() == before, f"after {requests} requests"
        if not was_cut:
            assert state() != before
            return
