"""OpenTelemetry spans. They hold counts and the type of an error, and never a user's text.

Nothing here imports OpenTelemetry: a program that traces has done so already.
"""

import inspect
import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from ebbtide.memory.results import Context, Receipt

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound=type)

_API = "opentelemetry.trace"


def traced(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Gives each call of a function a span, under the one that is current."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if _API not in sys.modules or (tracer := _tracer()) is None:
                return function(*args, **kwargs)
            # An error's message and its stack may quote text.
            with tracer.start_as_current_span(
                name, record_exception=False, set_status_on_exception=False
            ) as span:
                try:
                    result = function(*args, **kwargs)
                except Exception as error:
                    span.set_attribute("error.type", type(error).__name__)
                    span.set_status(sys.modules[_API].StatusCode.ERROR)
                    raise
                span.set_attributes(_counts(result))
                return result

        return call

    return decorate


def traced_methods(prefix: str) -> Callable[[C], C]:
    """Traces each public method of a class, as `prefix.method`."""

    def decorate(cls: C) -> C:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, traced(f"{prefix}.{name}")(member))
        return cls

    return decorate


def _tracer() -> Any:
    """None until the program sets a provider. Many libraries import the API without one."""
    # Another thread may be halfway through importing it.
    current = getattr(sys.modules[_API], "get_tracer_provider", None)
    return _tracer_of(current()) if current else None


@lru_cache(1)
def _tracer_of(provider: Any) -> Any:
    api = sys.modules[_API]
    is_idle = isinstance(provider, api.ProxyTracerProvider | api.NoOpTracerProvider)
    return None if is_idle else provider.get_tracer("ebbtide")


def _counts(result: object) -> dict[str, int]:
    match result:
        case Receipt():
            return {
                "ebbtide.stored": result.stored,
                "ebbtide.duplicates": result.duplicates,
                "ebbtide.redacted": result.redacted,
                "ebbtide.dropped": len(result.dropped),
                "ebbtide.embedding_failed": result.embedding_error is not None,
            }
        case Context():
            return {"ebbtide.count": len(result.hits)}
        case list():
            return {"ebbtide.count": len(result)}
        case int() if not isinstance(result, bool):
            return {"ebbtide.count": result}
    return {}
