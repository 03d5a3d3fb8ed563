"""Lets a request in: its token, its bank, its rate and the size of its body."""

import asyncio
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from starlette.requests import ClientDisconnect, Request

from ebbtide import _checks
from ebbtide.service._banks import LONGEST_WAIT_SECONDS
from ebbtide.service._problems import Problem
from ebbtide.service.options import Options
from ebbtide.store.tokens import Grant, Tokens, digest_of

T = TypeVar("T")

_THREADS = 16
_KNOWN_TOKENS = 4096
# The web server buffers this much of a body in any case.
_SMALL_BODY_BYTES = 64 << 10
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Visit(NamedTuple):
    """A request that was let in. `confirm` must be called, in a thread, before any answer."""

    bank: str
    body: bytes
    read_only: bool
    confirm: Callable[[], object]


class Gate:
    """Every request asks Redis about its token, so that a revocation holds at once.

    A small request that its token was last known to allow leaves the asking to the thread that
    runs its call, which saves a change of threads. Any other is asked about before its body is
    read, and before it may wait among a bank's calls.
    """

    def __init__(self, tokens: Tokens, options: Options) -> None:
        self._tokens, self._options = tokens, options
        self._known: dict[str, Grant] = {}
        self._small = min(_SMALL_BODY_BYTES, options.max_body_bytes)
        self._pool = ThreadPoolExecutor(_THREADS, "ebbtide-gate")

    async def enter(self, request: Request, *, writes: bool, defers: bool = True) -> Visit:
        digest, bank, size = digest_of(_token(request)), _bank(request), _declared_size(request)
        admit = partial(self._admit, digest, bank, writes)
        grant = self._known.get(digest)
        is_small = size is not None and size <= self._small
        if defers and is_small and grant and not _objection(grant, bank, writes):
            return Visit(bank, await self._body(request, size), grant.read_only, admit)
        grant = await self._in_thread(admit)
        if len(self._known) >= _KNOWN_TOKENS:
            self._known.clear()
        self._known[digest] = grant
        return Visit(bank, await self._body(request, size), grant.read_only, lambda: None)

    async def reach_store(self) -> None:
        await self._in_thread(self._tokens.reach)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """While Redis is silent, the time-outs of those in the queue must not add up."""
        try:
            async with asyncio.timeout(LONGEST_WAIT_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        except TimeoutError:
            raise Problem("store_unavailable") from None

    def _admit(self, digest: str, bank: str, writes: bool) -> Grant:
        rate = self._options.rate_limit
        grant, wait = self._tokens.admit(digest, rate)
        if grant is None:
            self._known.pop(digest, None)
            raise Problem("unauthorized", "the token is unknown, or was revoked", _CHALLENGE)
        if wait:
            message = f"the token is over its limit of {rate:,} requests a minute"
            raise Problem("rate_limited", message, {"Retry-After": str(math.ceil(wait))})
        if objection := _objection(grant, bank, writes):
            raise Problem("forbidden", objection)
        return grant

    async def _body(self, request: Request, size: int | None) -> bytes:
        self._require_within_limit(size or 0)
        body = bytearray()
        try:
            async for chunk in request.stream():
                self._require_within_limit(len(body) + len(chunk))
                body += chunk
        except ClientDisconnect:
            raise Problem("bad_request", "the body was cut short") from None
        return bytes(body)

    def _require_within_limit(self, size: int) -> None:
        if size > (limit := self._options.max_body_bytes):
            raise Problem("too_large", f"the body is over the limit of {limit:,} bytes")


def _objection(grant: Grant, bank: str, writes: bool) -> str | None:
    if not grant.covers(bank):
        return "the token does not cover this bank"
    return "the token is read-only" if writes and grant.read_only else None


def _token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        message = "send `Authorization: Bearer TOKEN`, with a token from `ebbtide token create`"
        raise Problem("unauthorized", message, _CHALLENGE)
    return token.strip()


def _bank(request: Request) -> str:
    """Routes match the path as it was sent, so this is the only time that it is decoded."""
    written = request.path_params["bank"]
    if _STRAY_PERCENT.search(written):
        raise Problem("bad_request", "a % in a bank's name must be written as %25")
    # A doubled slash is more likely a slip than a part of the name.
    if "" in written.split("/"):
        raise Problem("bad_request", "the path has an empty part: write a / in a name as %2F")
    try:
        return _checks.name(unquote(written, errors="strict"), "a bank name")
    except UnicodeDecodeError:
        raise Problem("bad_request", "a bank's name must be percent-encoded UTF-8") from None


def _declared_size(request: Request) -> int | None:
    """None for a chunked body."""
    if "transfer-encoding" in request.headers:
        return None
    return int(request.headers.get("content-length", 0))
