"""Where tools and skills come from."""

from pydantic import Field

from corral.common.documents import DocumentPath, Section


class McpServerConfig(Section):
    command: str
    args: list[str] = []
    env: dict[str, str] = {}
    tags: list[str] = []


class ToolSettings(Section):
    mcp_servers: dict[str, McpServerConfig] = Field({}, alias="mcpServers")
    """MCP servers by name, in the shape that other MCP clients use."""
    skills: list[DocumentPath] = []
    """Folders that hold skills."""
