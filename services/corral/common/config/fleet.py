"""The Ollama hosts and their models."""

from typing import Any, Literal

from pydantic import Field

from corral.common.documents import Section


class HostConfig(Section):
    name: str
    url: str
    slots: int = Field(1, ge=1)
    """How many calls it serves at once: its OLLAMA_NUM_PARALLEL."""
    priority: int = 0
    """Among equally good hosts, the highest is chosen."""


class Profile(Section):
    num_ctx: int | None = Field(None, gt=0)
    """The window, in tokens."""
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    options: dict[str, Any] = {}
    """Ollama's sampling options. A request's own win."""
    guidance: Literal["none", "full"] | None = None
    """How closely the agent leads the model through a task. Absent chooses by its size and capabilities."""


class ModelsConfig(Section):
    default: str | None = None
    """For a run that names no model and whose category has none on a healthy host."""
    profiles: dict[str, Profile] = {}
    """Settings by model name."""


class FleetSettings(Section):
    hosts: list[HostConfig] = []
    """With none, the host is OLLAMA_HOST, or Ollama's default."""
    models: ModelsConfig = ModelsConfig()
