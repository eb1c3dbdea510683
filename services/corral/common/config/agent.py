"""How runs are routed and how far they go."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from corral.api.agents import AgentName, AgentSettings, Behavior, problem_below
from corral.api.sections import Section


class Category(Section):
    description: str = ""
    """What belongs here. The router's model reads it."""
    keywords: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = []
    """Words or phrases that decide for this category without a model call."""
    examples: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = []
    """Inputs that belong here. Two or three for each category help a small model most."""
    models: list[str] = []
    """The first that a healthy host has is used."""
    tool_tags: list[str] = []
    """A run sees only the tools with one of these tags; with none, all."""
    agent: AgentName | None = None
    """Takes the runs that name no agent. Its own model and tools win over the category's."""


class RouterConfig(Section):
    model: str | None = None
    """Classifies inputs that no keyword decides. Absent, they get `default_category`."""
    default_category: str | None = None
    """For an input that nothing else decides."""
    categories: dict[str, Category] = {}
    """By name. With none, the router makes no model call."""
    timeout_seconds: float = Field(60, gt=0)
    """How long a classification may take before `default_category` is used."""

    @model_validator(mode="after")
    def _check_default(self) -> Self:
        if self.default_category and self.default_category not in self.categories:
            raise ValueError(f"default_category '{self.default_category}' is not among `categories`; add it")
        return self


Technique = Literal[
    "salvage",
    "correction",
    "shortlist",
    "gate",
    "grounding",
    "take_back",
    "chaining",
    "check",
]


class AgentConfig(Section):
    max_iterations: int = Field(8, ge=1)
    """Rounds with tools. After them, one last call without tools asks for the answer."""
    max_corrections: int = Field(3, ge=0)
    """Replies in a row that may be sent back to the model. After them, it is asked for its answer."""
    max_tools: int = Field(16, ge=1)
    """With more tools, a run is offered those that suit its input, and `find_tools` for the rest."""
    outage_seconds: float = Field(600, ge=0)
    """How long a background run waits for a host or a service that is away."""
    max_seconds: float | None = Field(None, gt=0)
    """The longest that a run may take, waits for its caller aside. A request may set a lower limit."""
    max_steps: int | None = Field(None, gt=0)
    """The most calls to models and tools in a run. A request may set a lower limit."""
    max_tokens: int | None = Field(None, gt=0)
    """A run that has read and written this many tokens makes no more calls. A request may set less."""
    approval_seconds: float = Field(86_400, gt=0, le=36_600 * 86_400)
    """How long a call waits for approval. After that the model is told that nobody gave it.

    A run waits as long for the result of a caller's function, and then fails.
    """
    max_queued_runs: int = Field(100, ge=0)
    """How many runs may queue in one session. A further one gets 429."""
    keep_days: float | None = Field(None, gt=0, le=36_600)
    """Runs, sessions and schedule history older than this are deleted. Absent keeps everything."""
    without: list[Technique] = []
    """Techniques to switch off, to measure what they earn."""
    max_input_chars: int = Field(200_000, gt=0)
    """The longest input of a run."""
    system_prompt: str = ""
    """Goes before corral's own short instructions."""


class ConfiguredAgent(AgentSettings):
    allow_lists = (*AgentSettings.allow_lists, "teams")

    teams: list[str] | None = None
    """The teams that may use it. Absent allows all."""


class RunSettings(Section):
    router: RouterConfig = RouterConfig()
    """Which model and tools an input gets."""
    agent: AgentConfig = AgentConfig()
    """The limits and the prompt of runs."""
    agents: dict[AgentName, ConfiguredAgent] = {}
    """By name. Each has only those of its tools, skills and collections that the calling team has."""

    def agents_for(self, team: str) -> dict[str, ConfiguredAgent]:
        return {name: each for name, each in self.agents.items() if each.teams is None or team in each.teams}

    @model_validator(mode="after")
    def _check_agents(self) -> Self:
        below = {name: agent.agents or [] for name, agent in self.agents.items()}
        for name, agent in self.agents.items():
            if problem := problem_below(name, below.get) or flaw_in_output_schema(agent):
                raise ValueError(f"agents.{name}: {problem}")
        return self


def flaw_in_output_schema(settings: Behavior) -> str:
    if settings.output_schema is None:
        return ""
    from corral.common.json_schema.usability import flaw_in  # slow to import

    flaw = flaw_in(settings.output_schema)
    return flaw and f"output_schema is not a JSON Schema that corral can use: {flaw}"
