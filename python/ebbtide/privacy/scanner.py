"""Finds secrets and off-the-record markers in text. The detectors are in the Rust core."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ebbtide import _core
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType


@dataclass(frozen=True, slots=True)
class NeverRecordVerdict:
    """The result of a scan: true when blocked. It holds none of the text.

    `spans` are the `(start, end)` character offsets of what `detector` matched.
    """

    blocked: bool
    reason: str | None = None
    detector: str | None = None
    spans: tuple[tuple[int, int], ...] = ()

    def __bool__(self) -> bool:
        return self.blocked


@dataclass(frozen=True, slots=True)
class Redaction:
    """Text with a marker in place of each secret, and the number of markers for each reason.

    If `off_the_record` is true, the writer asked that none of the text be kept.
    """

    text: str
    counts: dict[str, int] = field(default_factory=dict)
    off_the_record: bool = False


@dataclass(frozen=True, slots=True)
class Scrubbed:
    """A text without its secrets. `reason` and `detector` are those of the first verdict.

    `values` holds the reason and the text of each thing taken out, so it must not be stored.
    """

    text: str
    counts: dict[str, int]
    reason: str
    detector: str
    values: list[tuple[str, str]] = field(repr=False)


_CLEAN = NeverRecordVerdict(blocked=False)


def scan_never_record(text: object) -> NeverRecordVerdict:
    """The verdict of the first detector that matches. Anything but a string is clean."""
    if not isinstance(text, str) or not (found := _core.scan_secrets(text, _thresholds(), False)):
        return _CLEAN
    reason, detector, spans = found
    return NeverRecordVerdict(True, reason, detector, tuple(spans))


def redact(text: str) -> Redaction:
    """Replaces each secret with `[redacted:<reason>]`, and cuts each `<private>` span.

    The result scans clean.
    """
    if not isinstance(text, str):
        raise InvalidType(f"the text to redact must be a string, not {type(text).__name__}")
    if (found := scrub(text)) is None:
        return Redaction(text)
    return Redaction(found.text, found.counts, "off_the_record" in found.counts)


def scrub(
    text: str, *, is_key: bool = False, requests: bool = True, keep: Sequence[tuple[int, int]] = ()
) -> Scrubbed | None:
    """Redacts `text`, or returns `None` if it is clean.

    Only a person's own message can ask not to be recorded: pass `requests=False` for any other.
    A secret that lies within one of the character spans in `keep` is left alone.
    """
    found = _core.redact_secrets(text, _thresholds(), is_key, requests, keep)
    return None if found is None else Scrubbed(*found)


def asks_for_secret(text: str) -> bool:
    """Whether a message ends by asking for a password, a PIN, a token or the like."""
    return _core.asks_for_secret(text)


def as_answer(text: str) -> Scrubbed | None:
    """Redacts the bare value in a reply to such a message. It does not replace `scrub`."""
    found = _core.redact_answer(text)
    return None if found is None else Scrubbed(*found)


def fingerprint(value: str, seed: int) -> tuple[int, int]:
    """The length of `value` and a 24-bit hash, which are the same in every process and release."""
    return _core.fingerprint(value, seed % 2**64)


def find_echoes(
    text: str, fingerprints: Sequence[tuple[int, int]], seed: int
) -> list[tuple[int, int, int]]:
    """The start and end of each fingerprinted value in `text`, with its fingerprint's index.

    Case is ignored, and a match is never part of a longer word. Matches are in order and apart.
    """
    return _core.find_echoes(text, [(length, hash) for length, hash in fingerprints], seed % 2**64)


def _thresholds() -> tuple[int, float, int]:
    return (
        Defaults.NR_ENTROPY_MIN_TOKEN_LEN,
        Defaults.NR_ENTROPY_MIN_BITS,
        Defaults.NR_ASSIGNMENT_MIN_VALUE_LEN,
    )
