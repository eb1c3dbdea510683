"""A reply in OpenAI's API, as pieces of the typed chat."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from corral.api.chat import Chat, Embeddings, Logprob, ModelResponse, TokenUsage, ToolCall, assistant
from corral.api.errors import CorralError
from corral.common.answer_memory import AnswerMemory
from corral.common.jsontext import parse_object
from corral.gateway.faults import Fault, Kind, classify, error_text
from corral.gateway.shapes import Shape, Tokens, Vector, checked, parse_reply

_Milliseconds = Annotated[float, Field(ge=0, le=1e9)]
_LEAST_LOGPROB = -9999.0  # what OpenAI's API gives for a token that is all but impossible
_MOST_CALLS = 10_000


class _Function(Shape):
    name: str | None = None
    arguments: str | None = None


class _CallPiece(Shape):
    index: int | None = None
    function: _Function = _Function()


class _Delta(Shape):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: Annotated[list[_CallPiece], Field(fail_fast=True)] | None = None


class _Logprob(Shape):
    token: str = ""
    logprob: float | None = None
    bytes: Annotated[list[int], Field(fail_fast=True)] | None = None
    top_logprobs: Annotated[list["_Logprob"], Field(fail_fast=True)] | None = None


class _Logprobs(Shape):
    content: Annotated[list[_Logprob], Field(fail_fast=True)] | None = None
    # A completion's may come as parallel lists instead.
    tokens: Annotated[list[str], Field(fail_fast=True)] | None = None
    token_logprobs: Annotated[list[float | None], Field(fail_fast=True)] | None = None
    top_logprobs: Annotated[list[dict[str, float] | None], Field(fail_fast=True)] | None = None


class _Choice(Shape):
    delta: _Delta | None = None
    message: _Delta | None = None
    text: str | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _PromptDetails(Shape):
    cached_tokens: Tokens | None = None


class _Usage(Shape):
    prompt_tokens: Tokens = 0
    completion_tokens: Tokens | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Timings(Shape):
    """llama.cpp's."""

    prompt_ms: _Milliseconds = 0
    predicted_ms: _Milliseconds = 0


class _Chunk(Shape):
    choices: Annotated[list[_Choice], Field(fail_fast=True)] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None


class _Embedding(Shape):
    index: int = 0
    embedding: Vector


class _Embeddings(Shape):
    data: Annotated[list[_Embedding], Field(fail_fast=True)]
    usage: _Usage | None = None


_NOTHING = _Delta()


@dataclass
class _PartialCall:
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyReader:
    """Reads one reply to a chat or a completion: server-sent events, or one whole object."""

    def __init__(self, asked: Chat, model: str, memory: AnswerMemory) -> None:
        self._alternatives, self._model, self._memory = asked.top_logprobs or 0, model, memory
        self._calls: dict[int, _PartialCall] = {}
        self._usage, self._timings = _Usage(), _Timings()
        self._finish_reason = ""
        self._began = time.monotonic()
        self.chunk_count = 0

    def read(self, lines: bytes) -> Iterator[ModelResponse]:
        for line in lines.split(b"\n"):
            if not line.startswith((b"data:", b"{")):  # a blank line, a comment, or an event's name
                continue
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                self._finish_reason = self._finish_reason or "stop"
            elif data and (piece := self._read_chunk(parse_reply(data))):
                yield piece

    def _read_chunk(self, reply: dict[str, Any]) -> ModelResponse | None:
        if reply.get("error") or reply.get("object") == "error":
            raise classify(_status_in(reply), error_text(reply))
        chunk = checked(_Chunk, reply)
        self._usage, self._timings = chunk.usage or self._usage, chunk.timings or self._timings
        if not chunk.choices:
            return None
        self.chunk_count += 1
        choice = chunk.choices[0]
        delta = choice.delta or choice.message or _NOTHING
        self._finish_reason = choice.finish_reason or self._finish_reason
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)
        text, thinking = delta.content or choice.text or "", delta.reasoning or delta.reasoning_content or ""
        logprobs = _logprobs(choice.logprobs, self._alternatives) if choice.logprobs else ()
        if not (text or thinking or logprobs):
            return None
        return ModelResponse(assistant(text, thinking), logprobs=logprobs, model=self._model)

    def _add_to_call(self, piece: _CallPiece) -> None:
        name, arguments = piece.function.name or "", piece.function.arguments or ""
        # Without an index, a name starts the next call.
        index = len(self._calls) - (not name) if piece.index is None else piece.index
        call = self._calls.setdefault(index, _PartialCall())
        if len(self._calls) > _MOST_CALLS:
            raise Fault(Kind.OVERSIZED, f"its answer has over {_MOST_CALLS:,} tool calls")
        call.name = call.name or name
        call.arguments.append(arguments)
        self._memory.keep(len(arguments))

    def ending(self) -> Iterator[ModelResponse]:
        """The calls, which are whole only now, and the last piece. Nothing if the reply is unfinished."""
        if not self.chunk_count:
            raise Fault(Kind.MALFORMED, "its answer is no completion in OpenAI's API")
        if self._finish_reason in ("abort", "error"):
            raise Fault(Kind.HOST_ERROR, f"it ended the answer with `{self._finish_reason}`")
        if not self._finish_reason:
            return
        cut_off = self._finish_reason == "length"
        if calls := list(self._whole_calls(cut_off)):
            yield ModelResponse(assistant(calls=calls), model=self._model)
        yield ModelResponse(assistant(), "length" if cut_off else "stop", self._spent(), model=self._model)

    def _whole_calls(self, cut_off: bool) -> Iterator[ToolCall]:
        for number, call in enumerate(self._calls.values(), 1):
            text, may_be_cut = "".join(call.arguments).strip(), cut_off and number == len(self._calls)
            try:
                arguments = parse_object(text or ("" if may_be_cut else "{}"), "a call's `arguments`")
            except CorralError as error:
                if may_be_cut:
                    return
                raise Fault(Kind.MODEL_OUTPUT, error.message) from None
            if not call.name:
                raise Fault(Kind.MODEL_OUTPUT, "a call names no tool")
            yield ToolCall(call.name, arguments, f"call_{secrets.token_hex(4)}")

    def _spent(self) -> TokenUsage:
        usage = self._usage
        return TokenUsage(
            prompt_tokens=usage.prompt_tokens,
            output_tokens=self.chunk_count if usage.completion_tokens is None else usage.completion_tokens,
            cached_tokens=(usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens) or 0,
            host_seconds=time.monotonic() - self._began,
            prompt_seconds=self._timings.prompt_ms / 1000,
            output_seconds=self._timings.predicted_ms / 1000,
        )


def _status_in(reply: dict[str, Any]) -> int:
    """An error inside a stream names the status that it would have had."""
    code = (error if isinstance(error := reply.get("error"), dict) else reply).get("code")
    return code if isinstance(code, int) and 400 <= code < 600 else 500


def _logprobs(given: _Logprobs, alternatives: int) -> tuple[Logprob, ...]:
    if given.content is not None:
        return tuple(_logprob(each, alternatives) for each in given.content)
    tops = (each or {} for each in given.top_logprobs or ())
    return tuple(
        Logprob(token, _finite(logprob), alternatives=_likeliest(next(tops, {}), alternatives))
        for token, logprob in zip(given.tokens or (), given.token_logprobs or (), strict=False)
    )


def _logprob(given: _Logprob, alternatives: int = 0) -> Logprob:
    others = tuple(map(_logprob, (given.top_logprobs or [])[:alternatives]))
    return Logprob(given.token, _finite(given.logprob), given.bytes, others)


def _likeliest(by_token: dict[str, float], count: int) -> tuple[Logprob, ...]:
    ranked = sorted(by_token.items(), key=lambda pair: -pair[1])
    return tuple(Logprob(token, logprob) for token, logprob in ranked[:count])


def _finite(logprob: float | None) -> float:
    """JSON has no minus infinity, so servers write null for it."""
    return _LEAST_LOGPROB if logprob is None else logprob


def read_embeddings(text: bytes) -> Embeddings:
    reply = checked(_Embeddings, parse_reply(text))
    vectors = [each.embedding for each in sorted(reply.data, key=lambda each: each.index)]
    return Embeddings(vectors, TokenUsage(prompt_tokens=reply.usage.prompt_tokens if reply.usage else 0))
