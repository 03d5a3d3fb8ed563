"""The commands for coding agents. Each loads its integration late."""

from typing import TYPE_CHECKING

import click

from ebbtide.exceptions import ProviderError
from ebbtide.memory import Memory, MentalModel
from ebbtide.terminal import output
from ebbtide.terminal.options import on_bank, on_known_bank

if TYPE_CHECKING:
    from ebbtide.memory.reflection import Reflector


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1)
def hook(arguments: tuple[str, ...]) -> None:
    """Answer one event of a coding agent."""
    from ebbtide.integrations.hooks import process

    process.main(list(arguments))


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
@on_known_bank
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
        output.print_json(found)
    elif not found:
        click.echo(f"The bank {memory.bank!r} has no mental models: `setup` makes them.", err=True)
    for model in [] if as_json else found:
        click.secho(f"{model.name} (version {model.version})", bold=True)
        click.echo(output.printable(model.text) or "Nothing yet.")


@click.command("import-git")
@click.argument("directory", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("-n", "--limit", type=int, default=300, show_default=True, help="The most commits.")
@click.option("--apply", is_flag=True, help="Store them. Without it, nothing is written.")
@on_bank
def import_git(memory: Memory, as_json: bool, directory: str, limit: int, apply: bool) -> None:
    """Show or store the newest commits of the repository at DIRECTORY.

    The bank defaults to that repository's.
    """
    done = memory.import_git(directory, limit=limit, apply=apply)
    if as_json:
        output.print_json(done)
        return
    click.echo(
        f"Bank {memory.bank!r}: of {done.commits:,} commits, {done.new:,} "
        f"{'stored' if apply else 'new'}, {done.known:,} already known, {done.dropped:,} dropped; "
        f"secrets redacted: {done.redacted:,}."
    )
    for subject in done.sample:
        click.echo(f"  {output.printable(subject)}")
    if not apply:
        click.echo("This was a dry run. Add --apply to store them.")


llm_option = click.option(
    "--llm",
    envvar="EBBTIDE_LLM",
    required=True,
    help="anthropic, anthropic:MODEL or openai:MODEL. [default: EBBTIDE_LLM]",
)


def _reflector(memory: Memory, llm: str) -> "Reflector":
    # Slow to import, and most commands do not need them.
    from ebbtide.llm import AnthropicClient, OpenAIClient
    from ebbtide.memory.reflection import Reflector

    vendor, _, model = llm.partition(":")
    if vendor == "anthropic":
        return Reflector(memory, AnthropicClient(model or None))
    if vendor == "openai" and model:
        return Reflector(memory, OpenAIClient(model))
    raise click.UsageError("--llm is anthropic, anthropic:MODEL or openai:MODEL")


@click.command()
@click.argument("question")
@llm_option
@on_known_bank
def reflect(memory: Memory, as_json: bool, question: str, llm: str) -> None:
    """Answer a question from the bank, with the ids that the answer rests on."""
    answer = _reflector(memory, llm).reflect(question)
    if as_json:
        return output.print_json(answer)
    if answer.error:
        click.echo(f"These are the entries themselves, because {answer.error}.", err=True)
    click.echo(output.printable(answer.text) or "Nothing in the bank bears on that.")


@click.command()
@click.option("-n", "--limit", default=50, show_default=True, help="The most entries to read.")
@llm_option
@on_bank
def refine(memory: Memory, as_json: bool, limit: int, llm: str) -> None:
    """Find amendments that have no cue, and put the mental models into prose."""
    done = _reflector(memory, llm).refine(limit)
    if as_json:
        output.print_json(done)
    else:
        click.echo(
            f"Amendments: {len(done.amendments)}. In prose: {', '.join(done.models) or 'none'}."
        )
    if done.errors:
        raise ProviderError(f"{done.errors[0]} (failures: {len(done.errors)})")
