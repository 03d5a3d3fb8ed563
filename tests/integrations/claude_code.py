"""Plays Claude Code: writes transcripts, and runs the real hook process, all in a scratch home."""

import json
import os
import subprocess
import sys
import uuid

import pytest


def environment(home, **variables):
    """Nothing in it leads to the settings or the data of whoever runs the tests."""
    foreign = ("CLAUDE", "CODEX", "CURSOR", "GEMINI", "POPOTO", "XDG_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    scratch = {"HOME": str(home), "USERPROFILE": str(home), "EBBTIDE_HOME": str(home / "data")}
    # Compiling the package anew would take longer than all else that a hook does.
    kept.pop("PYTHONDONTWRITEBYTECODE", None)
    # A loaded machine must not look like a hung server.
    return kept | scratch | {"EBBTIDE_HOOK_TIMEOUT": "60"} | variables


def command(*arguments, env, stdin="", cwd=None):
    words = [sys.executable, "-m", "ebbtide", *arguments]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, env=env, cwd=cwd)


def project(folder, remote):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git" / "config").write_text(f'[remote "origin"]\n\turl = {remote}\n')
    return folder


def files_holding(text, folder):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


class Session:
    def __init__(self, cwd, env, day="2025-03-03"):
        self.cwd, self.env, self.day, self.id = cwd, env, day, str(uuid.uuid4())
        self.transcript = cwd.parent / f"{self.id}.jsonl"
        self.errors, self.notices = "", []
        self._lines = 0

    def write(self, role, content, **fields):
        self._lines += 1
        line = {
            "type": role,
            "uuid": str(uuid.uuid4()),
            "parentUuid": None,
            "sessionId": self.id,
            "timestamp": f"{self.day}T10:00:{self._lines:02}.000Z",
            "message": {"role": role, "content": content},
        }
        with self.transcript.open("a") as file:
            print(json.dumps(line | fields), file=file)

    def send(self, event, *, may_fail=False, **fields):
        """The context that the hook adds."""
        known = {"session_id": self.id, "transcript_path": str(self.transcript)}
        payload = {"hook_event_name": event, "cwd": str(self.cwd), **known, **fields}
        done = command("hook", env=self.env, stdin=json.dumps(payload))
        self.errors = done.stderr
        assert done.returncode == 0
        if done.stderr and not may_fail:
            pytest.fail(done.stderr)
        printed = json.loads(done.stdout or "{}")
        self.notices += filter(None, [printed.get("systemMessage")])
        if not (output := printed.get("hookSpecificOutput")):
            return ""
        assert (
            output["hookEventName"] == event in ("SessionStart", "UserPromptSubmit", "PreToolUse")
        )
        assert 0 < len(output["additionalContext"].encode("utf-16-le")) <= 20_000
        return output["additionalContext"]

    def turn(self, prompt, reply, **options):
        context = self.send("UserPromptSubmit", prompt=prompt, **options)
        self.write("user", prompt)
        self.write("assistant", [{"type": "text", "text": reply}])
        self.send("Stop", last_assistant_message=reply, stop_hook_active=False, **options)
        return context
