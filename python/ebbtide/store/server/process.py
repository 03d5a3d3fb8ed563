"""The server that ebbtide runs when it is given no URL.

It listens on a unix socket only. All of a user's processes share it, and it outlives them.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import EbbtideError, InvalidValue, StoreError, StoreUnavailable
from ebbtide.store._connection.channel import ErrorReply
from ebbtide.store.server import append_only_file, files

_APPENDFSYNC = ("always", "everysec", "no")
_SETTINGS = {
    "port": "0",
    "unixsocket": files.SOCKET,
    "unixsocketperm": "600",
    "save": "",
    "appendonly": "yes",
    # A torn tail is cut before the start. The server would cut it in the wrong place.
    "aof-load-truncated": "no",
    # Snapshots differ between Redis and Valkey and their versions. Plain commands load in all.
    "aof-use-rdb-preamble": "no",
    # Both quote requests, where no erasure would reach their text.
    "crash-log-enabled": "no",
    "slowlog-log-slower-than": "-1",
}
# The shell exits at once, so the server is no child of ours: nothing to reap, or to kill with us.
_DETACH = f'umask 077; exec 3<>{files.ALIVE}; "$@" >{files.LOG} 2>&1 & echo $! >{files.PID}'

_POLL_SECONDS = 0.005
_SILENT_SECONDS = 20.0
_STOP_SECONDS = 60.0
_LOCK_SECONDS = 900.0


@dataclass(frozen=True)
class ServerStatus:
    """The private server's state. `pid`, `binary` and `version` are None unless it is running."""

    running: bool
    pid: int | None
    home: Path
    socket: Path
    binary: Path | None
    version: str | None


def ensure_running() -> Path:
    """Starts the private server if need be, and returns its socket once it has loaded its data."""
    return PrivateServer().ensure_running()


def status() -> ServerStatus:
    """Looks at the private server without starting it or creating anything."""
    return PrivateServer().status()


def stop() -> bool:
    """Stops the private server and waits until it is gone. False if it was not running."""
    return PrivateServer().stop()


class PrivateServer:
    """The private server of one home folder: by default EBBTIDE_HOME, else the user's own."""

    def __init__(self, home: Path | None = None) -> None:
        if sys.platform == "win32":
            raise StoreUnavailable(
                "a URL is required on Windows, where there is no private server: "
                "set EBBTIDE_URL to a Redis or Valkey server, such as redis://localhost:6379"
            )
        self.home = Path(os.path.realpath(os.path.expanduser(home or files.default_home())))
        self.folder = self.home / "server"
        self.socket = files.socket_path(self.folder)

    def ensure_running(self, patience: float | None = None) -> Path:
        """A server that is there, but silent for `patience` seconds, is waited for no longer."""
        with self._explained():
            files.link_socket(self.folder)
            if self._ping(patience) != "ready":
                appendfsync = _appendfsync()
                files.create(self.folder)
                with self._lock():
                    # A server that was on its way out leaves the way clear for a new one.
                    if not self._becomes_ready():
                        self._start(appendfsync)
            if (self.folder / files.PURGE_DUE).exists():
                append_only_file.purge_soon(self.folder)
        return self.socket

    def status(self) -> ServerStatus:
        with self._explained():
            if not files.alive(self.folder):
                return ServerStatus(False, None, self.home, self.socket, None, None)
            started = json.loads(files.read(self.folder, files.BINARY) or "{}")
            binary = Path(started["path"]) if started else None
            version = started.get("version")
            return ServerStatus(True, self._pid(), self.home, self.socket, binary, version)

    def stop(self) -> bool:
        """First takes deleted text out of the files."""
        with self._explained():
            if not self.folder.exists():
                return False
            with self._lock():
                if not files.alive(self.folder):
                    return False
                try:
                    if self._ping() == "ready":
                        append_only_file.purge(self.folder)
                finally:
                    self._shut_down()
                return True

    def _start(self, appendfsync: str) -> None:
        # A process that finds the server running is spared these.
        import subprocess

        from ebbtide.store.server.binary import find

        binary = find(self.folder)
        append_only_file.cut_torn_tail(self.folder)
        append_only_file.remove_unfinished_rewrites(self.folder)
        for stale in (files.SOCKET, files.PID):
            (self.folder / stale).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            (self.folder / files.LOG).replace(self.folder / f"{files.LOG}.old")
        started = {"path": str(binary.path), "version": binary.version}
        (self.folder / files.BINARY).write_text(json.dumps(started))
        settings = _SETTINGS | {"appendfsync": appendfsync}
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        subprocess.run(
            ["/bin/sh", "-c", _DETACH, "sh", binary.path, *options],
            cwd=self.folder,
            # Newer servers refuse to start under a locale that is not installed.
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if not self._becomes_ready():
            raise StoreUnavailable(f"the private server ({binary.path}) did not start{self._log()}")

    def _becomes_ready(self) -> bool:
        """Waits for as long as the server is loading its data. False if its process is gone."""
        heard = time.monotonic()
        while files.alive(self.folder):
            state = self._ping()
            if state == "ready":
                return True
            if state == "loading":
                heard = time.monotonic()
            elif time.monotonic() - heard > _SILENT_SECONDS:
                raise self._no_answer()
            time.sleep(_POLL_SECONDS)
        return False

    def _shut_down(self) -> None:
        if self._ping() != "silent":
            # Success has no reply. Failure shows below, as a server that is still there.
            with suppress(OSError, ErrorReply):
                files.send(self.folder, b"SHUTDOWN")
        elif pid := self._pid():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while files.alive(self.folder):
            if time.monotonic() > deadline:
                raise StoreError(f"the private server (pid {self._pid()}) runs on{self._log()}")
            time.sleep(_POLL_SECONDS)
        if self.socket.parent != self.folder:
            self.socket.parent.unlink(missing_ok=True)

    def _no_answer(self) -> StoreUnavailable:
        return StoreUnavailable(
            f"the private server (pid {self._pid()}) does not answer on {self.socket}; "
            "run `ebbtide server stop` and try again"
        )

    def _ping(self, patience: float | None = None) -> str:
        try:
            files.send(self.folder, b"PING", seconds=patience)
        except ErrorReply as error:
            # Any other refusal comes from a server that is up, and the caller will meet it too.
            return "loading" if str(error).startswith("LOADING") else "ready"
        except OSError as error:
            if isinstance(error, EbbtideError) or is_from_signal(error):
                raise
            if patience and isinstance(error, TimeoutError):
                raise self._no_answer() from None
            return "silent"
        return "ready"

    def _pid(self) -> int | None:
        written = files.read(self.folder, files.PID)
        return int(written) if written else None

    def _log(self) -> str:
        return files.trouble(self.folder)

    def _lock(self) -> AbstractContextManager[object]:
        # It is slow to import, and a process that finds the server running never needs it.
        from filelock import FileLock

        # A new object each time, so that threads and forked children contend like processes.
        return FileLock(self.folder / files.LOCK, timeout=_LOCK_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except EbbtideError:
            raise
        except OSError as error:
            if is_from_signal(error):
                raise
            message = f"cannot use {self.home} for the private server (see EBBTIDE_HOME): {error}"
            raise StoreUnavailable(message) from error


def _appendfsync() -> str:
    value = os.environ.get("EBBTIDE_APPENDFSYNC", "").strip().lower() or _APPENDFSYNC[0]
    if value not in _APPENDFSYNC:
        raise InvalidValue(f"EBBTIDE_APPENDFSYNC must be always, everysec or no, not {value!r}")
    return value
