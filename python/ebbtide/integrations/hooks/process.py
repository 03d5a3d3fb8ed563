"""The process of `ebbtide hook`. Whatever goes wrong, it exits with 0 and does not wait long.

It imports the rest late, so that an import which fails is caught too.
"""

import gc
import json
import os
import sys
import time
from typing import NoReturn

from ebbtide.integrations import settings

# It is printed however the process ends, so the user hears of a drop even if the server is away.
_output: dict[str, object] = {}


def main(arguments: list[str]) -> NoReturn:
    # The process is short, and collecting would cost a tenth of it.
    gc.disable()
    started = time.time()
    try:
        options = _options(arguments) if arguments else {}
        if settings.hook_is_enabled():
            from ebbtide.integrations.hooks import loop

            loop.respond(sys.stdin.buffer.read(), _output, give_up, started, **options)
    except SystemExit:
        pass  # argparse has printed the help, or what is wrong.
    except BaseException as error:  # noqa: BLE001 (any other exit code disturbs the agent)
        give_up(f"{type(error).__name__}: {error}")
    _exit()


def give_up(cause: str) -> NoReturn:
    try:
        from ebbtide.integrations.hooks import log

        log.report(cause)
    finally:
        _exit()


def _exit() -> NoReturn:
    """Skips the interpreter's clean-up, which takes longer than a recall."""
    try:
        sys.stdout.write(json.dumps(_output) if _output else "")
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _options(arguments: list[str]) -> dict[str, str | None]:
    import argparse

    about = "Answer one event of a coding agent, given as JSON on standard input."
    parser = argparse.ArgumentParser(prog="ebbtide hook", description=about)
    parser.add_argument("--host", help="claude-code, codex, gemini or cursor. [default: the first]")
    parser.add_argument("--bank", help="The bank. [default: EBBTIDE_BANK, or the project's]")
    parser.add_argument("--url", help="The server. [default: EBBTIDE_URL, or as installed]")
    parser.add_argument("--event", help="The event's name, if the input has none.")
    return vars(parser.parse_args(arguments))
