"""The private server's files: where they are, who may read them, and what they tell."""

import errno
import hashlib
import os
import re
import stat
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import platformdirs

from ebbtide import _checks
from ebbtide.exceptions import StoreUnavailable
from ebbtide.store._connection.channel import pack_command
from ebbtide.store._connection.endpoint import Endpoint

# The server runs inside its folder and is given only these names, so no path needs quoting.
SOCKET = "socket"
LOG = "server.log"
PID = "server.pid"
BINARY = "binary.json"
LOCK = "start.lock"
# It exists while the files hold deleted text, and was touched by the latest delete.
PURGE_DUE = "purge.due"
# A named pipe that the server holds open. The kernel knows whether anyone does, which a pid
# cannot show once it is reused, a zombie, or from another container.
ALIVE = "server.alive"

# macOS's limit. Linux allows 107.
_MAX_SOCKET_BYTES = 103
_REPLY_SECONDS = 5.0
# Kept free for deletes, and at most this share of a small disk.
_RESERVE_BYTES, _RESERVE_SHARE = 4 << 20, 1 / 16
_LOG_PREFIX = re.compile(r"^\d+:\w \d+ \w+ \d+ [\d:.]+ (.) ")


def default_home() -> Path:
    """EBBTIDE_HOME, else the user's data folder."""
    return Path(_checks.variable("EBBTIDE_HOME") or platformdirs.user_data_dir("ebbtide", False))


def home_folder(name: str, *, create: bool = True) -> Path:
    """A folder beside the server's, closed to other users."""
    folder = default_home().expanduser() / name
    if create:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def create(folder: Path) -> None:
    """Makes the server's folder and the home above it, closed to other users."""
    home = folder.parent
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A home that holds other things may be /tmp or a project, whose mode is not ours to change.
    if not any(home.iterdir()) and home.stat().st_uid == os.geteuid():
        home.chmod(0o700)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)
    with suppress(FileExistsError):
        os.mkfifo(folder / ALIVE, 0o600)


def socket_path(folder: Path) -> Path:
    """The path to connect to. If the real one is too long, it leads through a link."""
    if len(os.fsencode(folder / SOCKET)) <= _MAX_SOCKET_BYTES:
        return folder / SOCKET
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
    # Not TMPDIR, which may itself be too long.
    return Path(f"/tmp/ebbtide-{os.geteuid()}", name, SOCKET)


def behind(socket: str | None) -> Path | None:
    """The folder of the private server that listens on this socket. None for any other server."""
    folder = Path(os.path.realpath(socket)).parent if socket else None
    return folder if folder and (folder / ALIVE).exists() else None


def link_socket(folder: Path) -> None:
    """Makes the link that `socket_path` names. It holds no state, so a cleaner may remove it."""
    link = socket_path(folder).parent
    if link == folder:
        return
    link.parent.mkdir(mode=0o700, exist_ok=True)
    found = link.parent.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise StoreUnavailable(
            f"{link.parent} is not this user's private folder; remove it, or shorten EBBTIDE_HOME"
        )
    with suppress(FileExistsError):
        link.symlink_to(folder)


def alive(folder: Path) -> bool:
    """Whether a server process is using the folder, even one that does not answer."""
    try:
        os.close(os.open(folder / ALIVE, os.O_WRONLY | os.O_NONBLOCK))
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.ENOENT):
            return False
        raise
    return True


def send(folder: Path, *words: bytes, seconds: float | None = None) -> Any:
    """One command, on a connection that starts no server. Raises OSError or ErrorReply."""
    link_socket(folder)
    settings = {"unix_socket_path": socket_path(folder)}
    endpoint = Endpoint.from_settings(settings, seconds or _REPLY_SECONDS)
    with closing(endpoint.connect()) as channel:
        return channel.exchange(pack_command(words))


def lack_of_room(folder: Path, size: int = 0) -> str | None:
    """Says so if the disk cannot take that many bytes, and keep its reserve."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return None
    free = (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize
    reserve = min(_RESERVE_BYTES, disk.f_blocks * disk.f_frsize * _RESERVE_SHARE)
    # Some file systems report no size at all.
    if not disk.f_blocks or free >= size + reserve:
        return None
    return f"the disk of {folder} is full ({free:,} bytes are free)"


def trouble(folder: Path) -> str:
    """The end of a message on why the server failed. A full disk cannot say so in the log."""
    if cause := lack_of_room(folder):
        return f"; {cause}"
    return f"; {folder / LOG} says:\n{last_words(folder)}"


def read(folder: Path, name: str) -> str:
    """A small file's text, or "" if it has not been written."""
    try:
        return (folder / name).read_text("utf-8", "replace").strip()
    except FileNotFoundError:
        return ""


def last_words(folder: Path) -> str:
    """The end of the log without its routine notices, which is where a failure is explained."""
    lines = []
    for line in read(folder, LOG).splitlines():
        prefix = _LOG_PREFIX.match(line)
        if line and (prefix is None or prefix[1] == "#") and "overcommit" not in line:
            lines.append(line[prefix.end() :] if prefix else line)
    return "\n".join(f"  {line}" for line in lines[-4:]) or "  (nothing)"
