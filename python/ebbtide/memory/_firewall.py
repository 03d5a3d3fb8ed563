"""Takes secrets, and our own recalled blocks, out of what a bank is given."""

import re
from collections.abc import Mapping

from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue
from ebbtide.privacy._scanner import (
    NeverRecordVerdict,
    redact,
    scan_key,
    scan_never_record,
    scan_value,
)
from ebbtide.retrieval import _fence

# Metadata under such a name is random by design, so the entropy and card checks skip it.
_IDENTIFIER = re.compile(r"(^|[\W_])(id|ids|uuid|sha|sha\d+|hash|digest|commit)$|[a-z]Ids?$")


class Refusal(Exception):
    """Ends the work on one text. It never leaves this package."""

    def __init__(self, reason: str, detector: str | None = None) -> None:
        self.reason, self.detector = reason, detector


class Firewall:
    """Screens the parts of one entry. `redacted` counts the secrets that it has replaced."""

    def __init__(self, mode: str) -> None:
        self._drops = mode == "drop"
        self._is_on = Defaults.NEVER_RECORD_ENABLED
        self.redacted = 0

    def text(self, text: str) -> str:
        if not (text := _fence.without_blocks(text)):
            raise Refusal("recalled_context")
        return self._cleaned(text) if self._is_on else text

    def label(self, label: str) -> str:
        """A speaker, thread, tag or id. It may be random without being a secret."""
        return self._cleaned(label) if self._is_on and scan_key(label) else label

    def key(self, key: str) -> str:
        """Redacting keys would make different facts supersede each other."""
        if self._is_on and (verdict := scan_key(key)):
            raise InvalidValue(f"a key must not hold a secret, and this one does: {verdict.reason}")
        return key

    def metadata(self, value: object, name: str = "") -> object:
        """A value that stands under `name`, with the secrets in it replaced."""
        if not self._is_on:
            return value
        if isinstance(value, Mapping):
            return {
                self.label(k) if isinstance(k, str) else k: self.metadata(item, str(k))
                for k, item in value.items()
            }
        for kind in (list, tuple, set, frozenset):
            if isinstance(value, kind):
                return kind(self.metadata(item, name) for item in value)
        if isinstance(value, str):
            value = self.label(value) if _IDENTIFIER.search(name) else self._cleaned(value)
        # The name alone can make a plain value a secret, as in {"password": "hunter22"}.
        scanned = value.decode(errors="replace") if isinstance(value, bytes) else value
        if verdict := scan_value({name: scanned}, is_key=True):
            self._note(verdict, 1)
            return f"[redacted:{verdict.reason}]"
        return value

    def _cleaned(self, text: str) -> str:
        if not (verdict := scan_never_record(text)).blocked:
            return text
        redaction = redact(text)
        self._note(verdict, sum(redaction.counts.values()))
        return redaction.text

    def _note(self, verdict: NeverRecordVerdict, count: int) -> None:
        if self._drops or verdict.reason == "off_the_record":
            raise Refusal(str(verdict.reason), verdict.detector)
        self.redacted += count
