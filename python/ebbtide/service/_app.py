"""One worker's web application."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtide.exceptions import EbbtideError
from ebbtide.integrations import settings
from ebbtide.service import _openapi, _reading
from ebbtide.service._banks import Banks
from ebbtide.service._calls import CALLS, Call, json_response
from ebbtide.service._gate import Gate
from ebbtide.service._mcp import Mcp
from ebbtide.service._metrics import Measured, metrics
from ebbtide.service._problems import Problem, problem_of
from ebbtide.service.options import Options
from ebbtide.store.tokens import Tokens

_BANK = "/v1/banks/{bank:path}"


def create_app(options: Options) -> ASGIApp:
    store = settings.opened(options.url)
    gate, banks = Gate(Tokens(store), options), Banks(store, options)
    mcp = Mcp(gate, banks, options.max_body_bytes)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with store:
            async with mcp.running():
                yield

    async def health(_: Request) -> Response:
        await gate.reach_store()
        return json_response({"status": "ok", "redis": "reachable"})

    def openapi(_: Request) -> Response:
        return json_response(_openapi.document())

    app = FastAPI(
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        # Its spans and logs would hold paths, and so the names of banks.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for kind in (HTTPException, EbbtideError, Exception):
        app.add_exception_handler(kind, _failure)
    for call in CALLS:
        endpoint = _endpoint(call, gate, banks)
        app.add_api_route(f"{_BANK}/{call.name}", endpoint, methods=[*call.methods], name=call.name)
    app.router.add_route(f"{_BANK}/mcp", mcp, ["POST"], "mcp")  # type: ignore[arg-type]
    app.add_api_route("/health", health)
    app.add_api_route("/metrics", metrics)
    app.add_api_route("/openapi.json", openapi)
    return Measured(_routed_as_sent(app))


def _endpoint(call: Call, gate: Gate, banks: Banks) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        visit = await gate.enter(request, writes=call.writes)

        def work() -> Response:
            visit.confirm()
            arguments = _reading.arguments(call.takes, request, visit.body)
            return call.answer(banks.memory(visit.bank), arguments)

        response = await banks.run(visit.bank, work)
        response.raw_headers.append((b"cache-control", b"no-store"))
        return response

    return endpoint


def _routed_as_sent(app: ASGIApp) -> ASGIApp:
    """A decoded path would let a bank named "a/erase" pass for a call on the bank "a"."""

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, send)

    return routed


async def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, Problem) or not isinstance(error, HTTPException):
        problem = problem_of(error)
    elif error.status_code == 405:
        problem = Problem("wrong_method", headers=error.headers)
    else:
        problem = Problem("no_route", "there is no such route: /openapi.json lists them")
    cause = {"code": problem.code, "message": problem.detail}
    return json_response({"error": cause}, problem.status_code, problem.headers)
