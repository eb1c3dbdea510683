"""What all REST bodies share."""

from typing import Any

from pydantic import BaseModel, ConfigDict


def examples(*bodies: dict[str, Any]) -> ConfigDict:
    """For the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": [*bodies]})


class Reply(BaseModel):
    """Unknown fields are ignored, so that a client outlives the server that it was written for."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Request(BaseModel):
    """Unknown fields are refused: a misspelt one must not pass in silence."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Placement(Reply):
    """Which host served a call, and why that one."""

    host: str
    reason: str


class Usage(Reply):
    prompt_tokens: int = 0
    output_tokens: int = 0
    host_seconds: float = 0


class ErrorDetail(Reply):
    message: str
    """One line: the cause, then the next step."""
    code: str
    """A gRPC status code in lower case, such as `not_found`."""
    reason: str | None = None
    """A finer word, such as `context_overflow`."""


class ErrorReply(Reply):
    error: ErrorDetail
