"""Where the hook says what went wrong, since it must not disturb the agent."""

import os
import sys
import time
from pathlib import Path

from ebbtide.integrations import settings
from ebbtide.privacy.scanner import redact
from ebbtide.store.server.files import home_folder

_MOST_LOG_BYTES = 256 << 10


def report(cause: str) -> None:
    """Tells standard error, which the agent shows only when debugging, and the log."""
    line = f"ebbtide hook: {' '.join(redact(cause).text.split())[:1000]}"
    print(line, file=sys.stderr)
    path = _path()
    if os.path.isfile(path) and os.path.getsize(path) > _MOST_LOG_BYTES:
        os.replace(path, f"{path}.old")
    with open(path, "a", encoding="utf-8", errors="replace") as log:
        print(time.strftime("%Y-%m-%dT%H:%M:%S%z"), line, file=log)


def last_line() -> str:
    """The latest failure, with its time, or ""."""
    try:
        return "".join(Path(_path()).read_text("utf-8", "replace").splitlines()[-1:])
    except FileNotFoundError:
        return ""


def _path() -> str:
    return os.path.expanduser(settings.text("EBBTIDE_HOOK_LOG") or home_folder("hook") / "hook.log")
