"""Plays weeks of coding sessions through the real hook process, and shows what it injects.

    python -m benches.played_sessions WEEKS.json [--out INJECTED.json]

It counts tokens. To judge which lines were of use, read the file that `--out` writes.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ebbtide.retrieval.budget import estimate_tokens
from tests import servers
from tests.integrations.claude_code import Session, environment

Event = dict[str, str]


def played(project: Path, env: dict[str, str], script: dict[str, Any]) -> Iterator[Event]:
    subprocess.run(["git", "-C", project, "checkout", "-qB", script["branch"]], check=True)
    session, clock = Session(project, env), datetime.fromisoformat(script["start"])

    def write(role: str, content: object) -> None:
        nonlocal clock
        clock += timedelta(seconds=20)
        session.write(role, content, timestamp=clock.isoformat())

    yield {"kind": "start", "injected": session.send("SessionStart", source="startup")}
    for turn in script["turns"]:
        injected = session.send("UserPromptSubmit", prompt=turn["prompt"])
        yield {"kind": "prompt", "prompt": turn["prompt"], "injected": injected}
        write("user", turn["prompt"])
        for name, target, *error in turn.get("tools", ()):
            field = {"Bash": "command", "Grep": "pattern"}.get(name, "file_path")
            given = {field: str(project / target) if field == "file_path" else target}
            if name in ("Edit", "Write"):
                injected = session.send("PreToolUse", tool_name=name, tool_input=given)
                yield {"kind": "edit", "file": target, "injected": injected}
                (project / target).parent.mkdir(parents=True, exist_ok=True)
                (project / target).touch()
            id = uuid.uuid4().hex
            write("assistant", [{"type": "tool_use", "id": id, "name": name, "input": given}])
            result = {"type": "tool_result", "tool_use_id": id, "is_error": bool(error)}
            write("user", [result | {"content": "".join(error) or "ok"}])
        write("assistant", [{"type": "text", "text": turn["reply"]}])
        session.send("Stop", last_assistant_message=turn["reply"])
        yield {"kind": "reply", "reply": turn["reply"]}
    subprocess.run(["git", "-C", project, "add", "-A"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weeks", type=Path)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, servers.start_server() as server:
        subprocess.run(["git", "init", "-q", project := Path(scratch, "project")], check=True)
        env = environment(Path(scratch), EBBTIDE_URL=server.url)
        scripts = json.loads(options.weeks.read_bytes())["sessions"]
        sessions = [list(played(project, env, script)) for script in scripts]
    if options.out:
        options.out.write_text(json.dumps(sessions, indent=1, ensure_ascii=False))
    tokens = defaultdict(list)
    for event in (event for session in sessions for event in session if "injected" in event):
        tokens[event["kind"]].append(
            (event["injected"] and estimate_tokens(event["injected"])) or 0
        )
    for kind, counts in tokens.items():
        print(
            f"{kind}: {len(counts)} events, {counts.count(0)} with nothing; tokens: "
            f"mean {statistics.mean(counts):.0f}, median {statistics.median(counts):.0f}, "
            f"most {max(counts)}"
        )


if __name__ == "__main__":
    main()
