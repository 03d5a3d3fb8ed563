"""`ebbtide reflect` and `ebbtide refine`, which ask a language model about a bank."""

from typing import TYPE_CHECKING

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.exceptions import ProviderError
from ebbtide.memory import Memory

if TYPE_CHECKING:
    from ebbtide.memory.reflection import Reflector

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
@on_bank
def reflect(memory: Memory, as_json: bool, question: str, llm: str) -> None:
    """Answer a question from the bank, with the ids that the answer rests on."""
    answer = _reflector(memory, llm).reflect(question)
    if as_json:
        return _output.print_json(answer)
    if answer.error:
        click.echo(f"These are the entries themselves, because {answer.error}.", err=True)
    click.echo(_output.printable(answer.text) or "Nothing in the bank bears on that.")


@click.command()
@click.option("-n", "--limit", default=50, show_default=True, help="The most entries to read.")
@llm_option
@on_bank
def refine(memory: Memory, as_json: bool, limit: int, llm: str) -> None:
    """Find amendments that have no cue, and put the mental models into prose."""
    done = _reflector(memory, llm).refine(limit)
    if as_json:
        _output.print_json(done)
    else:
        click.echo(
            f"Amendments: {len(done.amendments)}. In prose: {', '.join(done.models) or 'none'}."
        )
    if done.errors:
        raise ProviderError(f"{done.errors[0]} (failures: {len(done.errors)})")
