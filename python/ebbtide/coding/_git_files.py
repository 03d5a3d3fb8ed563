"""Reads a repository's own files.

So a project is the same where git is not installed, or will not open a repository that another user
owns.
"""

import configparser
import os
import re
from pathlib import Path
from typing import NamedTuple

from ebbtide.exceptions import UnreadableFile

_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]*://")
_SSH_SHORTHAND = re.compile(r"[^/]+:")
# A password may hold any character, but "/@" starts a segment of the path.
_CREDENTIALS = re.compile(r"^.*[^/]@")
_HOST_AND_PATH = re.compile(r"(?:ssh\.|altssh\.|www\.)?(\[[^\]]*\]|[^:/]*)([^?#]*)")
# What Azure DevOps and Bitbucket Server put into one spelling of a remote and not the other.
_HOSTING_SEGMENTS = re.compile(r"^/(v3|scm)(?=/.+/)|/_git(?=/)")


class Worktree(NamedTuple):
    """`git_dir` is its own, and `shared_dir` is the git folder that all worktrees share."""

    top: Path
    git_dir: Path
    shared_dir: Path


def worktree_around(start: Path) -> Worktree | None:
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_file():
            own = folder / _read(marker).removeprefix("gitdir:").strip()
            shared = own / _read(own / "commondir") if (own / "commondir").is_file() else own
            return Worktree(folder, own, shared.resolve())
        if (marker / "HEAD").is_file():
            return Worktree(folder, marker, marker)
    return None


def branch(worktree: Worktree) -> str | None:
    head = worktree.git_dir / "HEAD"
    name = _read(head).partition("ref: refs/heads/")[2] if head.is_file() else ""
    # A repository in the reftable format has only this placeholder there.
    return None if name in ("", ".invalid") else name


def main_folder(shared_dir: Path) -> Path:
    return shared_dir.parent if shared_dir.name == ".git" else shared_dir


def remote(shared_dir: Path) -> str | None:
    """The project's remote, in one form for all of its spellings."""
    url = _remote_url(shared_dir / "config")
    if url is None:
        return None
    if url.startswith("file://") or not _SSH_SHORTHAND.match(url):
        source = (main_folder(shared_dir) / url.removeprefix("file://")).resolve().as_posix()
        return source.removesuffix(".git").removesuffix("/")
    return _normalized(url)


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()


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
