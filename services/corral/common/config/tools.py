"""Where tools and skills come from."""

from itertools import product
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from corral.api.sections import Section
from corral.common.config.commands import CommandConfig
from corral.common.config.mcp import McpServerConfig
from corral.common.config.policy import ToolRule
from corral.common.yaml_files import DocumentPath

ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")]
HostPattern = Annotated[
    str, StringConstraints(pattern=r"^((\*\.)?[\w.-]+|\[[0-9A-Fa-f:]+\])(:\d+)?$", to_lower=True)
]


class FilesConfig(Section):
    read: list[DocumentPath] = []
    """Folders whose files a model may list, read and search."""
    write: list[DocumentPath] = []
    """Folders in which it may also write. With teams, each sees only its own subfolder, `FOLDER/TEAM`."""
    shared: list[DocumentPath] = []
    """Folders in which all teams read and write the same files."""

    @model_validator(mode="after")
    def _check_shared(self) -> Self:
        for shared, own in product(self.shared, self.write):
            if shared.resolve().is_relative_to(own.resolve()):
                raise ValueError(f"shared: {shared} is within a folder under `write`; keep the two apart")
        return self


class FetchConfig(Section):
    hosts: list[HostPattern] = []
    """The hosts that a model may fetch from: `example.com`, `*.example.com` or `wiki:8080`."""


class ToolSettings(Section):
    mcp_servers: dict[str, McpServerConfig] = Field({}, alias="mcpServers")
    """MCP servers by name, in the shape that other MCP clients use."""
    commands: dict[ToolName, CommandConfig] = {}
    """Programs as tools, by name."""
    files: FilesConfig = FilesConfig()
    """The built-in tools for files."""
    fetch: FetchConfig = FetchConfig()
    """The built-in tool for web pages."""
    tools: dict[str, ToolRule] = {}
    """Settings by a tool's name, or by a pattern such as `git_*` or `SERVER/*`. A later match wins."""
    skills: list[DocumentPath] = []
    """Folders that hold skills."""
    secrets: list[Annotated[str, StringConstraints(min_length=4)]] = []
    """Texts to hide from results and logs, beside those that corral knows to be secrets."""
    audit_days: float | None = Field(None, gt=0, le=36_600)
    """Records of tool calls older than this are deleted. Absent keeps them all."""
