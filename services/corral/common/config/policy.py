"""The settings that any tool, MCP server or command may have."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from corral.api.sections import Section


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an http:// or https:// URL")
    return url


Variables = dict[str, Annotated[str, BeforeValidator(_as_text)]]
HttpUrl = Annotated[str, AfterValidator(_check_url)]


class ToolPolicy(Section):
    tags: list[str] = []
    """A category with `tool_tags` sees only the tools that have one of them."""
    timeout_seconds: float | None = Field(None, gt=0)
    """How long a call may wait for a slot, and then run. Absent is 60; progress extends it to an hour."""
    max_concurrent_calls: int | None = Field(None, ge=1)
    """How many calls of one tool run at once in one broker. Absent is 8."""
    max_result_chars: int | None = Field(None, ge=200)
    """A longer result is cut, and the model can read on. Absent is 6,000."""
    read_only: bool | None = None
    """Declares that a call changes nothing. Absent takes the tool's own word."""
    idempotent: bool | None = None
    """Declares that a call is safe to repeat. Absent takes the tool's own word."""
    needs_approval: bool | None = None
    """A person must approve each call. Absent, an MCP tool waits unless read-only or not destructive."""


class ToolRule(ToolPolicy):
    offer: Literal["auto", "always", "never"] | None = None
    """`never` switches the tool off. `always` offers a built-in tool whatever the input."""
    description: str | None = None
    """Replaces the tool's own."""
