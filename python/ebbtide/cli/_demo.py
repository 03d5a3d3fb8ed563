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

    _scene("A rule needs no key. Saying that it has changed is enough.")
    _remember(memory, "Indent with tabs.", month_ago)
    _remember(memory, "Actually, indent with spaces instead of tabs.", now)
    _remember(memory, "Retry webhooks 3 times, and then page whoever is on call.", month_ago)
    _remember(memory, "Correction: retry webhooks 5 times.", now)

    _scene("Each amendment has a reason, and can be undone.")
    for amendment in memory.amendments():
        click.echo(f"    {amendment.kind}: {amendment.reason}")

    _scene("The swap replaced its rule: how do we indent?")
    output.print_hits(memory.recall("how do we indent?"), explain=False)

    _scene("The correction changed one clause, so it comes first and both stay: who is paged?")
    output.print_hits(memory.recall("who is paged?"), explain=False)

    _scene("The agent acts on the billing note, and that goes well. It trusts the note more.")
    before = memory.recall("billing database")[0]
    memory.report(before, "acted")
    after = memory.recall("billing database")[0]
    click.echo(f"    confidence {before.confidence:.2f} -> {after.confidence:.2f}")

    _scene("An unrelated question finds nothing: kubernetes ingress")
    click.echo(f"    {len(memory.recall('kubernetes ingress'))} hits")

    _scene("What goes into a prompt:")
    click.echo(memory.context("billing deploys", max_tokens=200).text)
