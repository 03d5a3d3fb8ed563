"""How one attempt at a call can fail, and which of our errors each failure becomes."""

from ebbtide.exceptions import CorruptData, StoreError, StoreFull, StoreUnavailable

# The server gives these before it runs anything, and they pass by themselves.
_PASSING = frozenset({"BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "TRYAGAIN"})
_NOT_MSGPACK = ("Missing bytes in input", "Bad data format in input")
_REDIRECTS = frozenset({"ASK", "MOVED"})


class Setback(Exception):
    """A failed attempt. It never leaves the transport."""

    def __init__(self, address: str, cause: str) -> None:
        super().__init__(address, cause)
        self.address = address
        self.cause = cause

    def error(self) -> StoreError:
        """What the caller is told when no further attempt will be made."""
        raise NotImplementedError


class Unreached(Setback):
    """No connection could be made, so nothing was sent."""

    def error(self) -> StoreError:
        return StoreUnavailable(f"cannot reach the server at {self.address}: {self.cause}")


class Lost(Setback):
    """The request may have arrived, and no reply came."""

    def error(self) -> StoreError:
        return StoreUnavailable(f"no reply from the server at {self.address}: {self.cause}")


class Refused(Setback):
    """The server replied with an error."""

    @property
    def code(self) -> str:
        """The reply's first word, or "" if a running script raised it and may have written."""
        return "" if "user_script:" in self.cause else self.cause.partition(" ")[0]

    @property
    def passing(self) -> bool:
        """Whether nothing ran, and the same request may succeed later."""
        return self.code in _PASSING or self.cause.startswith("ERR max number of clients")

    def error(self) -> StoreError:
        server = f"the server at {self.address}"
        if self.passing or self.code in _REDIRECTS or self.code == "NOREPLICAS":
            return StoreUnavailable(f"{server} cannot serve the call now: {self.cause}")
        if self.cause.startswith("OOM "):
            return StoreFull(f"{server} is at its memory limit: {self.cause}")
        if self.code in ("NOAUTH", "WRONGPASS"):
            return StoreError(f"{server} needs a valid user and password in the URL: {self.cause}")
        if "user_script:1: unexpected symbol near '#'" in self.cause:
            return StoreError(f"{server} is too old: ebbtide needs Redis 7 or later, or Valkey")
        if any(words in self.cause for words in _NOT_MSGPACK):
            return CorruptData(f"{server} holds bytes that cannot be read")
        return StoreError(f"{server} refused the call: {self.cause}")
