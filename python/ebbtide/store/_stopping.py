"""Stops the private server, with no expired or deleted text left in its files."""

import logging
from urllib.parse import quote

from ebbtide import _core
from ebbtide.exceptions import StoreError
from ebbtide.store._server import folder as server_folder
from ebbtide.store._server.process import PrivateServer, stop
from ebbtide.store._store import Store
from ebbtide.store._table import Schema, Table
from ebbtide.store._transport.channel import ErrorReply

_log = logging.getLogger(__name__)

_SCAN_PAGE = b"1000"
_REGISTRY = b":registry"


def stop_private_server() -> bool:
    """Waits until it is gone. False if it was not running."""
    server = PrivateServer()
    if server.status().running:
        try:
            for namespace in _namespaces(server):
                _sweep(server, namespace)
        except (StoreError, OSError, ErrorReply) as error:
            # A server that does not answer must still be stopped.
            _log.warning("expired text may still be on disk, because %s", error)
    return stop()


def _namespaces(server: PrivateServer) -> set[str]:
    found, cursor = set(), None
    while cursor != b"0":
        words = (b"SCAN", cursor or b"0", b"MATCH", b"*" + _REGISTRY, b"COUNT", _SCAN_PAGE)
        cursor, keys = server_folder.send(server.folder, *words)
        found |= {key.removesuffix(_REGISTRY).decode() for key in keys if b"{" not in key}
    return found


def _sweep(server: PrivateServer, namespace: str) -> None:
    with Store(
        f"unix://{quote(str(server.socket))}", namespace=namespace, wait_for_replicas=0
    ) as store:
        for model, partition in store._registry:
            table = Table(store, Schema(model), partition)
            now, packed = table.head()
            head = _core.unpack(packed) if packed else {}
            # Only its model knows what a table's consumers are to hear of an expiry.
            if head.get("due", now + 1) <= now and "events" not in head:
                while table.call("remove.sweep", {}):
                    pass
