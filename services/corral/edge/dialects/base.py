"""What a dialect gives the edge: a typed request, and a writer for its answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from corral.api.chat import (
    Chat,
    EmbeddingRequest,
    Logprob,
    ModelResponse,
    Prompt,
    Text,
    Thinking,
    ToolCall,
    assistant,
)
from corral.api.errors import CorralError
from corral.api.v1.gateway_pb2 import Endpoint
from corral.inference.ollama_chat import read_responses
from corral.inference.thinking import ThinkingStream, split_thinking, tags_in_question


class Writer(ABC):
    """Writes one answer for the client, from the lines that services pass each other."""

    stream_type = "text/event-stream"
    has_ended = False
    """The last lines have been written, and `before_last` is due."""

    @abstractmethod
    def whole(self, lines: str) -> bytes: ...

    def pieces(self, lines: str) -> bytes:
        return self.whole(lines)

    @abstractmethod
    def failure(self, error: CorralError) -> bytes:
        """Ends a stream whose status has been sent."""

    def streams_refusal(self, error: CorralError) -> bool:
        """Whether the client expects this error in a stream, even before the answer has begun."""
        return False

    def allow_parallel_calls(self) -> None:  # noqa: B027
        """The reply keeps all of its calls, whatever the request said."""

    async def before_last(self) -> None:  # noqa: B027
        """Runs before the client gets the end of the answer."""


class ChatWriter(Writer):
    """A writer that works from the typed reply. A dialect fills in the `write_` methods."""

    def __init__(self, model: str, chat: Chat) -> None:
        self.model = model
        """Becomes the model that answered."""
        self.calls = 0
        self._one_call_only = not chat.parallel_tool_calls
        self._source = tags_in_question(chat)
        self._thinking_tags = ThinkingStream(chat, model)
        self._has_begun = False

    @abstractmethod
    def write_whole(self, response: ModelResponse) -> bytes: ...

    def write_start(self) -> bytes:
        return b""

    @abstractmethod
    def write_thinking(self, text: str) -> bytes: ...

    @abstractmethod
    def write_text(self, text: str, logprobs: Sequence[Logprob]) -> bytes: ...

    @abstractmethod
    def write_call(self, call: ToolCall) -> bytes: ...

    @abstractmethod
    def write_end(self, last: ModelResponse) -> bytes: ...

    def allow_parallel_calls(self) -> None:
        self._one_call_only = False

    def whole(self, lines: str) -> bytes:
        [response] = read_responses(lines)
        said = response.message
        thinking, text = split_thinking(said.text, self._source)
        calls = said.all(ToolCall)[: 1 if self._one_call_only else None]
        self.model, self.calls, self.has_ended = response.model or self.model, len(calls), True
        return self.write_whole(replace(response, message=assistant(text, said.thinking + thinking, calls)))

    def pieces(self, lines: str) -> bytes:
        written = b""
        for piece in read_responses(lines):
            if not self._has_begun:
                self._has_begun, self.model = True, piece.model or self.model
                self._thinking_tags.model = self.model
                written += self.write_start()
            for part in piece.message.parts:
                if type(part) is Text:
                    written += self._split(*self._thinking_tags.feed(part.text), piece.logprobs)
                elif type(part) is Thinking:
                    written += self._split(*self._thinking_tags.feed("", part.text))
                elif type(part) is ToolCall and not (self._one_call_only and self.calls):
                    self.calls += 1
                    written += self._split(*self._thinking_tags.flush()) + self.write_call(part)
            if piece.finish_reason:
                self.has_ended = True
                written += self._split(*self._thinking_tags.flush()) + self.write_end(piece)
        return written

    def _split(self, thinking: str, text: str, logprobs: Sequence[Logprob] = ()) -> bytes:
        written = self.write_thinking(thinking) if thinking else b""
        return written + self.write_text(text, logprobs) if text or logprobs else written


@dataclass(frozen=True, slots=True)
class RawRequest:
    """A body that is already in the form that services pass each other."""

    endpoint: Endpoint.ValueType
    body_json: str
    has_messages: bool
    has_tools: bool


@dataclass(slots=True)
class ClientRequest:
    model: str
    content: Chat | Prompt | EmbeddingRequest | RawRequest
    writer: Writer
    """It outlives the request, so it keeps no more of the body than it must."""
    stream: bool = False
    user: str = ""
    ignored: Sequence[str] = ()
    """The names of what the client sent to no effect."""
