"""The service's bearer tokens: what each may reach, and how much of its rate it has used.

They are fields of one hash. So a look-up is one request, and a reshard cannot part a token from
its count.
"""

import hashlib
import hmac
import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.store import keys
from ebbtide.store._transport.delivery import KeySet, Script
from ebbtide.store.store import Store, transport_of

_START = "ebt_"
_ID_CHARS, _PAGE = 16, 1000
_RATE = ":rate"
_MINUTE_MICROSECONDS = 60_000_000

# As scripts, these wait for replicas where other writes do. Repeating them does no harm.
_ADD = Script("add", b'#!lua\nreturn redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])', writes=False)
_REVOKE = Script(
    "revoke",
    b'#!lua flags=allow-oom\nreturn redis.call("HDEL", KEYS[1], ARGV[1], ARGV[2])',
    writes=False,
)
# Each request books its share of a minute, and at most a minute may be booked ahead. Bookings skip
# the append-only file and the replicas, or every read would wait for a disk. A server that takes no
# writes, being full or short of replicas, books nothing, so that reads and deletes go on.
_ADMIT = b"""
local found = redis.call("HMGET", KEYS[1], ARGV[1], ARGV[2])
if not found[1] then return false end
local now, share, minute = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local booked = math.min(math.max(tonumber(found[2]) or 0, now), now + minute)
local wait = math.max(booked + share - now - minute, 0)
redis.set_repl(redis.REPL_NONE)
redis.pcall("HSET", KEYS[1], ARGV[2], wait > 0 and booked or booked + share)
return { found[1], wait }
"""


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token may do. It has a `bank`, or else the `prefix` of its banks' names."""

    id: str
    bank: str | None
    prefix: str | None
    read_only: bool
    created: float

    def covers(self, bank: str) -> bool:
        return bank == self.bank if self.prefix is None else bank.startswith(self.prefix)


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a fast hash hides it as well as a slow one would."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    """The tokens of a store's namespace."""

    def __init__(self, store: Store) -> None:
        self._transport, self._key = transport_of(store), keys.tokens_key(store.namespace)

    def create(
        self, *, bank: str | None = None, prefix: str | None = None, read_only: bool = False
    ) -> tuple[str, Grant]:
        """The token, which cannot be had again. An empty prefix covers every bank."""
        if (bank is None) == (prefix is None):
            raise InvalidValue("a token needs either a bank or a prefix")
        if prefix != "":
            _checks.name(prefix or bank, "a prefix" if prefix else "a bank name")
        token = _START + secrets.token_urlsafe(32)
        digest = digest_of(token)
        grant = Grant(digest[:_ID_CHARS], bank, prefix, read_only, time.time())
        stored = json.dumps({"sha256": digest, **asdict(grant)})
        self._transport.run(_ADD, KeySet(self._key), grant.id.encode(), stored.encode())
        return token, grant

    def revoke(self, token_or_id: str) -> Grant:
        is_token = token_or_id.startswith(_START)
        id = digest_of(token_or_id)[:_ID_CHARS] if is_token else token_or_id
        if not (id.isascii() and id.isalnum() and (stored := self._stored(id))):
            # What was given may be a mistyped token, so it is not shown.
            raise NotFound("there is no such token: `ebbtide token list` shows their ids")
        self._transport.run(_REVOKE, KeySet(self._key), id.encode(), (id + _RATE).encode())
        return _read(stored)[1]

    def listed(self) -> list[Grant]:
        """Oldest first."""
        return sorted(set(self._scan()), key=lambda grant: grant.created)

    def admit(self, digest: str, per_minute: int) -> tuple[Grant | None, float]:
        """Looks a token up and counts a request, in one round trip. A rate of 0 is no limit.

        Returns its grant if it has one, and the seconds to wait if it is over the rate.
        """
        id, wait = digest[:_ID_CHARS], 0
        if per_minute:
            times = time.time_ns() // 1000, _MINUTE_MICROSECONDS // per_minute, _MINUTE_MICROSECONDS
            # As a plain command, it waits for no replica.
            words = (b"EVAL", _ADMIT, 1, self._key, id.encode(), (id + _RATE).encode(), *times)
            stored, wait = self._transport.command(self._key, *words, writes=False) or (None, 0)
        else:
            stored = self._stored(id)
        if not stored:
            return None, 0
        whole, grant = _read(stored)
        return (grant, wait / 1e6) if hmac.compare_digest(whole, digest) else (None, 0)

    def reach(self) -> None:
        """Raises unless the server that holds the tokens answers."""
        self._transport.command(self._key, b"EXISTS", self._key, writes=False)

    def _stored(self, id: str) -> bytes | None:
        words = (b"HGET", self._key, id.encode())
        stored: bytes | None = self._transport.command(self._key, *words, writes=False)
        return stored

    def _scan(self) -> Iterator[Grant]:
        cursor = None
        while cursor != b"0":
            words = (b"HSCAN", self._key, cursor or b"0", b"COUNT", _PAGE)
            cursor, page = self._transport.command(self._key, *words, writes=False)
            for field, stored in zip(page[::2], page[1::2], strict=True):
                if not field.endswith(_RATE.encode()):
                    yield _read(stored)[1]


def _read(stored: bytes) -> tuple[str, Grant]:
    fields = json.loads(stored)
    return fields.pop("sha256"), Grant(**fields)
