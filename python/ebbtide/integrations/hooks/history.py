"""What a project had before ebbtide: its agents' transcripts, its instructions and its commits."""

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
from ebbtide.conversation.messages import text_of
from ebbtide.integrations.hooks.hosts import HOSTS, INSTRUCTIONS, Host
from ebbtide.memory import bookkeeping, files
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
                    found.append(Session(host, path, thread, prompts, path.stat().st_mtime))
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
        folder, remote = Path(os.path.realpath(directory)), remote_bank(root)
        return project_root(folder) == root or (
            remote is not None and remote_bank(folder) == remote
        )
    if opening and isinstance(first := opening[0], dict) and "projectHash" in first:
        return bool(first["projectHash"] == hashlib.sha256(os.fsencode(root)).hexdigest())
    return re.sub(r"[^A-Za-z0-9]+", "-", str(root)).strip("-") in path.parts


def store(project: Project, session: Session) -> Receipt:
    """As the hook would have. A message without a time gets that of its file."""
    transcript = transcripts.read_live(session.host.name, session.path)
    messages = dict(_threads(session.host, session.path, transcript)).get(session.thread, [])
    dated = [one | {"time": one["time"] or session.written_at} for one in messages]
    root = project_root(transcript.directory) if transcript.directory else project.root
    return project.retain(dated, session.thread, project.setting(root, transcript.branch))


def instructions(project: Project, *, are_stored: bool) -> list[Path]:
    """The project's files of rules for agents that the bank has, or that it lacks."""
    paths = dict.fromkeys((project.root / name).resolve() for name in INSTRUCTIONS)
    # A link in a cloned repository must not bring in a file from outside it.
    own = (
        path
        for path in paths
        if path.is_relative_to(project.root) and (are_stored or path.is_file())
    )
    return [
        path
        for path in own
        if bool(project.bank.entries(history=True, limit=1, thread=str(path))) == are_stored
    ]


def refresh_instructions(project: Project) -> None:
    """A rule that was taken out of such a file, or deleted with it, must leave the briefing too."""
    for path in instructions(project, are_stored=True):
        files.refresh(project.bank, path)
