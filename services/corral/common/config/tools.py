"""Where tools and skills come from."""

from typing import Literal

from pydantic import Field

from corral.api.sections import Section
from corral.common.documents import DocumentPath


class ToolPolicy(Section):
    tags: list[str] = []
    """A category with `tool_tags` sees only the tools that have one of them."""
    timeout_seconds: float | None = Field(None, gt=0)
    """How long a call may take, its wait for a turn included. Absent is 60."""
    max_concurrent_calls: int | None = Field(None, ge=1)
    """How many calls of one tool run at once in one broker. Absent is 8."""
    read_only: bool | None = None
    """Declares that a call changes nothing. Absent takes the tool's own word."""
    idempotent: bool | None = None
    """Declares that a call is safe to repeat. Absent takes the tool's own word."""
    needs_approval: bool | None = None
    """A person must approve each call. Absent, only for a tool that its server marks destructive."""


class ToolRule(ToolPolicy):
    offer: Literal["auto", "always", "never"] | None = None
    """`never` switches the tool off. `always` offers a built-in tool whatever the input."""
    description: str | None = None
    """Replaces the tool's own."""


class McpServerConfig(ToolPolicy):
    command: str
    args: list[str] = []
    env: dict[str, str] = {}


class ToolSettings(Section):
    mcp_servers: dict[str, McpServerConfig] = Field({}, alias="mcpServers")
    """MCP servers by name, in the shape that other MCP clients use."""
    tools: dict[str, ToolRule] = {}
    """Settings by a tool's name, or by a pattern such as `git_*` or `SERVER/*`. A later match wins."""
    skills: list[DocumentPath] = []
    """Folders that hold skills."""
