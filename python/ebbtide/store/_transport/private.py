"""The connections to the private server, which take no write that its disk could not keep."""

import os
from contextlib import suppress
from time import monotonic
from typing import Any

from ebbtide.exceptions import StoreFull, StoreUnavailable
from ebbtide.store._connection.channel import Channel, ErrorReply, pack_command
from ebbtide.store._connection.deadline import Deadline
from ebbtide.store._connection.endpoint import Endpoint
from ebbtide.store._transport.nodes import Lost, Node
from ebbtide.store.overlap import Overlap
from ebbtide.store.server import append_only_file, files
from ebbtide.store.server.process import PrivateServer

# Reads look at the folder this often, and writes each time.
_LOOK_SECONDS = 1.0
# A write's commands, with its index entries, take up to this many times its request on disk.
_GROWTH = 4


class PrivateNode(Node):
    """A server whose files are deleted runs on, and acknowledges writes that nothing will keep."""

    def __init__(self, endpoint: Endpoint, server: PrivateServer) -> None:
        super().__init__(endpoint)
        self._server = server
        self._pipe, self._manifest = (
            str(server.folder / name) for name in (files.ALIVE, append_only_file.MANIFEST)
        )
        # The server holds its pipe open, so no other file can get that inode while it runs.
        self._inode: int | None = None
        self._looked = 0.0

    def exchange(
        self,
        request: bytes,
        writes: bool,
        deadline: Deadline | None = None,
        overlap: Overlap = None,
        asking: bool = False,
    ) -> Any:
        if writes:
            self.require_files()
        elif monotonic() - self._looked > _LOOK_SECONDS:
            self._require_folder()
        try:
            return super().exchange(request, writes, deadline, overlap, asking)
        except Lost as lost:
            raise Lost(self.address, lost.cause + files.trouble(self._server.folder)) from None

    def require_room(self, size: int) -> None:
        """The server exits on a write that does not fit, and takes all readers with it."""
        if cause := files.lack_of_room(self._server.folder, _GROWTH * size):
            raise StoreFull(f"the private server cannot take the write: {cause}")

    def require_files(self) -> None:
        self._require_folder()
        if self._inode is None:
            self._start(self.endpoint.timeout)
        if not os.path.exists(self._manifest) and files.alive(self._server.folder):
            raise StoreUnavailable(
                f"the private server's data in {os.path.dirname(self._manifest)} was deleted or "
                "moved while it ran: `ebbtide server stop` writes what it still holds back to disk"
            )

    def _connect(self, deadline: Deadline) -> Channel:
        before = monotonic()
        self._start(deadline.allowance())
        deadline.end += monotonic() - before
        return super()._connect(deadline)

    def _start(self, patience: float) -> None:
        self._require_folder()
        self._server.ensure_running(patience)
        self._inode, self.ready_at = self._inode_now(), monotonic()

    def _inode_now(self) -> int | None:
        try:
            return os.stat(self._pipe).st_ino
        except OSError:
            return None

    def _require_folder(self) -> None:
        self._looked = monotonic()
        if self._inode is None or self._inode == self._inode_now():
            return
        self._inode, channels, self._idle = None, self._idle, []
        # A server that was stopped first has closed them, and then its folder may go.
        running = [channel for channel in channels if channel.is_usable(writes=True)]
        for channel in running[:1]:
            # Nothing else can reach it any more. Success has no reply.
            with suppress(OSError, ErrorReply):
                channel.exchange(pack_command((b"SHUTDOWN",)))
        for channel in channels:
            channel.close()
        if running:
            raise StoreUnavailable(
                f"the private server's folder {self._server.folder} was deleted or moved while it "
                "ran, with its data. Nothing was written, and the next call starts afresh"
            )
