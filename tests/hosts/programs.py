"""Runs the real coding agents headless, where they can reach nothing and find no login."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.hosts.api import Call
from tests.hosts.user import EBBTIDE

SECONDS = 90


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


@dataclass
class Run:
    """One run of a program: its session, what it printed, and what it sent to the model."""

    session: str
    events: list
    requests: list

    def seen(self, index=-1):
        """The conversation in one request, as text."""
        request = self.requests[index]
        return "\n".join(strings(request.get("messages") or request["input"]))


class Program:
    def __init__(self, user, model):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("these tests need a network namespace of their own: `make hosts`")
        self.home, self.project, self.env = user.home, user.project, dict(user.env)
        self.model = model
        self.path = Path(os.environ["EBBTIDE_TEST_HOSTS"], self.PATH).resolve()
        self.hooks_file = self.home / self.HOOKS
        self.hooks_file.parent.mkdir()

    def add_hook(self, event, command):
        """Adds a hook of someone else's."""
        settings = json.loads(self.hooks_file.read_text())
        settings["hooks"][event].append({"hooks": [{"type": "command", "command": command}]})
        self.hooks_file.write_text(json.dumps(settings))

    @contextmanager
    def _started(self, arguments, script, cwd=None):
        self.model.script, self.model.requests = list(script), []
        with (
            (self.home / "stderr").open("w") as errors,
            subprocess.Popen(
                [self.path, *arguments],
                cwd=cwd or self.project,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as self.process,
        ):
            timer = threading.Timer(SECONDS, self.process.kill)
            timer.start()
            try:
                yield (json.loads(line) for line in self.process.stdout)
                self.process.wait()
            finally:
                timer.cancel()
                self.process.kill()
        assert self.process.returncode == 0, (self.home / "stderr").read_text()

    def _send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)


class ClaudeCode(Program):
    NAME, PATH = "claude-code", "claude_agent_sdk/_bundled/claude"
    HOOKS, NO_TRANSCRIPT = ".claude/settings.json", "--no-session-persistence"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def run(self, prompt, *script, resume=None, fork=False, decide=None, options=(), cwd=None):
        """One turn. `decide` answers a request for permission, as the user would."""
        arguments = ["--print", "--verbose", "--permission-prompt-tool", "stdio", *options]
        arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
        arguments += ["--permission-mode", "default"]
        arguments += ["--resume", resume] if resume else []
        arguments += ["--fork-session"] if fork else []
        printed = []
        with self._started(arguments, script, cwd) as events:
            self.type(prompt)
            for event in events:
                printed.append(event)
                if event["type"] == "control_request":
                    self._permit(event, decide)
                elif event["type"] == "result":
                    session = event["session_id"]
                    self.process.stdin.close()
        return Run(session, printed, self.model.requests)

    def type(self, prompt):
        """Sends a message. From a step of the script, it arrives in the middle of the turn."""
        self._send({"type": "user", "message": {"role": "user", "content": prompt}})

    def edit(self, name):
        """The steps that change a file's rate from 1 to 2."""
        path = {"file_path": str(self.project / name)}
        return Call("Read", path), Call("Edit", path | {"old_string": "1", "new_string": "2"})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def run_memory_tool(self, prompt, name, arguments, cwd=None):
        # The installer leaves this to Claude Code's own command, as docs/mcp.md gives it.
        add = [self.path, "mcp", "add", "ebbtide", "--", EBBTIDE, "mcp"]
        subprocess.run(add, cwd=self.project, env=self.env, check=True, timeout=SECONDS)
        return self.run(prompt, Call(f"mcp__ebbtide__{name}", arguments), cwd=cwd)

    def after_compaction(self, session, summary, prompt):
        self.run("/compact", f"<summary>{summary}</summary>", resume=session)
        return self.run(prompt, resume=session)

    def transcript(self, session):
        (path,) = self.home.glob(f".claude/projects/*/{session}.jsonl")
        return path

    def _permit(self, event, decide):
        arguments = event["request"]["input"]
        answer = decide(arguments) if decide else {"behavior": "allow", "updatedInput": arguments}
        response = {"subtype": "success", "request_id": event["request_id"], "response": answer}
        self._send({"type": "control_response", "response": response})


class Codex(Program):
    """With its default model, which calls tools from scripts."""

    NAME, PATH = "codex", "codex_cli_bin/bin/codex"
    HOOKS, NO_TRANSCRIPT = ".codex/hooks.json", "--ephemeral"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env["SCRIPTED_KEY"] = "dummy"
        # Analytics and plugins would hold each exit up for 5 s, looking for the network.
        self.hooks_file.with_name("config.toml").write_text(
            'model_provider = "scripted"\nsandbox_mode = "workspace-write"\n\n'
            "[analytics]\nenabled = false\n\n[features]\nplugins = false\n\n"
            '[model_providers.scripted]\nname = "scripted"\nenv_key = "SCRIPTED_KEY"\n'
            f'base_url = "{model.url}/v1"\n'
        )

    def run(self, prompt, *script, resume=None, fork=False, trusted=True, options=(), cwd=None):
        """One turn. A user trusts hooks in `/hooks`; Codex gives automation a flag for that."""
        arguments = ["exec", "--json", *options]
        arguments += ["--dangerously-bypass-hook-trust"] if trusted else []
        arguments += ["fork" if fork else "resume", resume] if resume else []
        with self._started([*arguments, prompt], script, cwd) as events:
            self.process.stdin.close()
            printed = list(events)
        return Run(printed[0]["thread_id"], printed, self.model.requests)

    def call(self, name, arguments, namespace=None):
        name = f"{namespace}__{name}" if namespace else name
        return Call("exec", f"text(await tools.{name}({json.dumps(arguments)}))")

    def edit(self, name):
        """The steps that change a file's rate from 1 to 2."""
        patch = f"*** Begin Patch\n*** Update File: {name}\n@@\n-RATE = 1\n+RATE = 2\n*** End Patch"
        return (self.call("apply_patch", patch),)

    def shell(self, command):
        return self.call("exec_command", {"cmd": command})

    def run_memory_tool(self, prompt, name, arguments, cwd=None):
        # Codex does not otherwise wait for a server, and a scripted model answers at once.
        options = ["--config", "mcp_servers.ebbtide.required=true"]
        call = self.call(name, arguments, "mcp__ebbtide")
        return self.run(prompt, call, options=options, cwd=cwd)

    def after_compaction(self, session, summary, prompt):
        # There is no /compact here, so the limit is set below what the last reply counted.
        options = ["--config", "model_auto_compact_token_limit=50"]
        return self.run(prompt, summary, resume=session, options=options)

    def transcript(self, session):
        (path,) = self.home.glob(f".codex/sessions/**/*{session}.jsonl")
        return path


class OlderCodex(Codex):
    """With a model that calls each tool directly."""

    call = staticmethod(Call)

    def run(self, *script, options=(), **others):
        return super().run(*script, options=["--model", "gpt-5.5", *options], **others)
