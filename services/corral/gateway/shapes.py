"""What a host's JSON must look like, in the fields that corral reads. Any other field passes unseen."""

from typing import Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corral.api.errors import CorralError
from corral.common.jsontext import MAX_DEPTH, MAX_VALUES, check_nesting
from corral.gateway.faults import Fault, Kind

Reply = dict[str, Any]

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$", max_length=1000)]
Tokens = Annotated[int, Field(ge=0, le=10**8)]
Window = Annotated[int, Field(ge=0, lt=2**31)]
Size = Annotated[int, Field(ge=0, lt=2**63)]
_Nanoseconds = Annotated[int, Field(ge=0, le=10**15)]
# A time that is measured from a moment which never came overflows in Go. `AnswerReader.usage` bounds these.
_PhaseNanoseconds = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)  # frozen, or each default would be copied


ShapeT = TypeVar("ShapeT", bound=Shape)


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


_Float32 = Annotated[float, Field(gt=-1e38, lt=1e38)]
Vector = Annotated[list[_Float32], Field(fail_fast=True)]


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


_TOKEN_KEYS, _MESSAGE_KEYS = {"model", "created_at", "message", "done"}, {"role", "content"}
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


def parse_reply(line: bytes) -> Reply:
    if len(line) > 2 * MAX_DEPTH:
        _check_structure(line)
    try:
        reply = orjson.loads(line)
    except orjson.JSONDecodeError:
        reply = None
    if not isinstance(reply, dict):
        raise Fault(Kind.MALFORMED, "its answer is not a JSON object")
    return reply


def _check_structure(line: bytes) -> None:
    """A model can be asked to write such a line, so it is not for certain the host's own fault."""
    if len(line) > MAX_VALUES and line.count(b"[") + line.count(b"{") > MAX_VALUES:
        raise Fault(Kind.OVERSIZED, f"its answer has over {MAX_VALUES:,} lists and objects")
    try:
        check_nesting(line, "its answer")
    except CorralError as error:
        raise Fault(Kind.OVERSIZED, error.message) from None


def check_reply(path: str, reply: Reply) -> None:
    """For the encoding between services, which is Ollama's."""
    if not (path == "/api/chat" and _is_plain_token(reply)):
        checked(_SHAPES[path], reply)


def _is_plain_token(reply: Reply) -> bool:
    """Nearly every line of a chat is one, and this costs a fraction of checking its shape."""
    message = reply.get("message")
    return (
        reply.keys() == _TOKEN_KEYS
        and reply["done"] is False
        and type(reply["model"]) is str
        and type(message) is dict
        and message.keys() == _MESSAGE_KEYS
        and type(message["content"]) is str
    )


def checked(shape: type[ShapeT], reply: Reply) -> ShapeT:
    try:
        value: ShapeT = shape.__pydantic_validator__.validate_python(reply)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise Fault(Kind.MALFORMED, f"in its answer, `{field}` is missing or invalid") from None
    return value


def check_vectors(vectors: list[list[float]], texts: int) -> None:
    """Callers pair vectors with texts by position."""
    if len(vectors) != texts or len(set(map(len, vectors))) > 1:
        raise Fault(Kind.HOST_ERROR, f"it did not give {texts} embeddings of one length")
