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
            # A long chain of one connector stays flat.
            is_same = connector != "not" and part._connector == connector
            joined._parts += part._parts if is_same else [part]
        return joined

    def __and__(self, other: "Q") -> "Q":
        return self._joined("all", self, other)

    def __or__(self, other: "Q") -> "Q":
        return self._joined("any", self, other)

    def __invert__(self) -> "Q":
        return self._joined("not", self)

    def __repr__(self) -> str:
        return f"Q({self._connector}: {self._parts})"
