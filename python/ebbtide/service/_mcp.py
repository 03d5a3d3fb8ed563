"""A bank's MCP tools over streamable HTTP. No session is kept, so any worker can answer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskStatus
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from ebbtide.exceptions import EbbtideError
from ebbtide.memory import Memory
from ebbtide.service._banks import Banks
from ebbtide.service._gate import Gate
from ebbtide.service._problems import Problem, problem_of

if TYPE_CHECKING:
    from mcp.server.mcpserver import Context
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager as Manager

_BANK = "ebbtide.bank"


class Mcp:
    """An ASGI app. A read-only token reaches a server that has only the reading tools.

    The SDK would double the time that a worker takes to start, so it is imported on first use.
    """

    # Its label in the metrics.
    name = "mcp"

    def __init__(self, gate: Gate, banks: Banks, max_body_bytes: int) -> None:
        self._gate, self._banks, self._max_body_bytes = gate, banks, max_body_bytes
        self._managers: dict[bool, Manager] = {}
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = await self._gate.enter(Request(scope, receive), writes=False, defers=False)
        unread: list[Message] = [{"type": "http.request", "body": visit.body}]

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        manager = await self._manager(visit.read_only)
        await manager.handle_request({**scope, _BANK: visit.bank}, replayed, send)

    async def _manager(self, read_only: bool) -> "Manager":
        async with self._starting:
            if read_only not in self._managers:
                manager = await asyncio.to_thread(self._new_manager, read_only)
                await self._tasks.start(_keep_running, manager)
                self._managers[read_only] = manager
        return self._managers[read_only]

    def _new_manager(self, read_only: bool) -> "Manager":
        from mcp.server.transport_security import TransportSecuritySettings

        from ebbtide.integrations.mcp_server import build_remote

        server = build_remote(self._run, read_only=read_only)
        server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            max_request_body_size=self._max_body_bytes,
            # A page that rebinds a name to this host still has no token.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        return server.session_manager

    async def _run(
        self, context: "Context", tool: Callable[[Memory], dict[str, Any]]
    ) -> dict[str, Any]:
        from mcp.server.mcpserver.exceptions import ToolError

        request = context.request_context.request
        assert request is not None
        bank = request.scope[_BANK]
        try:
            return await self._banks.run(bank, lambda: tool(self._banks.memory(bank)))
        except (EbbtideError, Problem) as error:
            raise ToolError(problem_of(error).detail) from None


async def _keep_running(manager: "Manager", *, task_status: TaskStatus[None]) -> None:
    async with manager.run():
        task_status.started()
        await anyio.sleep_forever()
