"""Counts and times requests. Workers write to files in one folder, which a scrape adds up."""

import time

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Measured:
    """Goes around the app. A label is a route's name or a status, never a part of a request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests = Counter(
            "ebbtide_requests", "Requests that were answered.", ("call", "status"), registry=None
        )
        self._seconds = Histogram(
            "ebbtide_request_seconds",
            "From a request's headers to those of its answer.",
            ("call",),
            buckets=_BUCKETS,
            registry=None,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                call = getattr(scope.get("route") or scope.get("endpoint"), "name", "unknown")
                self._requests.labels(call, message["status"]).inc()
                self._seconds.labels(call).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counted)


def metrics(_: Request) -> Response:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
