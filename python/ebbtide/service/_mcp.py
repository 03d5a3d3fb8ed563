"""A bank's MCP tools over streamable HTTP. No session is kept, so any worker can answer."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from ebbtide.exceptions import EbbtideError
from ebbtide.integrations import mcp_server
from ebbtide.memory import Memory
from ebbtide.service._banks import Banks
from ebbtide.service._gate import Gate
from ebbtide.service._problems import Problem, problem_of

_BANK = "ebbtide.bank"


class Mcp:
    """An ASGI app. A read-only token reaches a server that has only the reading tools."""

    def __init__(self, gate: Gate, banks: Banks, max_body_bytes: int) -> None:
        self._gate, self._banks, self._max_body_bytes = gate, banks, max_body_bytes
        self._reading, self._writing = self._manager(True), self._manager(False)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._reading.run(), self._writing.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = await self._gate.enter(Request(scope, receive), writes=False, defers=False)
        unread: list[Message] = [{"type": "http.request", "body": visit.body}]

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        manager = self._reading if visit.read_only else self._writing
        await manager.handle_request({**scope, _BANK: visit.bank}, replayed, send)

    def _manager(self, read_only: bool) -> StreamableHTTPSessionManager:
        server = mcp_server.build_remote(self._run, read_only=read_only)
        server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            max_request_body_size=self._max_body_bytes,
            # A page that rebinds a name to this host still has no token.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        return server.session_manager

    async def _run(
        self, context: Context, tool: Callable[[Memory], mcp_server.Reply]
    ) -> mcp_server.Reply:
        request = context.request_context.request
        assert request is not None
        bank = request.scope[_BANK]
        try:
            return await self._banks.run(bank, lambda: tool(self._banks.memory(bank)))
        except (EbbtideError, Problem) as error:
            raise ToolError(problem_of(error).detail) from None
