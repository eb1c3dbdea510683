"""Parses a host's JSON, and checks the fields that corral reads. Any other field passes unseen."""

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
_Float32 = Annotated[float, Field(gt=-1e38, lt=1e38)]
Vector = Annotated[list[_Float32], Field(fail_fast=True)]


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)  # frozen, or each default would be copied


ShapeT = TypeVar("ShapeT", bound=Shape)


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


def checked(shape: type[ShapeT], reply: Reply) -> ShapeT:
    try:
        value: ShapeT = shape.__pydantic_validator__.validate_python(reply)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise Fault(Kind.MALFORMED, f"in its answer, `{field}` is missing or invalid") from None
    return value
