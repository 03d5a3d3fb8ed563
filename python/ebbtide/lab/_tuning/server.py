"""A server for one run. It writes no data to disk, and ends with the process that started it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from ebbtide.exceptions import StoreUnavailable
from ebbtide.store._server import binary as server_binary
from ebbtide.store._server import folder as server_folder

_OPTIONS = (
    *("--port", "0", "--unixsocket", server_folder.SOCKET, "--save", ""),
    *("--latency-tracking", "no"),
)
# The shell waits for its input to close, which happens however this process ends.
_WATCHED = f'"$@" >{server_folder.LOG} 2>&1 & read _; kill $!; wait; rm -rf "$0"'
_START_SECONDS, _POLL_SECONDS = 20.0, 0.002
# A socket's whole path holds about 100 bytes.
_LONGEST_TMPDIR = 70


def _new_folder() -> Path:
    try:
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR
        return Path(tempfile.mkdtemp(prefix="ebbtide-tune-", dir=None if is_short else "/tmp"))
    except OSError as error:
        raise StoreUnavailable(f"there is no folder for a server (see TMPDIR): {error}") from None


@contextmanager
def throwaway_server() -> Iterator[str]:
    """Gives its URL. It runs the private server's program, but shares none of its files."""
    if sys.platform == "win32":
        raise StoreUnavailable("a URL is required on Windows: give --url or set EBBTIDE_URL")
    binary = server_binary.find(server_folder.default_home().expanduser() / "server").path
    folder = _new_folder()
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHED, folder, binary, *_OPTIONS],
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        deadline = time.monotonic() + _START_SECONDS
        while "ready to accept" not in server_folder.read(folder, server_folder.LOG).lower():
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    f"{binary} did not start:\n{server_folder.last_words(folder)}"
                )
            time.sleep(_POLL_SECONDS)
        yield f"unix://{quote(str(folder / server_folder.SOCKET))}"
