"""Gathers the commands, and turns a user's mistake into one line and an exit code."""

import io
import sys
from itertools import chain

import click

from ebbtide import _core
from ebbtide.cli import _coding, _entries, _explaining, _operating
from ebbtide.cli._coding import import_git, mental_models, refine, reflect
from ebbtide.cli._demo import demo
from ebbtide.cli._entries import embed
from ebbtide.cli._explaining import audit, ui
from ebbtide.cli._ingest import ingest
from ebbtide.cli._install import install
from ebbtide.cli._mcp import mcp
from ebbtide.cli._operating import doctor
from ebbtide.cli._serving import serve, token
from ebbtide.cli._standing import profile, rules
from ebbtide.cli._status import status
from ebbtide.exceptions import EbbtideError
from ebbtide.lab.commands import calibrate, evaluate, simulate, tune
from ebbtide.terminal.output import printable

_SECTIONS = {
    "Storing and reading": (
        demo,
        ingest,
        *_entries.COMMANDS,
        profile,
        *_explaining.COMMANDS,
        audit,
        embed,
        ui,
    ),
    "Coding agents": (
        install,
        status,
        _coding.hook,
        mcp,
        rules,
        mental_models,
        import_git,
        refine,
        reflect,
    ),
    "Running it": (serve, token, _operating.server, _operating.export, _operating.load, doctor),
    "Measuring": (evaluate, simulate, tune, calibrate),
}


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(str(c.name), c.get_short_help_str(100)) for c in commands])


@click.group(cls=_Sections, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(_core.__version__, prog_name="ebbtide")
def app() -> None:
    """Long-term memory for AI agents. To see it work, run `ebbtide demo`."""


for command in chain(*_SECTIONS.values()):
    app.add_command(command)


def main() -> None:
    """Exits with 0 on success, 1 on a failure and 2 on bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A memory may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="ebbtide", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as request:
        request.show()
        sys.exit(request.exit_code)
    except click.ClickException as error:
        message = error.format_message()
        hint = ". Put quotes around a text with spaces" * ("unexpected extra argument" in message)
        _fail(message + hint, error.exit_code)
    except (EbbtideError, OSError) as error:
        # A note says how far the call got, and what to do next.
        _fail(". ".join([str(error), *getattr(error, "__notes__", ())]), 1)
    except click.Abort:
        _fail("stopped", 1)


def _fail(message: str, code: int) -> None:
    click.echo(f"ebbtide: {printable(' '.join(message.split()))}", err=True)
    sys.exit(code)
