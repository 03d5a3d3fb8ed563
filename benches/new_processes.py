"""What a new process pays: a first recall, and a hook's events."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import uuid
from itertools import count
from pathlib import Path

from benches import corpus
from ebbtide import Memory

FIRST_RECALL = """
import sys
from ebbtide import Memory
assert Memory(sys.argv[1]).recall(sys.argv[2])
"""
_FOREIGN = ("EBBTIDE_", "POPOTO_", "CLAUDE", "PYTHONDONTWRITEBYTECODE")


def fill(memory: Memory, entries: int) -> None:
    for thread, messages in corpus.threads(entries).items():
        memory.ingest(messages, thread=thread)


def environment(url: str, home: Path, **variables: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
    ours = {"EBBTIDE_HOME": str(home / "data"), "EBBTIDE_HOOK_TIMEOUT": "30", "EBBTIDE_URL": url}
    return kept | ours | {"HOME": str(home), "REDIS_URL": url} | variables


def run(words: list[str], env: dict[str, str], given: str = "") -> tuple[float, str]:
    """The seconds of a whole process, and what it printed."""
    started = time.perf_counter()
    done = subprocess.run(words, input=given, env=env, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode or done.stderr:
        raise RuntimeError(f"{words} failed: {done.stderr}")
    return seconds, done.stdout


def python(code: str, env: dict[str, str], *arguments: str) -> float:
    return run([sys.executable, "-c", code, *arguments], env)[0]


class Hook:
    """A session of Claude Code, as a program's hook sees it."""

    def __init__(self, env: dict[str, str], program: str = "ebbtide") -> None:
        self._words = [shutil.which(program, path=sysconfig.get_path("scripts")), "hook"]
        self._env, self._turns = env, count()
        self._session = {"session_id": uuid.uuid4().hex, "cwd": env["HOME"], "transcript_path": ""}
        self.answers = 0

    def send(self, event: str, **fields: str) -> float:
        given = json.dumps(self._session | {"hook_event_name": event} | fields)
        seconds, printed = run(self._words, self._env, given)
        self.answers += "additionalContext" in printed
        return seconds

    def turn(self, prompt: str) -> tuple[float, float]:
        """The seconds of its two events. It is stored, so the next finds the bank changed."""
        asked, reply = self.send("UserPromptSubmit", prompt=prompt), f"Done {next(self._turns)}."
        return asked, self.send("Stop", last_assistant_message=reply)
