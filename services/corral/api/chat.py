"""A chat with a model, as every service holds it. A wire format is known only where it is read or written."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, Self, TypeVar

JsonSchema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str


@dataclass(frozen=True, slots=True)
class Image:
    base64: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    """An object, unless a model wrote something else."""
    id: str = ""


@dataclass(frozen=True, slots=True)
class ToolResult:
    name: str
    text: str
    call_id: str = ""


Part = Text | Thinking | Image | ToolCall | ToolResult
PartT = TypeVar("PartT", bound=Part)
MessageT = TypeVar("MessageT")


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    """`system`, `user`, `assistant` or `tool`. Some models' templates know more."""
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, role: str, text: str, *more: Part) -> Self:
        return cls(role, (Text(text), *more))

    def all(self, kind: type[PartT]) -> list[PartT]:
        return [part for part in self.parts if isinstance(part, kind)]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    @property
    def thinking(self) -> str:
        return "".join(part.text for part in self.all(Thinking))


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    name: str
    description: str = ""
    parameters: JsonSchema = field(default_factory=dict)
    as_sent: Mapping[str, Any] | None = None
    """A client's own JSON for it. Its order reaches the model, and so is part of an answer's key."""


@dataclass(frozen=True, slots=True)
class Sampling:
    """What is None is left to the model's profile."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    stop: list[str] | None = None
    repeat_penalty: float | None = None
    other: Mapping[str, Any] = field(default_factory=dict)
    """Options that only an engine knows, by its names for them."""


@dataclass(frozen=True, slots=True)
class Chat:
    messages: tuple[Message, ...]
    tools: tuple[ToolDefinition, ...] = ()
    output: JsonSchema | Literal["json"] | None = None
    """What the reply is bound to."""
    sampling: Sampling = Sampling()
    think: bool | str | None = None
    logprobs: bool = False
    other: Mapping[str, Any] = field(default_factory=dict)
    """Fields that only an engine knows, by its names for them."""


@dataclass(frozen=True, slots=True)
class TokenUsage:
    prompt_tokens: int = 0
    output_tokens: int = 0
    host_seconds: float = 0

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        return TokenUsage(
            self.prompt_tokens + other.prompt_tokens,
            self.output_tokens + other.output_tokens,
            self.host_seconds + other.host_seconds,
        )


@dataclass(frozen=True, slots=True)
class ModelResponse:
    """A whole reply, or a piece of one that streams."""

    message: Message = Message("assistant")
    finish_reason: str = ""
    """`stop` or `length`. Empty in all pieces but the last."""
    usage: TokenUsage = TokenUsage()
    logprobs: tuple[Mapping[str, Any], ...] = ()
    """Each token's `token` and `logprob`, where the host was asked for them."""
    failure: str = ""
    """The host's words, when it could not parse what the model wrote."""

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def probability(self) -> float | None:
        """Of the whole reply. None if the host did not say."""
        return math.exp(sum(each["logprob"] for each in self.logprobs)) if self.logprobs else None


def in_call_order(messages: list[Message]) -> list[Message]:
    return ordered_by_calls(
        messages,
        lambda message: [call.id for call in message.all(ToolCall)],
        lambda message: (
            "".join(r.call_id for r in message.all(ToolResult)) if message.role == "tool" else None
        ),
    )


def ordered_by_calls(
    messages: list[MessageT],
    call_ids: Callable[[MessageT], list[str]],
    answered_id: Callable[[MessageT], str | None],
) -> list[MessageT]:
    """Puts each round's results in the order of their calls: most templates pair them by position.

    `answered_id` is None for a message that is no result. A round with a result of unknown id stays as it is.
    """
    ordered: list[MessageT] = []
    places: dict[str | None, int] = {}
    for are_results, group in groupby(messages, lambda message: answered_id(message) is not None):
        neighbours = list(group)
        if not are_results:
            places = {call_id: n for n, call_id in enumerate(call_ids(neighbours[-1])) if call_id}
        elif all(answered_id(each) in places for each in neighbours):
            neighbours = sorted(neighbours, key=lambda each: places[answered_id(each)])
        ordered += neighbours
    return ordered
