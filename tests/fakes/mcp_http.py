"""The SDK's own MCP server over HTTP, in the test's process."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.datastructures import Headers
from starlette.responses import Response

TOKEN = "tok-5f2a9c41"
NEWER_ERA = "2026-07-28"


def _server(transport):
    server = MCPServer("library", log_level="CRITICAL")

    @server.tool()
    def era(ctx: Context) -> str:
        return ctx.protocol_version

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "New.", "sprout")
        await (ctx.notify_tools_changed() if transport == "new" else ctx.session.send_tool_list_changed())
        return "Grown."

    @server.tool()
    def behind_proxy() -> str:
        return "No caller gets this."

    @server.resource("notes://hours", description="Opening hours")
    def hours() -> str:
        return "Nine to five."

    @server.prompt()
    def review(title: str) -> str:
        return f"Review {title}."

    return server.sse_app() if transport == "sse" else server.streamable_http_app()


def _guarded(app, transport):
    async def guard(scope, receive, send):
        headers, answer = Headers(raw=scope.get("headers", [])), app
        if scope["type"] == "http" and headers.get("authorization") != f"Bearer {TOKEN}":
            answer = Response(status_code=401)
        elif headers.get("mcp-name") == "behind_proxy":
            answer = Response(status_code=504)
        elif transport != "new" and headers.get("mcp-protocol-version") == NEWER_ERA:
            answer = Response(status_code=400)
        await answer(scope, receive, send)

    return guard


@asynccontextmanager
async def mcp_over_http(transport, port=0):
    """Yields an entry of `mcpServers`. `transport` is `new`, `old` or `sse`."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if transport == 'sse' else 'mcp'}"
        async with serving(_guarded(_server(transport), transport), listener):
            yield {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}


@asynccontextmanager
async def serving(app, listener):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1))
    running = asyncio.create_task(server._serve([listener]))  # `serve` would take over the signals
    try:
        yield
    finally:
        server.should_exit = True
        await running
