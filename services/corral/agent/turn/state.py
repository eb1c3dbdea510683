"""What a turn is decided from, and what is decided."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from corral.agent.salvage import Schemas
from corral.agent.state.conversation import Round, ToolExchange, UserInput
from corral.agent.state.failures import has_failed
from corral.agent.state.records import Call, ModelReply, ModelTraits, Result, Tool
from corral.api.chat import Chat
from corral.common.config.agent import AgentConfig, Technique

Pair = tuple[Call, Result]

ECHOED_CHARS = 400
"""How much of a rejected reply the model is shown again."""


@dataclass(frozen=True)
class Turn:
    model: ModelTraits
    config: AgentConfig
    system: str
    rounds: tuple[Round, ...]
    """The conversation as it fits the window. The last `UserInput` in it is the task."""
    tools: tuple[Tool, ...] = ()
    """All that may be called."""
    offered: tuple[Tool, ...] = ()
    """Those that the prompt names."""
    done: tuple[Pair, ...] = ()
    """Every call that this model made for the task with its whole result, in `rounds` or not."""
    rejected: tuple[ModelReply, ...] = ()
    """The replies since the last one that was taken."""
    short_answers: tuple[ModelReply, ...] = ()
    """The model's answers to small questions about this task."""
    skills: tuple[tuple[str, str], ...] = ()
    """The name and description of each that may be loaded."""
    has_material: bool = False
    """The task brings something to answer from: a preloaded skill, files or images."""
    must_call: bool = False
    out_of_rounds: bool = False
    output_schema: dict[str, Any] | None = None
    escalate_to: str = ""
    """The model that takes over if this one cannot finish."""

    @property
    def schemas(self) -> Schemas:
        return {tool.name: tool.input_schema or tool.parameters for tool in self.tools}

    @property
    def task(self) -> UserInput:
        return next(each for each in reversed(self.rounds) if isinstance(each, UserInput))

    @property
    def earlier(self) -> list[Round]:
        """The session before this task."""
        start = self.task.position
        return [each for each in self.rounds if each.position < start]

    @property
    def shown(self) -> list[Pair]:
        """This task's calls, with their results as they fit the window."""
        start = self.task.position
        exchanges = [each for each in self.rounds if isinstance(each, ToolExchange) and each.position > start]
        return [pair for exchange in exchanges for pair in exchange.pairs]

    def uses(self, technique: Technique) -> bool:
        return technique not in self.config.without

    def only_reads(self, call: Call) -> bool:
        return any(tool.name == call.name and tool.read_only for tool in self.tools)

    def has_failed(self, pair: Pair) -> bool:
        return has_failed(pair[1], read_only=self.only_reads(pair[0]))


Expecting = Literal[
    "anything",  # calls in the model's own syntax, or prose
    "action",  # JSON: a call or the answer
    "prose",  # the answer
    "json",  # the answer, by the run's schema
    "label",  # the answer to a small question, which the user does not see
]


@dataclass(frozen=True)
class ModelRequest:
    chat: Chat
    expecting: Expecting
    purpose: str = "turn"
    warnings: tuple[str, ...] = ()
    shared: bool = False
    """It holds nothing of the task, so one stored answer serves every run."""


class Strategy(Protocol):
    """How a model is brought to call tools."""

    def next_step(self, turn: Turn) -> ModelRequest | ModelReply:
        """What to ask the model; or the turn's outcome, where its earlier answers have settled that."""
