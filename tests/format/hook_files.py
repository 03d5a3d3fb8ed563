"""What the hook leaves on disk: notes that wait for the server, and its place in the settings."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NAMESPACE, BANK = "specimen", "hooked"
SAID = ["Always squash before merging.", "I will squash first."]


def run(folder, url, *words, **event):
    """Runs a command with `folder` as its home and its project."""
    own = {"HOME": "", "HOOK_LOG": "log"}
    env = {f"EBBTIDE_{name}": str(folder / path) for name, path in own.items()}
    env |= {"EBBTIDE_URL": url, "EBBTIDE_NAMESPACE": NAMESPACE, "EBBTIDE_BANK": BANK}
    env |= {"EBBTIDE_HOOK_TIMEOUT": "30" if "absent" not in url else "0.2"}
    subprocess.run(
        [sys.executable, "-m", "ebbtide", *words],
        input=json.dumps({"session_id": "s1", "cwd": str(folder), **event}).encode(),
        env=os.environ | env | {"CLAUDE_PROJECT_DIR": str(folder)},
        cwd=folder,
        check=True,
        capture_output=True,
    )


def write(target):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        url = f"unix://{folder}/absent.sock"
        run(folder, url, "hook", hook_event_name="UserPromptSubmit", prompt=SAID[0])
        run(folder, url, "hook", hook_event_name="Stop", last_assistant_message=SAID[1])
        run(folder, url, "install", "claude-code", "--scope", "project")
        shutil.copytree(folder / "hook", target / "hook")
        shutil.copy(folder / ".claude/settings.json", target / "claude-settings.json")
