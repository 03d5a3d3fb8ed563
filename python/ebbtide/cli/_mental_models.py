"""`ebbtide mental-models`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Memory, MentalModel


@click.group("mental-models")
def mental_models() -> None:
    """Set up and read mental models: standing digests of a bank.

    Their names are architecture, conventions, decisions and preferences.
    """


@mental_models.command()
@click.argument("names", nargs=-1)
@click.option("--max-tokens", type=int, help="Each one's cap. [default: 800; preferences 600]")
@on_bank
def setup(memory: Memory, as_json: bool, names: tuple[str, ...], max_tokens: int | None) -> None:
    """Create or resize the models NAMES, by default a project's three."""
    _show(memory, memory.set_up_mental_models(*names, max_tokens=max_tokens), as_json)


@mental_models.command()
@click.option("--rebuild", is_flag=True, help="Read every entry again, and not only the changes.")
@on_bank
def show(memory: Memory, as_json: bool, rebuild: bool) -> None:
    """Print the bank's models."""
    _show(memory, memory.mental_models(rebuild=rebuild), as_json)


@mental_models.command()
@click.argument("names", nargs=-1)
@on_bank
def drop(memory: Memory, as_json: bool, names: tuple[str, ...]) -> None:
    """Delete the models NAMES, by default all. Their entries stay."""
    memory.drop_mental_models(*names)
    _show(memory, memory.mental_models(), as_json)


def _show(memory: Memory, found: list[MentalModel], as_json: bool) -> None:
    if as_json:
        _output.print_json(found)
    elif not found:
        click.echo(f"The bank {memory.bank!r} has no mental models: `setup` makes them.", err=True)
    for model in [] if as_json else found:
        click.secho(f"{model.name} (version {model.version})", bold=True)
        click.echo(_output.printable(model.text) or "Nothing yet.")
