"""Finds the primary that sentinels watch, and keeps up with their failovers.

A primary does not know that it has been deposed until a sentinel reaches it, which can take long
or never happen. So their word holds only briefly, and no request goes out on an older one.
"""

from time import monotonic
from typing import NamedTuple

from ebbtide.exceptions import StoreError
from ebbtide.store._connection.channel import Pair, pack_command
from ebbtide.store._connection.deadline import Deadline
from ebbtide.store._connection.endpoint import WatchedEndpoint
from ebbtide.store._transport.nodes import FailedAttempt, Node, Refused, Router, Unreached

_TRUST_SECONDS = 0.25
# For one sentinel, while there is another to ask.
_PATIENCE_SECONDS = 0.5
# One that has failed is left alone for this long, unless no other answers.
_REST_SECONDS = 5.0


class _Answer(NamedTuple):
    # It rises with each failover.
    epoch: int
    host: str
    port: int


class SentinelRouter(Router):
    """Its seed is the primary that was last named, and at first only a pattern for one."""

    def __init__(self, seed: Node, endpoint: WatchedEndpoint) -> None:
        super().__init__(seed, detect=False)
        self._endpoint = endpoint
        self._sentinels = [Node(sentinel) for sentinel in endpoint.sentinels]
        self._trusted_until = 0.0
        # The first reply names the old primary until a failover has ended. The second does not.
        self._question = Pair(
            pack_command((b"SENTINEL", b"MASTER", endpoint.service))
            + pack_command((b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", endpoint.service))
        )

    @property
    def replaces_nodes(self) -> bool:
        return self.seed.endpoint is not self._endpoint

    def known_owner(self, slot: int) -> Node | None:
        return self.seed if monotonic() < self._trusted_until else None

    def find_owner(self, slot: int, deadline: Deadline) -> Node:
        _, host, port = max(self._answers(deadline))
        named, primary = self._endpoint.at(host, port), self.seed
        if named.address != primary.address:
            deposed, primary = primary, primary.peer(named)
            self.seed = primary
            deposed.close()
        self._trusted_until = monotonic() + _TRUST_SECONDS
        return primary

    def mark_stale(self) -> None:
        self._trusted_until = 0.0

    def close(self) -> None:
        for node in (self.seed, *self._sentinels):
            node.close()

    def _answers(self, deadline: Deadline) -> list[_Answer]:
        """Of a majority if it can, since a sentinel that is cut off with the old primary errs."""
        answers: list[_Answer] = []
        failures: list[FailedAttempt] = []
        sentinels = sorted(self._sentinels, key=lambda node: node.failed_at)
        for node in sentinels:
            is_resting = node.failed_at and monotonic() - node.failed_at < _REST_SECONDS
            if len(answers) > len(sentinels) / 2 or (answers and is_resting):
                break
            is_last_hope = not answers and node is sentinels[-1]
            share = deadline if is_last_hope else Deadline(min(deadline.least, _PATIENCE_SECONDS))
            try:
                answers.append(self._answer_of(node, share))
            except FailedAttempt as failure:
                node.fail()
                failures.append(failure)
                if deadline.left() <= 0:
                    break
        if not answers:
            raise self._no_answer(failures)
        return answers

    def _answer_of(self, sentinel: Node, deadline: Deadline) -> _Answer:
        # Sent as a write, so that a connection which has been closed is not held against it.
        state, (host, port) = sentinel.exchange(self._question, True, deadline)
        epoch = dict(zip(state[::2], state[1::2], strict=True))[b"config-epoch"]
        return _Answer(int(epoch), host.decode(), int(port))

    def _no_answer(self, failures: list[FailedAttempt]) -> Exception:
        causes = "; ".join(f"{failure.address}: {failure.cause}" for failure in failures)
        refusals = [one for one in failures if isinstance(one, Refused) and not one.passing]
        if not refusals:
            return Unreached(self._endpoint.address, f"no sentinel answers ({causes})")
        needs_login = any(refusal.is_of_login for refusal in refusals)
        remedy = ": give their login as sentinel_username and sentinel_password" * needs_login
        return StoreError(
            f"no sentinel names the primary of {self._endpoint.service!r} ({causes}){remedy}"
        )
