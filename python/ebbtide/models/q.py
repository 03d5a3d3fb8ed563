"""Conditions that combine with `&`, `|` and `~`."""

from typing import Any

from ebbtide.exceptions import QueryException

__all__ = ["Q"]


def term_list(terms: dict[str, Any]) -> list[Any]:
    """Pairs of a term and its value. A filter may be read again, so iterators become lists."""
    return [(term, list(v) if hasattr(v, "__next__") else v) for term, v in terms.items()]


class Q:
    """Filter terms that all must hold: `Q(a=1) | ~Q(b__gt=2)`."""

    def __init__(self, **terms: Any) -> None:
        self._connector = "all"
        self._parts: list[Q | tuple[str, Any]] = term_list(terms)

    def _joined(self, connector: str, *parts: object) -> "Q":
        joined = Q()
        joined._connector = connector
        for part in parts:
            if not isinstance(part, Q):
                raise QueryException(f"a condition must be a Q, not {type(part).__name__}")
            joined._parts.append(part)
        return joined

    def _flat_parts(self) -> "list[Q | tuple[str, Any]]":
        """A chain of one connector as one list. To do this at each link would be quadratic."""
        flat, waiting = [], self._parts[::-1]
        while waiting:
            part = waiting.pop()
            if isinstance(part, Q) and part._connector == self._connector != "not":
                waiting += reversed(part._parts)
            else:
                flat.append(part)
        return flat

    def __getstate__(self) -> dict[str, Any]:
        # Copying and pickling recurse, and a long chain is deep.
        return {"_connector": self._connector, "_parts": self._flat_parts()}

    def __and__(self, other: "Q") -> "Q":
        return self._joined("all", self, other)

    def __or__(self, other: "Q") -> "Q":
        return self._joined("any", self, other)

    def __invert__(self) -> "Q":
        return self._joined("not", self)

    def __repr__(self) -> str:
        return f"Q({self._connector}: {self._flat_parts()})"
