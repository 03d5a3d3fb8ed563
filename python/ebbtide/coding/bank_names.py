"""Names the bank of a git project, and that of a person's preferences.

A project's name is worked out once, and then noted in its git folder. So it moves with the
repository, holds in every worktree, and outlives a change of remote.
"""

import getpass
import hashlib
import itertools
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ebbtide import _checks
from ebbtide.coding import _git_files
from ebbtide.exceptions import InvalidValue, UnreadableFile
from ebbtide.store.server.files import home_folder
from ebbtide.store.store import Store, transport_of

_NOTE = "ebbtide-bank"
# In the home. It has a file for each project's bank, which holds the project's folder.
_PROJECTS = "projects"
_BANK_NAME = re.compile(r"([\w.-]{1,45})-[0-9a-f]{12}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def project_bank(directory: str | os.PathLike[str]) -> str | None:
    """The bank of the git project around `directory`, such as "api-3f2a9c41d07b", or None.

    A project is first known by its remote, else by the folder of its main worktree.
    """
    with _around(directory) as worktree:
        return worktree and _kept_bank(worktree.shared_dir)


def directory_bank(directory: str | os.PathLike[str]) -> str:
    """The bank of the git project around `directory`, else of the directory itself."""
    return project_bank(directory) or _bank_name(_resolved(directory).as_posix())


def project_root(directory: str | os.PathLike[str]) -> Path:
    """The top of the worktree around `directory`, else the directory itself."""
    with _around(directory) as worktree:
        return worktree.top if worktree else _resolved(directory)


def current_branch(directory: str | os.PathLike[str]) -> str | None:
    """None outside a project, and where no branch is checked out."""
    with _around(directory) as worktree:
        return worktree and _git_files.branch(worktree)


def remote_bank(directory: str | os.PathLike[str]) -> str | None:
    """The name that a new clone would work out. None if there is no remote."""
    with _around(directory) as worktree:
        remote = worktree and _git_files.remote(worktree.shared_dir)
    return _bank_name(remote) if remote else None


def keep_bank(directory: str | os.PathLike[str], bank: str) -> None:
    """Gives the project around `directory` another project bank's name."""
    with _around(directory) as worktree:
        if worktree is None or not _BANK_NAME.fullmatch(bank):
            raise InvalidValue(f"{os.fspath(directory)} cannot have the bank {bank!r}")
        _write_note(worktree.shared_dir, bank)


def short_name(bank: str) -> str | None:
    """The "api" of "api-3f2a9c41d07b". None for a name that cannot be a project's."""
    match = _BANK_NAME.fullmatch(bank)
    return match[1] if match and not _UUID.fullmatch(bank) else None


def known_projects(name: str) -> dict[str, Path]:
    """This machine's project banks that have this name, full or short, each with its folder."""
    try:
        paths = list(home_folder(_PROJECTS, create=False).iterdir())
    except (FileNotFoundError, NotADirectoryError, PermissionError, RuntimeError):
        # A service may have no home that it can use.
        return {}
    named = (path for path in paths if name in (path.name, short_name(path.name)))
    return {path.name: Path(os.fsdecode(path.read_bytes())) for path in named}


@contextmanager
def _around(directory: str | os.PathLike[str]) -> Iterator[_git_files.Worktree | None]:
    start = _resolved(directory)
    try:
        yield _git_files.worktree_around(start)
    except OSError as error:
        raise UnreadableFile(f"{error.filename}: {error.strerror}") from None


def _resolved(directory: str | os.PathLike[str]) -> Path:
    path = _checks.path(directory, "directory")
    try:
        return Path(os.path.realpath(path))
    except FileNotFoundError:
        raise UnreadableFile("the working directory has been deleted") from None


def _bank_name(identity: str) -> str:
    label = re.sub(r"[^\w.-]+", "-", identity.rpartition("/")[2])[:40].strip("-") or "project"
    return f"{label}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"


class _Note(NamedTuple):
    """`place` is where the git folder was when the note was written."""

    bank: str
    place: Path


def _kept_bank(git_dir: Path) -> str:
    note = _read_note(git_dir)
    if note and note.place == git_dir:
        return note.bank
    bank = note.bank if note and not _is_another_project(git_dir, note) else _first_bank(git_dir)
    # Another process may have been first, and so have made this repository's name look taken.
    if (latest := _read_note(git_dir)) and latest != note:
        return latest.bank
    # A repository that cannot be written to has its name worked out each time.
    with suppress(InvalidValue):
        _write_note(git_dir, bank)
    return bank


def _is_another_project(git_dir: Path, note: _Note) -> bool:
    """A copy is one, unless it has the same remote. A repository that has moved is not."""
    if not os.path.isfile(note.place / _NOTE) or note.place.samefile(git_dir):
        return False
    original, remote = _read_note(note.place), _git_files.remote(git_dir)
    return original == note and (remote is None or remote != _git_files.remote(note.place))


def _first_bank(git_dir: Path) -> str:
    """A repository with no remote must not get the bank of an earlier one at its path."""
    if remote := _git_files.remote(git_dir):
        return _bank_name(remote)
    path = _git_files.main_folder(git_dir).as_posix()
    names = (_bank_name(f"{n}:{path}" if n else path) for n in itertools.count())
    return next(name for name in names if not known_projects(name))


def _read_note(git_dir: Path) -> _Note | None:
    try:
        bank, _, place = os.fsdecode((git_dir / _NOTE).read_bytes()).partition("\n")
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not _BANK_NAME.fullmatch(bank.strip()):
        raise UnreadableFile(
            f"{git_dir / _NOTE} names no project's bank: write the bank's full name in it"
        )
    return _Note(bank.strip(), Path(place.removesuffix("\n")))


def _write_note(git_dir: Path, bank: str) -> None:
    # Slow to import, and needed once.
    from ebbtide import _files

    _files.write(git_dir / _NOTE, os.fsencode(f"{bank}\n{git_dir}\n"))
    # Without a home to write in, only a later repository at this path goes unnoticed.
    with suppress(OSError, InvalidValue, RuntimeError):
        _files.write(home_folder(_PROJECTS) / bank, os.fsencode(_git_files.main_folder(git_dir)))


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
