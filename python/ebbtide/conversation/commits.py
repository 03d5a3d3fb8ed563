"""Reads a git repository's history: subjects, bodies, dates and paths. No diffs or addresses."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import UnreadableFile

PATHS_LABEL, _MOST_PATHS = "Paths: ", 20
# Trailers name people, and say nothing of the change.
_TRAILER = re.compile(r"^(?:[\w-]+-by|cc|change-id):.*\n?", re.IGNORECASE | re.MULTILINE)
_ADDRESS = re.compile(r"<?(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}\b>?")
# These would make git read another repository than the one that was named.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Commit(NamedTuple):
    """`at` is its commit date in epoch seconds."""

    sha: str
    at: float
    message: str
    paths: list[str]

    @property
    def text(self) -> str:
        message = _ADDRESS.sub("[address]", _TRAILER.sub("", self.message)).strip()
        more = len(self.paths) - _MOST_PATHS
        paths = ", ".join(self.paths[:_MOST_PATHS]) + (f" and {more:,} more" if more > 0 else "")
        return f"{message}\n\n{PATHS_LABEL}{paths}".strip() if paths else message


def read_commits(directory: str | os.PathLike[str], limit: int) -> list[Commit]:
    """The newest commits of HEAD that are no merges, oldest first."""
    directory = _checks.path(directory, "directory")
    # A path is never empty, so an empty field starts each commit.
    options = ["--no-merges", "--no-renames", "--no-show-signature", "--no-relative", "--root"]
    options += ["--name-only", "-z", "--format=%x00%H %ct %B", "--encoding=UTF-8"]
    log = _git(directory, "log", *options, f"--max-count={limit}", "--ignore-missing", "HEAD", "--")
    commits = []
    for record in filter(None, log.strip("\0").split("\0\0")):
        head, *paths = record.rstrip("\0").split("\0")
        sha, at, message = head.split(" ", 2)
        commits.append(Commit(sha, float(at or 0), message, [path.strip() for path in paths]))
    return commits[::-1]


def configured(setting: str) -> str:
    """A value in git's global settings, such as "user.email", or "" if there is none, or no git."""
    try:
        return _git(os.sep, "config", "--global", "--includes", setting).strip()
    except UnreadableFile:
        return ""


def tracked_files(directory: str | os.PathLike[str], name: str) -> list[str]:
    """The repository's files whose paths end with that name. Outside git there are none."""
    try:
        listed = _git(os.fspath(directory), "ls-files", "-z").split("\0")
    except UnreadableFile:
        return []
    return [path for path in listed if f"/{path}".endswith(f"/{name}")]


def committed_at(path: Path) -> float | None:
    """When the file's present text was committed, if it was. A checkout dates every file today."""
    folder, name = str(path.parent), f":(literal){path.name}"
    try:
        if _git(folder, "--no-optional-locks", "status", "--porcelain", "--", name):
            return None
        at = _git(folder, "log", "-1", "--no-show-signature", "--format=%ct", "--", name)
    except UnreadableFile:
        return None
    return float(at) if at.strip() else None


def configured_email() -> str:
    return configured("user.email")


def _git(directory: str, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    command = ["git", "-C", directory, *arguments]
    try:
        done = subprocess.run(command, capture_output=True, env=environment, check=False)
    except OSError as error:
        raise UnreadableFile(f"git is needed to read the history: {error.strerror}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UnreadableFile(f"{directory}: {cause}")
    return done.stdout.decode(errors="replace")
