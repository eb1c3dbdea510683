"""Turns what an MCP server sends into what a model reads."""

from mcp import types

from corral.broker.tools import Result


def read_result(result: types.CallToolResult) -> Result:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    images = [block.data for block in result.content if isinstance(block, types.ImageContent)]
    return Result("\n".join(texts), result.is_error, tuple(images))
