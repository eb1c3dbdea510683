"""A chat with a model, as every service holds it. A wire format is known only where it is read or written."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import groupby
from typing import Any, Literal, Self, TypeVar

JsonSchema = dict[str, Any]
FinishReason = Literal["", "stop", "length", "load", "unload", "ignored"]
"""The last three answer a request with no prompt, which only loads or unloads the model."""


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
        return "\n".join([part.text for part in self.parts if isinstance(part, (Text, ToolResult))])

    @property
    def thinking(self) -> str:
        return "".join(part.text for part in self.all(Thinking))


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    name: str
    description: str = ""
    parameters: JsonSchema = field(default_factory=dict)
    as_sent: Mapping[str, Any] | None = None
    """The definition as a client sent it.

    Its key order reaches the model, and so is part of an answer's key.
    """


@dataclass(frozen=True, slots=True)
class Sampling:
    """What is None is left to the model's profile."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    stop: list[str] | None = None
    repeat_penalty: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    other: Mapping[str, Any] = field(default_factory=dict)
    """Options that only an engine knows, by its names for them."""


@dataclass(frozen=True, slots=True)
class Chat:
    messages: tuple[Message, ...]
    tools: tuple[ToolDefinition, ...] = ()
    output: JsonSchema | Literal["json"] | None = None
    """The format that the reply must have."""
    sampling: Sampling = Sampling()
    think: bool | str | None = None
    """Whether the model thinks, or how hard: `low`, `medium`, `high` or `max`."""
    thinks_if_able: bool = False
    """If true, a model that cannot think ignores `think`, and does not refuse the chat."""
    logprobs: bool = False
    top_logprobs: int | None = None
    """How many likely alternatives to give for each token."""
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    """Variables for the model's chat template."""
    tool_choice: Literal["auto", "required"] = "auto"
    """corral enforces this itself, so no engine receives it. To choose a tool by name, offer it alone."""
    parallel_tool_calls: bool = True
    """Whether a reply may hold several calls. corral enforces this too."""
    may_truncate: bool = False
    """If no window holds the chat, its oldest messages are dropped."""
    other: Mapping[str, Any] = field(default_factory=dict)
    """Fields that only an engine knows, by its names for them."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """A request with one text in place of a conversation."""

    text: str
    settings: Chat = Chat(())
    """All but the messages and the tools."""
    system: str = ""
    suffix: str = ""
    """The text after the gap that the model is to fill."""
    images: tuple[Image, ...] = ()
    raw: bool = False
    """The text is to be continued as it is, outside the chat template."""

    def as_chat(self) -> Chat:
        system = [Message.of("system", self.system)] if self.system else []
        return replace(self.settings, messages=(*system, Message.of("user", self.text, *self.images)))


@dataclass(frozen=True, slots=True)
class EmbeddingRequest:
    texts: tuple[str, ...]
    dimensions: int | None = None


@dataclass(frozen=True, slots=True)
class TokenUsage:
    prompt_tokens: int = 0
    output_tokens: int = 0
    host_seconds: float = 0
    cached_tokens: int = 0
    """Those of `prompt_tokens` that the host had in its cache. 0 if it does not say."""
    load_seconds: float = 0
    prompt_seconds: float = 0
    output_seconds: float = 0

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        return TokenUsage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, slots=True)
class Embeddings:
    vectors: Sequence[Sequence[float]]
    usage: TokenUsage = TokenUsage()
    model: str = ""


@dataclass(frozen=True, slots=True)
class Logprob:
    token: str
    logprob: float
    bytes: Sequence[int] | None = None
    alternatives: tuple["Logprob", ...] = ()


@dataclass(frozen=True, slots=True)
class ModelResponse:
    """A whole reply, or a piece of a stream. A piece holds only what is new, and a call comes whole."""

    message: Message = Message("assistant")
    finish_reason: FinishReason = ""
    """Empty in all pieces but the last. A reply with calls also ends as `stop`."""
    usage: TokenUsage = TokenUsage()
    """Zero in all pieces but the last."""
    logprobs: tuple[Logprob, ...] = ()
    failure: str = ""
    """The host's words, when it could not parse what the model wrote."""
    model: str = ""
    """The model that answered, which for an alias is not the name that was asked for."""

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def probability(self) -> float | None:
        """The probability of the whole reply. None if the host gave no log probabilities."""
        return math.exp(sum(each.logprob for each in self.logprobs)) if self.logprobs else None


def assistant(text: str = "", thinking: str = "", calls: Sequence[ToolCall] = ()) -> Message:
    parts: tuple[Part, ...] = (Text(text), *calls)
    return Message("assistant", (Thinking(thinking), *parts) if thinking else parts)


def joined(pieces: Sequence[ModelResponse]) -> ModelResponse:
    """A streamed reply as a whole."""
    messages = [piece.message for piece in pieces]
    message = assistant(
        "".join(each.text for each in messages),
        "".join(each.thinking for each in messages),
        [call for each in messages for call in each.all(ToolCall)],
    )
    logprobs = tuple(each for piece in pieces for each in piece.logprobs)
    return replace(pieces[-1] if pieces else ModelResponse(), message=message, logprobs=logprobs)


def with_one_system_prompt(messages: Sequence[Message]) -> list[Message]:
    """Joins the system messages at the start, and makes each later one a note in the message beside it.

    Many templates refuse a later one. Others move it to the start, so that the prefix cache always misses.
    """
    kept: list[Message] = []
    notes: tuple[Part, ...] = ()
    for place, (are_system, group) in enumerate(groupby(messages, lambda message: message.role == "system")):
        first, *rest = neighbours = list(group)
        if not are_system:
            if notes and first.role == "user":
                first, notes = Message("user", (*notes, *first.parts)), ()
            kept += [Message("user", notes), first, *rest] if notes else [first, *rest]
            notes = ()
        elif text := "\n\n".join(message.text for message in neighbours if message.text):
            images = [image for message in neighbours for image in message.all(Image)]
            note: tuple[Part, ...] = (Text(f"<system-reminder>\n{text}\n</system-reminder>"), *images)
            if place == 0:
                kept.append(Message.of("system", text, *images))
            elif kept[-1].role in ("user", "tool"):
                kept[-1] = Message(kept[-1].role, (*kept[-1].parts, *note))
            else:
                notes = note
    return [*kept, Message("user", notes)] if notes else kept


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
