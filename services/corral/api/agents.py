"""An agent's settings: in the config, in the API and in a run alike.

A new setting is a field here, and one in the proto's AgentSettings.
"""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, StringConstraints

from corral.api.sections import Section

AUTO = "auto"
"""In place of a model, an agent or a skill: corral chooses."""

AGENT_PREFIX = "agent/"
"""Before an agent's name, makes it a model's name for the chat routes."""
MOST_LEVELS = 4
"""How deeply agents may hand tasks to agents, counting the first."""

_NAME = re.compile(r"[^\x00-\x1f\x7f]{0,200}")
_AGENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# An agent is a tool of its name, to other agents and over MCP, where these stand beside it.
_TOOL_NAMES = ("search_knowledge", "search_attachments", "find_tools")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("it may have at most 200 characters, and no control characters")
    return name


def check_agent_name(name: str) -> str:
    if not _AGENT_NAME.fullmatch(name) or name == AUTO:
        raise ValueError(f"an agent's name is 1 to 64 letters, digits, `_` and `-`, and not `{AUTO}`")
    if name in _TOOL_NAMES:
        raise ValueError(f"`{name}` is one of corral's tools; give the agent another name")
    return name


Name = Annotated[str, AfterValidator(check_name)]
AgentName = Annotated[str, AfterValidator(check_agent_name)]
Patterns = Annotated[list[Name], Field(max_length=500)]


class Options(Section):
    """How the model samples. What is absent is left to the model's profile."""

    temperature: float | None = Field(None, ge=0, allow_inf_nan=False)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0, lt=1 << 31)
    min_p: float | None = Field(None, ge=0, le=1)
    repeat_penalty: float | None = Field(None, ge=0, allow_inf_nan=False)
    presence_penalty: float | None = Field(None, allow_inf_nan=False)
    frequency_penalty: float | None = Field(None, allow_inf_nan=False)
    seed: int | None = Field(None, ge=-(1 << 63), lt=1 << 63)
    stop: Annotated[list[Annotated[str, StringConstraints(max_length=200)]], Field(max_length=32)] | None = (
        None
    )
    num_predict: int | None = Field(None, ge=-2, lt=1 << 31)
    """The most tokens of one reply."""


class Limits(Section):
    """Of one run, with the agents that it hands tasks to. The config's `agent` limits hold too."""

    max_seconds: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Waits for a person or for the caller aside."""
    max_steps: int | None = Field(None, gt=0, lt=1 << 31)
    """Calls to models and tools."""
    max_tokens: int | None = Field(None, gt=0, lt=1 << 63)
    """Read and written."""


class Scope(Section):
    """What may be used, of all that the team has. An absent list allows all, and an empty one none."""

    allow_lists: ClassVar[tuple[str, ...]] = ("tools", "skills", "collections")

    tools: Patterns | None = None
    """Names, or patterns such as `git_*` and `SERVER/*`. Absent allows all the team's."""
    skills: Patterns | None = None
    """Names or patterns. Listing some brings `load_skill` along."""
    collections: Patterns | None = None
    """Names or patterns. Listing some brings `search_knowledge` along."""


class Behavior(Scope):
    """What an agent and a single run have in common."""

    instructions: Annotated[str, StringConstraints(max_length=200_000)] | None = None
    """Its system prompt, after `agent.system_prompt`. A run's own are added to its agent's."""
    model: Name | None = None
    """A model or an alias. Absent or `auto` lets the router choose."""
    options: Options | None = None
    """Sampling options."""
    agents: Annotated[list[AgentName], Field(max_length=32)] | None = None
    """The agents that it may hand a task to, each as a tool of its name."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema. The output is then JSON text that meets it."""
    limits: Limits | None = None
    """On time, steps and tokens."""


class AgentSettings(Behavior):
    description: Annotated[str, StringConstraints(max_length=2000)] = ""
    """What it is good for. People read it, and so does an agent that may hand it a task."""


def problem_below(name: str, agents_of: Callable[[str], Iterable[str] | None]) -> str:
    """What is wrong with the agents that `name` reaches, or "".

    `agents_of` gives None for an unknown agent.
    """
    sound: set[tuple[str, int]] = set()

    def problem_at(path: tuple[str, ...]) -> str:
        *above, last = path
        if last in above:
            return f"the agents form a cycle ({' > '.join(path)}); remove one from `agents`"
        if (below := agents_of(last)) is None:
            return f"'{above[-1]}' names the agent '{last}', and there is none; add that one first"
        if len(path) > MOST_LEVELS:
            return f"the agents are over {MOST_LEVELS} levels deep ({' > '.join(path)}); flatten them"
        if (last, len(path)) not in sound:
            for each in below:
                if problem := problem_at((*path, each)):
                    return problem
            sound.add((last, len(path)))
        return ""

    return problem_at((name,))
