"""LangGraph's conditions on values and on namespaces."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ebbtide.exceptions import InvalidValue, quoted

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def has_fields(value: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(_meets(value.get(name), condition) for name, condition in wanted.items())


def _meets(value: Any, condition: Any) -> bool:
    if isinstance(condition, Mapping):
        if any(str(name).startswith("$") for name in condition):
            return all(_compares(value, name, bound) for name, bound in condition.items())
        return isinstance(value, Mapping) and has_fields(value, condition)
    if isinstance(condition, list | tuple):
        is_alike = isinstance(value, list | tuple) and len(value) == len(condition)
        return is_alike and all(map(_meets, value, condition))
    return bool(value == condition)


def _compares(value: Any, name: str, bound: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, bound))
    if name not in _ORDERS:
        known = ", ".join([*_EQUALITIES, *_ORDERS])
        raise InvalidValue(f"a filter's operator is one of {known}, not {quoted(name)}")
    order: Callable[[Any, Any], bool] = _ORDERS[name]
    try:
        return order(float(value), float(bound))
    except (TypeError, ValueError):
        # Texts such as ISO dates have an order too. A missing value has none.
        return isinstance(value, str) and isinstance(bound, str) and order(value, bound)


def has_path(namespace: Sequence[str], side: str, path: Sequence[str]) -> bool:
    """Whether the namespace starts or ends with the path, in which `*` stands for any label."""
    if side not in ("prefix", "suffix"):
        raise InvalidValue(f'a match type is "prefix" or "suffix", not {quoted(side)}')
    if len(path) > len(namespace):
        return False
    labels = namespace if side == "prefix" else namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", label) for label, wanted in zip(labels, path, strict=False))
