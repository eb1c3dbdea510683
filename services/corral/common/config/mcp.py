"""An entry of `mcpServers`, in corral's words or as another MCP client wrote it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from corral.common.config.policy import HttpUrl, ToolPolicy, Variables
from corral.common.documents import DocumentPath

_SYNONYMS = {
    "serverUrl": "url",
    "httpUrl": "url",
    "baseUrl": "url",
    "transport": "type",
    "transportType": "type",
    "tools": "include_tools",
    "includeTools": "include_tools",
    "excludeTools": "exclude_tools",
    "disabledTools": "exclude_tools",
}
# Other clients' `timeout` is in seconds or in ms.
_IGNORED = frozenset({"timeout", "description", "name"})
_APPROVALS = ("auto_approve", "autoApprove", "alwaysAllow", "trust")


def _approved(key: str, value: Any) -> list[Any]:
    if value is None or isinstance(value, bool):
        return ["*"] if value else []
    if not isinstance(value, list):
        raise ValueError(f"{key}: expected a list of tools' names, or true for all")
    return value


class McpServerConfig(ToolPolicy):
    """Has either `command` or `url`."""

    command: str | None = None
    """A program that speaks MCP over stdio."""
    args: list[str] = []
    """The command's arguments."""
    env: Variables = {}
    """Beside these it gets only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    cwd: DocumentPath = Field(Path(), validate_default=True)
    """The folder that the command runs in."""
    url: HttpUrl | None = None
    """Of a server that is reached over HTTP, in place of `command`."""
    headers: Variables = {}
    """Sent with every request to `url`."""
    type: Literal["stdio", "http", "sse"] | None = None
    """Needed only for `sse`, the transport that streamable HTTP replaced."""
    disabled: bool = False
    """Leaves the server out."""
    include_tools: list[str] = ["*"]
    """Names or patterns."""
    exclude_tools: list[str] = []
    """The tools to leave out, as names or patterns."""
    auto_approve: list[str] = []
    """Tools that run unasked, as names or patterns. `autoApprove`, `alwaysAllow` and `trust` set it too."""
    start_seconds: float = Field(60, gt=0)
    """How long it may take to start and list its tools."""

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        ours = {_SYNONYMS.get(key, key): value for key, value in data.items() if key not in _IGNORED}
        ours["auto_approve"] = [name for key in _APPROVALS for name in _approved(key, ours.pop(key, None))]
        if "enabled" in ours:
            ours["disabled"] = not ours.pop("enabled")
        if "http" in (kind := str(ours.get("type")).lower()) or kind == "local":
            ours["type"] = "stdio" if kind == "local" else "http"
        return ours

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give it either a `command` or a `url`")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f"type '{self.type}' needs a `{'url' if self.command else 'command'}`")
        return self
