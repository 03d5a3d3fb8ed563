"""The private server's files: where they are, who may read them, and what they tell."""

import errno
import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs

from ebbtide.exceptions import StoreUnavailable

# The server runs inside its folder and is given only these names, so no path needs quoting.
SOCKET = "socket"
LOG = "server.log"
PID = "server.pid"
BINARY = "binary.json"
LOCK = "start.lock"
# A named pipe that the server holds open. The kernel knows whether anyone does, which a pid
# cannot show once it is reused, a zombie, or from another container.
ALIVE = "server.alive"

# macOS's limit. Linux allows 107.
_MAX_SOCKET_BYTES = 103
_LOG_PREFIX = re.compile(r"^\d+:\w \d+ \w+ \d+ [\d:.]+ (.) ")


def default_home() -> Path:
    """EBBTIDE_HOME, else the user's data folder."""
    return Path(os.environ.get("EBBTIDE_HOME") or platformdirs.user_data_dir("ebbtide", False))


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
