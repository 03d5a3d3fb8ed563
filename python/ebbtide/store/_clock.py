"""The time for a server that does not let its scripts read it, as some hosted ones do not."""

import time
from typing import TYPE_CHECKING

from ebbtide import _core
from ebbtide.exceptions import StoreError, StoreUnavailable

if TYPE_CHECKING:
    from ebbtide.store._transport.delivery import Transport

_SETTING_SECONDS = 60.0
# As in lua/lib/engine/lent_clock.lua.
_MOST_SKEW_SECONDS = 60.0


class LentClock:
    """This machine's clock, set by the server's where TIME is allowed outside scripts."""

    def __init__(self, transport: "Transport") -> None:
        self._transport = transport
        self._ahead = self._set_at = 0.0

    def read(self, slot: int) -> float:
        if abs(time.time() - self._set_at) > _SETTING_SECONDS:
            self._set(slot)
        return time.time() + self._ahead

    def argument(self, slot: int) -> bytes:
        """For a script."""
        return b"%.6f" % self.read(slot)

    def at_table(self, slot: int, head: bytes | None) -> float:
        """The time that a script would go by: not before the table's last write."""
        now = self.read(slot)
        latest: float = _core.unpack(head).get("latest", now) if head else now
        return latest if now < latest <= now + _MOST_SKEW_SECONDS else now

    def _set(self, slot: int) -> None:
        try:
            seconds, microseconds = self._transport.ask(slot, b"TIME")
        except StoreUnavailable:
            raise
        except StoreError:
            self._ahead = 0.0
        else:
            self._ahead = int(seconds) + int(microseconds) / 1e6 - time.time()
        self._set_at = time.time()
