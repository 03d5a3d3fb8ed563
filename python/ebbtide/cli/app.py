"""Gathers the commands, and turns a user's mistake into one line and an exit code."""

import io
import sys

import click

from ebbtide import _core
from ebbtide.cli import amendments, entries, ingest, integrations, server, transfer
from ebbtide.cli.audit import audit
from ebbtide.cli.demo import demo
from ebbtide.cli.doctor import doctor
from ebbtide.cli.embed import embed
from ebbtide.cli.import_git import import_git
from ebbtide.cli.lab.calibrate import calibrate
from ebbtide.cli.lab.eval import evaluate
from ebbtide.cli.lab.simulate import simulate
from ebbtide.cli.lab.tune import tune
from ebbtide.cli.mental_models import mental_models
from ebbtide.cli.output import printable
from ebbtide.cli.reflect import refine, reflect
from ebbtide.cli.ui import ui
from ebbtide.exceptions import EbbtideError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(_core.__version__, prog_name="ebbtide")
def app() -> None:
    """Long-term memory for AI agents."""


for command in (
    audit,
    calibrate,
    demo,
    doctor,
    *entries.COMMANDS,
    ingest.ingest,
    embed,
    evaluate,
    refine,
    reflect,
    simulate,
    tune,
    ui,
    server.server,
):
    app.add_command(command)
for command in (
    *amendments.COMMANDS,
    import_git,
    mental_models,
    *integrations.COMMANDS,
    transfer.export,
    transfer.load,
):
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
        _fail(error.format_message(), error.exit_code)
    except (EbbtideError, OSError) as error:
        # A note says how far the call got, and what to do next.
        _fail(". ".join([str(error), *getattr(error, "__notes__", ())]), 1)
    except click.Abort:
        _fail("stopped", 1)


def _fail(message: str, code: int) -> None:
    click.echo(f"ebbtide: {printable(' '.join(message.split()))}", err=True)
    sys.exit(code)
