"""`ebbtide demo`: a short story in a scratch bank."""

import uuid
from datetime import UTC, datetime, timedelta

import click

from ebbtide.memory import Memory
from ebbtide.store.store import Store
from ebbtide.terminal import output
from ebbtide.terminal.options import interruptible, url_option

_DEPLOY_QUESTION = "when do we deploy?"


@click.command()
@url_option
@interruptible()
def demo(url: str | None) -> None:
    """Tell a short story in a scratch bank, which is erased afterwards."""
    with Store(url) as store:
        memory = Memory(f"demo-{uuid.uuid4().hex}", store=store)
        # An unreachable server should fail once, not again while cleaning up.
        memory.stats()
        try:
            _tell(memory, datetime.now(UTC))
        finally:
            memory.erase()
    click.echo('\nThe scratch bank is erased. Next, try: ebbtide remember "Tests run with pytest."')


def _scene(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _remember(memory: Memory, text: str, at: datetime, key: str | None = None) -> None:
    entry = memory.get(memory.remember(text, at=at, key=key).ids[0])
    output.print_entries([entry] if entry else [])


def _say(memory: Memory, text: str, at: datetime) -> None:
    message = {"role": "user", "content": text, "time": at}
    memory.ingest([message], thread=at.date().isoformat())
    click.echo(f"[{at.date().isoformat()}] user: {text}")


def _tell(memory: Memory, now: datetime) -> None:
    month_ago, week_ago = now - timedelta(days=30), now - timedelta(days=7)
    _scene("A month ago, the agent was told three things. It does not keep the password.")
    _remember(memory, "Deploys go out on Tuesday.", month_ago, key="deploy-day")
    _remember(memory, "The billing service uses Postgres.", month_ago)
    _remember(memory, f"The staging login has password={uuid.uuid4().hex[:12]} for now.", month_ago)

    _scene("Today the rule changes. The same key amends it.")
    _remember(memory, "Deploys go out on Thursday now.", now, key="deploy-day")

    _scene(f"Recall, with reasons: {_DEPLOY_QUESTION}")
    output.print_hits(memory.recall(_DEPLOY_QUESTION), explain=True)

    _scene("The same question, as of a week ago. Nothing was lost.")
    output.print_hits(memory.recall(_DEPLOY_QUESTION, as_of=week_ago), explain=False)

    _scene("A fact needs no key. People tell of a change in ordinary words.")
    _say(memory, "I live in Leeds", month_ago)
    _say(memory, "cant do prawns, shellfish puts me in hospital", month_ago)
    _say(memory, "just moved to Porto!! boxes everywhere", now)

    _scene("The new fact comes first, and the old one is marked: where do I live?")
    output.print_hits(memory.recall("where do I live?", 2), explain=False)

    _scene("Each amendment has a reason, and can be undone.")
    for amendment in memory.amendments():
        click.echo(f"    {amendment.kind}: {amendment.reason}")

    _scene("The profile has what is true of the user now.")
    click.echo(memory.profile(role="user").text)

    _scene("A request brings what must be borne in mind: book me a restaurant for friday")
    click.echo(memory.context("book me a restaurant for friday").text)

    _scene("The agent acts on the billing note, and that goes well. It trusts the note more.")
    before = memory.recall("billing database")[0]
    memory.report(before, "acted")
    after = memory.recall("billing database")[0]
    click.echo(f"    confidence {before.confidence:.2f} -> {after.confidence:.2f}")

    _scene("An unrelated question finds nothing: kubernetes ingress")
    click.echo(f"    {len(memory.recall('kubernetes ingress'))} hits")

    _scene("What goes into a prompt:")
    click.echo(memory.context("billing deploys", max_tokens=200).text)
