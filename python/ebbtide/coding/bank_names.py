"""Names the bank of a git project, and that of a person's preferences.

Git's own files are read directly, so a project's name is the same where git is not installed, or
will not open a repository that another user owns.
"""

import configparser
import getpass
import hashlib
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from ebbtide import _checks
from ebbtide.exceptions import UnreadableFile
from ebbtide.store.server.files import home_folder
from ebbtide.store.store import Store, transport_of

_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]*://")
_SSH_SHORTHAND = re.compile(r"[^/]+:")
# A password may hold any character, but "/@" starts a segment of the path.
_CREDENTIALS = re.compile(r"^.*[^/]@")
_HOST_AND_PATH = re.compile(r"(?:ssh\.|altssh\.|www\.)?(\[[^\]]*\]|[^:/]*)([^?#]*)")
# What Azure DevOps and Bitbucket Server put into one spelling of a remote and not the other.
_HOSTING_SEGMENTS = re.compile(r"^/(v3|scm)(?=/.+/)|/_git(?=/)")


def project_bank(directory: str | os.PathLike[str]) -> str | None:
    """The bank of the git project around `directory`, such as "api-3f2a9c41d07b", or None.

    A project is known by its remote, else by the folder of its main worktree.
    """
    start = _resolved(directory)
    try:
        for folder in (start, *start.parents):
            if git_dir := _shared_git_dir(folder):
                return _bank_name(_identity(git_dir))
    except OSError as error:
        raise UnreadableFile(f"{error.filename}: {error.strerror}") from None
    return None


def directory_bank(directory: str | os.PathLike[str]) -> str:
    """The bank of the git project around `directory`, else of the directory itself."""
    return project_bank(directory) or _bank_name(_resolved(directory).as_posix())


def project_root(directory: str | os.PathLike[str]) -> Path:
    """The top of the worktree around `directory`, else the directory itself."""
    start = _resolved(directory)
    return next((one for one in (start, *start.parents) if _shared_git_dir(one)), start)


def current_branch(directory: str | os.PathLike[str]) -> str | None:
    """None outside a project, and where no branch is checked out."""
    marker = project_root(directory) / ".git"
    if marker.is_file():
        marker = marker.parent / _read(marker).removeprefix("gitdir:").strip()
    head = _read(marker / "HEAD") if (marker / "HEAD").is_file() else ""
    branch = head.partition("ref: refs/heads/")[2]
    return None if branch in ("", ".invalid") else branch


def _resolved(directory: str | os.PathLike[str]) -> Path:
    path = _checks.path(directory, "directory")
    try:
        return Path(os.path.realpath(path))
    except FileNotFoundError:
        raise UnreadableFile("the working directory has been deleted") from None


def _bank_name(identity: str) -> str:
    label = re.sub(r"[^\w.-]+", "-", identity.rpartition("/")[2])[:40].strip("-") or "project"
    return f"{label}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()


def _shared_git_dir(folder: Path) -> Path | None:
    """The git folder that all worktrees share, if `folder` is the top of one."""
    marker = folder / ".git"
    if not marker.is_file():
        return marker if (marker / "HEAD").is_file() else None
    git_dir = folder / _read(marker).removeprefix("gitdir:").strip()
    if (git_dir / "commondir").is_file():
        git_dir /= _read(git_dir / "commondir")
    return git_dir.resolve()


def _identity(git_dir: Path) -> str:
    root = git_dir.parent if git_dir.name == ".git" else git_dir
    url = _remote_url(git_dir / "config")
    if url is None:
        return root.as_posix()
    if url.startswith("file://") or not _SSH_SHORTHAND.match(url):
        source = (root / url.removeprefix("file://")).resolve().as_posix()
        return source.removesuffix(".git").removesuffix("/")
    return _normalized(url)


def _remote_url(path: Path) -> str | None:
    """The URL of "origin", else of the first remote."""
    if not path.is_file():
        return None
    config = configparser.RawConfigParser(
        strict=False, allow_no_value=True, delimiters=("=",), inline_comment_prefixes=("#", ";")
    )
    # Git gives indentation no meaning, and joins a line that ends in a backslash to the next.
    lines = _read(path).removeprefix("\ufeff").replace("\\\n", "").split("\n")
    try:
        config.read_file(_without_extra_urls([line.strip() for line in lines]))
    except configparser.Error:
        # The parser's message quotes the line, which may hold a password.
        raise UnreadableFile(f"{path}: not a valid git configuration") from None
    remotes = [name for name in config.sections() if name.lower().startswith('remote "')]
    remotes.sort(key=lambda name: not name.endswith('"origin"'))
    urls = (config[name].get("url") for name in remotes)
    return next((url.strip('"') for url in urls if url), None)


def _without_extra_urls(lines: list[str]) -> list[str]:
    """Git fetches from a remote's first URL and only pushes to the others."""
    kept, has_url = [], False
    for line in lines:
        is_url = line.partition("=")[0].strip().lower() == "url"
        if not (is_url and has_url):
            kept.append(line)
        has_url = not line.startswith("[") and (has_url or is_url)
    return kept


def _normalized(url: str) -> str:
    """`host/path` in lower case, without the scheme, credentials, port, query or ".git"."""
    address, has_scheme = _SCHEME.subn("", url.lower())
    match = _HOST_AND_PATH.match(_CREDENTIALS.sub("", address))
    assert match, "every part of the pattern is optional"
    host, path = match.groups()
    path = re.sub(r"^:\d*" if has_scheme else "^:", "", path)
    path = _HOSTING_SEGMENTS.sub("", "/" + path.strip("/"))
    return host + path.removesuffix(".git").removesuffix("/")


# The private server has one user, and this is their bank. On any other, everybody reads it.
SHARED = "user-wide"


def user_bank(store: Store) -> str:
    if chosen := _checks.variable("EBBTIDE_USER_BANK"):
        return chosen
    return SHARED if transport_of(store).is_private else _own()


def _own() -> str:
    """It follows git's e-mail address to other machines. Once chosen here, it stays."""
    try:
        login = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        login = "unnamed"
    account = f"{login} {os.path.expanduser('~')}"
    noted = f"user-bank-{_digest(account)}"
    with suppress(OSError):
        if name := (home_folder("hook", create=False) / noted).read_text():
            return name
    # Slow to import, and needed once.
    from ebbtide.conversation.commits import configured_email

    email = configured_email().lower()
    label = re.sub(r"[^\w.-]+", "-", email.partition("@")[0] or login)[:40]
    name = f"user-{label}-{_digest(email or f'{account} {socket.gethostname()}')}"
    # A service may have no home to write in. It then works the name out each time.
    with suppress(OSError):
        (home_folder("hook") / noted).write_text(name)
    return name


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
