"""What every source of tools provides, and what a call gives back."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from corral.common.config.policy import ToolPolicy

BUILTIN = "builtin"

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    images: tuple[str, ...] = ()
    """Base64."""
    sources: tuple[str, ...] = ()
    unlocks: tuple[str, ...] = ()
    """The names of tools that this result makes useful."""
    allows: tuple[str, ...] = ()
    """If not empty: patterns for the only tools that the run may call from now on."""
    outcome_unknown: bool = False
    """The call may have taken effect, though it gave no result."""


class ToolError(Exception):
    """A failure that the model is told about, in words that let it do better."""


class NoResultError(ToolError):
    """The call may have reached the tool, and what came of it is not known."""


report_progress: ContextVar[Callable[[str], None]] = ContextVar("report_progress")
"""Set while a tool runs. The tool calls it with a line that says how far it has come."""


async def _ready_at_once() -> None:
    pass


def always(_: str) -> bool:
    return True


def once_unlocked(_: str) -> bool:
    """As `useful_for`: the tool is not offered until a result lists it in `unlocks`."""
    return False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[Arguments], Awaitable[Result]]
    source: str = BUILTIN
    aliases: tuple[str, ...] = ()
    """Further names that the config's patterns match."""
    tags: tuple[str, ...] = ()
    read_only: bool = False
    idempotent: bool = False
    destructive: bool = False
    """Unless it is read-only, it may destroy something."""
    needs_approval: bool | None = None
    """The config's choice. None leaves it to `destructive` and `read_only`."""
    keep_results: bool = False
    useful_for: Callable[[str], bool] = always
    """Whether a run on this input is offered the tool."""
    stands_in_for: str = ""
    """For a built-in tool: a regular expression.

    If a configured tool's name matches, this one is left out.
    """
    policy: ToolPolicy = field(default_factory=ToolPolicy)
    """The settings that the config gives to the tool's server or command."""
    until_ready: Callable[[], Awaitable[object]] = _ready_at_once
    """Returns when a call can be sent, as after its server's restart."""
    timeout_seconds: float | None = None
    max_concurrent_calls: int = 8
    max_result_chars: int = 6000

    @property
    def waits_for_approval(self) -> bool:
        if self.needs_approval is None:
            return self.destructive and not self.read_only
        return self.needs_approval


def takes(*optional: str, **properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with these properties, all required but those named first."""
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}
