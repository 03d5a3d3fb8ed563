"""`ebbtide serve`, and its tokens."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import click

from ebbtide import _checks
from ebbtide._extras import require
from ebbtide.exceptions import StoreUnavailable
from ebbtide.memory import Memory
from ebbtide.service.options import Options
from ebbtide.store.tokens import Grant, Tokens
from ebbtide.terminal import output
from ebbtide.terminal.banks import Finder
from ebbtide.terminal.options import SETTINGS, json_option, settings_options, url_option

_HIGHEST_RATE = 60_000_000


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=8750,
    show_default=True,
    help="0 takes any free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--workers", type=click.IntRange(1), default=1, show_default=True, help="How many processes."
)
@click.option(
    "--max-body-bytes",
    type=click.IntRange(1),
    default=Options.max_body_bytes,
    show_default=True,
    help="The largest request.",
)
@click.option(
    "--rate-limit",
    type=click.IntRange(0, _HIGHEST_RATE),
    default=Options.rate_limit,
    show_default=True,
    help="A token's requests a minute, over all workers. 0 is no limit.",
)
@url_option
@settings_options
def serve(port: int, host: str, workers: int, url: str | None, **given: Any) -> None:
    """Serve banks over HTTP, as JSON and MCP, until Ctrl-C. It prints its address."""
    require("serve", "fastapi", "mcp", "prometheus_client", "uvicorn")
    from ebbtide.service import server

    with server.listen(_checks.name(host, "--host"), port) as listener:
        with Finder(url) as finder:
            options = Options(url=finder.general_url(), **given)
            store = finder.store(options.url)
            # So that a bad setting or password fails now, and not on each request.
            Memory("default", store=store, **{name: given[name] for name in SETTINGS})
            try:
                Tokens(store).reach()
            except StoreUnavailable as error:
                output.notify(f"Requests will fail until the server is up: {error}")
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            output.notify("Other machines can connect, without encryption: put TLS in front.")
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        server.serve(listener, workers, options, lambda: click.echo(address))


@click.group()
def token() -> None:
    """Create, list and revoke the bearer tokens of `ebbtide serve`."""


@contextmanager
def _tokens(url: str | None) -> Iterator[Tokens]:
    with Finder(url) as finder:
        yield Tokens(finder.store(finder.general_url()))


def _reach(grant: Grant) -> str:
    if grant.prefix is None:
        return f"the bank {grant.bank!r}"
    return f"banks that start with {grant.prefix!r}" if grant.prefix else "every bank"


def _described(grant: Grant) -> str:
    return f"{grant.id}, which {'reads' if grant.read_only else 'reads and writes'} {_reach(grant)}"


def _created(grant: Grant) -> datetime:
    return datetime.fromtimestamp(grant.created, UTC)


def _fields(grant: Grant) -> dict[str, Any]:
    return asdict(grant) | {"created": _created(grant)}


@token.command()
@click.option("--bank", help="For this bank, by its whole name.")
@click.option("--prefix", help="For every bank whose name starts so, such as shop/.")
@click.option("--all-banks", is_flag=True, help="For every bank of the namespace.")
@click.option("--read-only", is_flag=True, help="It can read and export, and change nothing.")
@url_option
@json_option
def create(
    bank: str | None,
    prefix: str | None,
    all_banks: bool,
    read_only: bool,
    url: str | None,
    as_json: bool,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    if (bank is not None) + (prefix is not None) + all_banks != 1:
        raise click.UsageError("give one of --bank, --prefix and --all-banks")
    if prefix == "":
        raise click.UsageError("an empty --prefix would cover every bank: for that, --all-banks")
    with _tokens(url) as tokens:
        made, grant = tokens.create(
            bank=bank, prefix="" if all_banks else prefix, read_only=read_only
        )
    if as_json:
        output.print_json({"token": made, **_fields(grant)})
    else:
        click.echo(made)
        output.notify(f"Created the token {_described(grant)}.")
    if prefix and prefix[-1].isalnum():
        output.notify(
            f"It also covers names such as {prefix + '0'!r}. To rule that out, end the prefix "
            "with a separator, such as /."
        )


@token.command("list")
@click.option("--bank", help="Only the tokens that cover this bank.")
@url_option
@json_option
def list_tokens(bank: str | None, url: str | None, as_json: bool) -> None:
    """List the tokens by their ids, oldest first."""
    with _tokens(url) as tokens:
        grants = [one for one in tokens.listed() if bank is None or one.covers(bank)]
    if as_json:
        return output.print_json(list(map(_fields, grants)))
    if not grants:
        return output.notify("There are no tokens." if bank is None else "No token covers it.")
    rows = [
        (one.id, f"{_created(one):%Y-%m-%d}", "read" if one.read_only else "write", _reach(one))
        for one in grants
    ]
    output.table([("id", "created", "may", "covers"), *rows], indent="", of_text=True)


@token.command()
@click.argument("id")
@url_option
@json_option
def revoke(id: str, url: str | None, as_json: bool) -> None:
    """Revoke a token at once. ID is from `ebbtide token list`, or is the token itself."""
    with _tokens(url) as tokens:
        grant = tokens.revoke(id)
    if as_json:
        output.print_json(_fields(grant))
    else:
        output.echo(f"Revoked the token {_described(grant)}.")
