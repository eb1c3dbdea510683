"""An entry of `mcpServers`, in corral's words or as another MCP client wrote it."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator
from pydantic.alias_generators import to_snake

from corral.api.sections import Section
from corral.common.config.policy import HttpUrl, ToolPolicy, Variables
from corral.common.config.server import is_loopback
from corral.common.yaml_files import DocumentPath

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


class OAuthConfig(Section):
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    """The first is a person's `corral tools login`. With the second, corral signs in by itself."""
    issuer: HttpUrl | None = None
    """The authorization server, which alone gets the client's secret. Absent is the one that `url` names."""
    client_id: str | None = None
    """Of a client that you registered with `issuer`. Absent, corral registers itself."""
    client_secret: str | None = None
    """That client's secret."""
    scopes: list[str] = []
    """Absent asks for what the server suggests."""
    redirect_uri: HttpUrl | None = None
    """That client's, such as `http://127.0.0.1:7777/callback`. Absent is a free port."""
    allow_http: bool = False
    """Lets tokens and the secret cross the network without TLS."""

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        ours = {to_snake(str(key)): value for key, value in data.items() if (key, value) != ("enabled", True)}
        if port := ours.pop("callback_port", None):
            ours["redirect_uri"] = f"http://localhost:{port}/callback"
        scopes = ours.pop("scopes", None) or ours.pop("scope", None) or []
        return ours | {"scopes": " ".join(map(str, scopes if isinstance(scopes, list) else [scopes])).split()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grant == "client_credentials" and not self.client_secret:
            raise ValueError("client_credentials needs an `issuer`, a `client_id` and a `client_secret`")
        if self.client_secret and not self.client_id:
            raise ValueError("a `client_secret` needs its `client_id`")
        if self.client_id and not self.issuer:
            raise ValueError("a `client_id` needs the `issuer` with which it is registered")
        if self.redirect_uri:
            parts = urlsplit(self.redirect_uri)
            is_local = parts.scheme == "http" and is_loopback(parts.hostname or "") and parts.port != 0
            if not is_local or "{" in self.redirect_uri:
                raise ValueError(
                    "redirect_uri: expected http:// on this machine, such as http://127.0.0.1:7777/"
                )
        return self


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
    oauth: OAuthConfig | None = None
    """Needed only for client credentials, or for a client that you registered."""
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
        if self.oauth and not self.may_use_oauth:
            raise ValueError("`oauth` needs a `url`, and no other credentials in it or in `headers`")
        return self

    @property
    def may_use_oauth(self) -> bool:
        has_own = "authorization" in map(str.lower, self.headers) or "@" in urlsplit(self.url or "").netloc
        return bool(self.url) and not has_own
