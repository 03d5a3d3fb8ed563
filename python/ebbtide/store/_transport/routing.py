"""Which node holds a slot. A single server holds them all.

Threads may refresh the map at the same time. Each swaps in a whole map, and a map that is out
of date costs one redirect, so there is no lock.
"""

from binascii import crc_hqx
from typing import Any

from ebbtide.store._transport.channel import pack_command
from ebbtide.store._transport.errors import Refused, Setback
from ebbtide.store._transport.pool import Node

SLOTS = 16_384

_CLUSTER_SLOTS = pack_command((b"CLUSTER", b"SLOTS"))


def key_slot(key: bytes) -> int:
    """A key's slot goes by its hash tag, if that is not empty."""
    tag, is_closed, _ = key.partition(b"{")[2].partition(b"}")
    return crc_hqx(tag if tag and is_closed else key, 0) % SLOTS


class Router:
    """The nodes behind one address. With `detect`, first use asks whether they are a cluster."""

    def __init__(self, seed: Node, *, detect: bool) -> None:
        self.seed = seed
        self._nodes = {seed.address: seed}
        self._owners: list[Node] = []
        self._stale = detect

    @property
    def clustered(self) -> bool:
        return bool(self._owners)

    def owner(self, slot: int) -> Node:
        """The node to try for a slot."""
        if self._stale:
            self._refresh()
        return self._owners[slot] if self._owners else self.seed

    def doubt(self) -> None:
        """Has a cluster's map read again before its next use."""
        if self._owners:
            self._stale = True

    def follow(self, redirect: Refused, sender: Node) -> Node:
        """The node that a MOVED or an ASK names. Only MOVED changes the map."""
        _, slot, target = redirect.cause.split(" ")
        host, _, port = target.rpartition(":")
        node = self._node(sender, host, int(port))
        if redirect.code == "MOVED":
            if not self._owners:
                self._owners = [self.seed] * SLOTS
            self._owners[int(slot)] = node
            self._stale = True
        return node

    def close(self) -> None:
        for node in self._nodes.copy().values():
            node.close()

    def _refresh(self) -> None:
        # A node that has just failed is asked last, since it may take a whole timeout to fail.
        *others, last = sorted(self._nodes.copy().values(), key=lambda node: node.failed_at)
        for node in others:
            try:
                return self._ask(node)
            except Setback:
                continue
        return self._ask(last)

    def _ask(self, node: Node) -> None:
        try:
            ranges = node.exchange(_CLUSTER_SLOTS, False)
        except Refused as refusal:
            # A single server, or a user without this command, who learns from redirects alone.
            if refusal.passing or refusal.code not in ("ERR", "NOPERM"):
                raise
        else:
            self._adopt(ranges, node)
        self._stale = False

    def _adopt(self, ranges: list[Any], sender: Node) -> None:
        # A slot that nobody holds goes to the sender, which will say so.
        owners = [sender] * SLOTS
        nodes = {self.seed.address: self.seed, sender.address: sender}
        for first, last, *members in ranges:
            # The primary comes first. Its replicas can tell who took over from it.
            shard = [self._node(sender, (host or b"").decode(), port) for host, port, *_ in members]
            owners[first : last + 1] = [shard[0]] * (last + 1 - first)
            nodes.update((node.address, node) for node in shard)
        known, self._nodes, self._owners = self._nodes.copy(), nodes, owners
        for address in known.keys() - nodes.keys():
            known[address].close()

    def _node(self, sender: Node, host: str, port: int) -> Node:
        endpoint = sender.endpoint.at(host, port)
        return self._nodes.setdefault(endpoint.address, sender.peer(endpoint))
