"""What a project had before ebbtide: its agents' transcripts."""

import hashlib
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ebbtide.coding.bank_names import project_root, remote_bank
from ebbtide.coding.project import Project
from ebbtide.conversation import transcripts
from ebbtide.conversation.messages import read_message, text_of
from ebbtide.exceptions import UnreadableFile
from ebbtide.integrations.hooks import storing
from ebbtide.integrations.hooks.hosts import HOSTS, Host
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory import bookkeeping
from ebbtide.memory.results import Receipt

# A transcript names its folder within this many lines.
_OPENING_LINES = 60


class Session(NamedTuple):
    """An earlier session that the bank lacks. `prompts` counts what the user said in it."""

    host: Host
    path: Path
    thread: str
    prompts: int
    written_at: float
    began_at: float


def sessions(project: Project) -> list[Session]:
    """Of every host on this machine, oldest first, so that a parent comes before its forks."""
    found = []
    for host in HOSTS.values():
        for path in host.home.glob(host.transcripts):
            if "subagents" in path.parts[-3:] or not _is_of(project.root, host, path):
                continue
            for thread, messages in _threads(host, path, transcripts.read_live(host.name, path)):
                prompts = sum(one["role"] == "user" and bool(text_of(one)) for one in messages)
                if prompts and not bookkeeping.is_session(project.bank.table, thread):
                    written, said = path.stat().st_mtime, read_message(messages[0]).time
                    found.append(Session(host, path, thread, prompts, written, said or written))
    return sorted(found, key=lambda session: session.written_at)


def _threads(
    host: Host, path: Path, transcript: transcripts.Transcript
) -> Iterator[tuple[str, transcripts.Messages]]:
    for thread, messages in transcript.sessions.items():
        if name := thread or transcripts.thread_of_file(host.name, path):
            yield name, messages


def _is_of(root: Path, host: Host, path: Path) -> bool:
    """A host names the folder, or a hash of it, or files the transcript under its letters."""
    opening = list(islice(transcripts.live_lines(path), _OPENING_LINES))
    if directory := transcripts.read(host.name, (("", line) for line in opening)).directory:
        return _is_within(root, Path(os.path.realpath(directory)))
    if opening and isinstance(first := opening[0], dict) and "projectHash" in first:
        return bool(first["projectHash"] == hashlib.sha256(os.fsencode(root)).hexdigest())
    letters = _letters(str(root))
    return letters in path.parts and {*_folders(Path(root.anchor), letters)} <= {root}


def _is_within(root: Path, folder: Path) -> bool:
    # A folder that is gone may have been a repository of its own.
    if not (folder.is_dir() or "worktrees" in folder.parts):
        return False
    remote = remote_bank(root)
    try:
        return project_root(folder) == root or (
            remote is not None and remote_bank(folder) == remote
        )
    except UnreadableFile:
        # This project's own repository has just been read.
        return False


def _letters(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")


def _folders(parent: Path, letters: str) -> Iterator[Path]:
    """Those whose path below `parent` has these letters, as shop-api and shop/api both do."""
    for folder in (one for one in parent.glob("*/") if not one.is_symlink()):
        if (own := _letters(folder.name)) == letters:
            yield folder
        elif letters.startswith(f"{own}-"):
            yield from _folders(folder, letters.removeprefix(f"{own}-"))


def store(project: Project, session: Session, url: str | None) -> Receipt:
    """As the hook would have. A message without a time gets that of its file."""
    transcript = transcripts.read_live(session.host.name, session.path)
    messages = dict(_threads(session.host, session.path, transcript)).get(session.thread, [])
    dated = [one | {"time": one["time"] or session.written_at} for one in messages]
    root = project_root(transcript.directory) if transcript.directory else project.root
    notes = Notes(project.memory.store, project.memory.bank, url)
    setting = project.setting(root, transcript.branch)
    return storing.retain(project, notes, dated, session.thread, setting, len(transcript.messages))
