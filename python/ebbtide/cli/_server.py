"""`ebbtide server`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import json_option
from ebbtide.store._server import process as private_server
from ebbtide.store._stopping import stop_private_server


@click.group()
def server() -> None:
    """Manage the private server, which starts by itself when no URL is set."""


@server.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether it is running, and where its data is."""
    state = private_server.status()
    if as_json:
        _output.print_json(state)
        return
    click.echo(f"running ({state.version}, pid {state.pid})" if state.running else "stopped")
    click.echo(f"home: {state.home}")
    if state.running:
        click.echo(f"socket: {state.socket}\nprogram: {state.binary}")


@server.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop it. The data stays, and the next use starts it again."""
    stopped = stop_private_server()
    if as_json:
        _output.print_json({"stopped": stopped})
    else:
        click.echo(
            "Stopped the private server." if stopped else "The private server is not running."
        )
