"""corral as an MCP server."""

from fastapi import Request, Response

from corral.edge.answering import body_of, example
from corral.edge.context import new_router

router = new_router("mcp")


@router.post("/mcp", openapi_extra=example(jsonrpc="2.0", id=1, method="tools/list"))
async def serve_mcp(request: Request) -> Response:
    """Streamable HTTP. Each of the team's agents is a tool of its name, and so is `search_knowledge`."""
    from corral.edge.mcp_server import McpExchange  # the SDK is slow to import, and most edges never need it

    return McpExchange(request, await body_of(request))
