"""What `ebbtide serve` tells each of its workers."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Options:
    """`url` is None for the private server. `rate_limit` is a token's requests a minute."""

    url: str | None
    max_body_bytes: int = 16 << 20
    rate_limit: int = 600_000
    embedder: str | None = None
    timezone: str | None = None
    language: str | None = None
