"""What each route's reply must look like."""

from typing import Annotated, Any

from pydantic import Field

from corral.gateway.shapes import Name, Reply, Shape, Size, Tokens, Vector, Window, checked

_Nanoseconds = Annotated[int, Field(ge=0, le=10**15)]
# A time that is measured from a moment which never came overflows in Go. `AnswerReader.usage` bounds these.
_PhaseNanoseconds = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class _Function(Shape):
    name: str
    arguments: dict[str, Any] | None = None


class _ToolCall(Shape):
    function: _Function


class _Message(Shape):
    content: str = ""
    thinking: str = ""
    tool_calls: Annotated[list[_ToolCall], Field(fail_fast=True)] | None = None


class _Counted(Shape):
    model: str = ""
    done_reason: Name = ""
    prompt_eval_count: Tokens = 0
    prompt_eval_cached_count: Tokens = 0
    eval_count: Tokens = 0
    total_duration: _Nanoseconds = 0
    load_duration: _PhaseNanoseconds = 0
    prompt_eval_duration: _PhaseNanoseconds = 0
    eval_duration: _PhaseNanoseconds = 0


class _Written(_Counted):
    done: bool
    thinking: str = ""
    response: str = ""
    message: _Message = _Message()
    logprobs: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | None = None


class _Embedded(_Counted):
    embeddings: Annotated[list[Vector], Field(fail_fast=True)]


class _EmbeddedOne(_Counted):
    embedding: Vector


class _Entry(Shape):
    name: Name
    digest: Name
    modified_at: str = ""
    size: Size | None = None
    size_vram: Size | None = None
    context_length: Window | None = None


class _Listing(Shape):
    models: Annotated[list[_Entry], Field(fail_fast=True)] | None


class _Shown(Shape):
    capabilities: Annotated[list[Name], Field(fail_fast=True)] | None = None
    parameters: str | None = None
    modelfile: str | None = None
    model_info: dict[str, Any] | None = None


class _Progress(Shape):
    status: str = ""
    total: Size = 0
    completed: Size = 0


class _Version(Shape):
    version: Name = ""


_SHAPES: dict[str, type[Shape]] = {
    "/api/chat": _Written,
    "/api/generate": _Written,
    "/api/embed": _Embedded,
    "/api/embeddings": _EmbeddedOne,
    "/api/tags": _Listing,
    "/api/ps": _Listing,
    "/api/show": _Shown,
    "/api/pull": _Progress,
    "/api/version": _Version,
}


def check_reply(path: str, reply: Reply) -> None:
    checked(_SHAPES[path], reply)
