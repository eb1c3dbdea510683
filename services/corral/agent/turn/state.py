"""What a turn is decided from, and what is decided."""

from dataclasses import dataclass, field
from typing import Any, Literal

from corral.agent.records import Call, ModelTraits, Result, Said, Tool
from corral.agent.rounds import Asked, Exchange, Round
from corral.agent.salvage import Schemas
from corral.common.config.agent import AgentConfig, Technique

Message = dict[str, Any]
Pair = tuple[Call, Result]

ECHOED_CHARS = 400
"""How much of a rejected reply the model is shown again."""


@dataclass(frozen=True)
class Turn:
    model: ModelTraits
    config: AgentConfig
    system: str
    rounds: tuple[Round, ...]
    """The conversation as it fits the window. The last `Asked` in it is the task."""
    tools: tuple[Tool, ...] = ()
    """All that may be called."""
    offered: tuple[Tool, ...] = ()
    """Those that the prompt names."""
    done: tuple[Pair, ...] = ()
    """Every call made for this task with its whole result, whether or not it is still in `rounds`."""
    rejected: tuple[Said, ...] = ()
    """The replies since the last one that was taken."""
    asides: tuple[Said, ...] = ()
    """The model's answers to small questions about this task."""
    skills: tuple[tuple[str, str], ...] = ()
    """The name and description of each that may be loaded."""
    probes: frozenset[str] = frozenset()
    """The ids of failed calls among many tools that cost no model call. No budget counts them."""
    has_skill: bool = False
    """One was preloaded into `system`."""
    must_call: bool = False
    out_of_rounds: bool = False
    output_schema: dict[str, Any] | None = None

    @property
    def schemas(self) -> Schemas:
        return {tool.name: tool.input_schema or tool.parameters for tool in self.tools}

    @property
    def task(self) -> Asked:
        return next(each for each in reversed(self.rounds) if isinstance(each, Asked))

    @property
    def exchanges(self) -> list[Exchange]:
        """Those of this task."""
        return [
            each for each in self.rounds if isinstance(each, Exchange) and each.position > self.task.position
        ]

    @property
    def was_unfounded(self) -> bool:
        return any(said.fault == "unfounded" for said in self.rejected)

    def uses(self, technique: Technique) -> bool:
        return technique not in self.config.without

    def only_reads(self, call: Call) -> bool:
        return any(tool.name == call.name and tool.read_only for tool in self.tools)


Expecting = Literal[
    "anything",  # calls in the model's own syntax, or prose
    "action",  # JSON: a call or the answer
    "prose",  # the answer
    "json",  # the answer, by the run's schema
]


@dataclass(frozen=True)
class Ask:
    body: dict[str, Any]
    expecting: Expecting
    warnings: tuple[str, ...] = ()
    purpose: str = "turn"
    foregone: Call | None = None
    """The one reply that the grammar allows, so that the model need not be asked."""


@dataclass(frozen=True)
class Reply:
    """What the host returned."""

    content: str = ""
    thinking: str = ""
    calls: list[tuple[str, object]] = field(default_factory=list)
    cut_off: bool = False
    confidence: float = 0
    """The probability of the whole reply, where the host was asked for it."""
    failure: str = ""
    """The host's words, when it could not parse what the model wrote."""
