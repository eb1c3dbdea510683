"""What all REST bodies share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, model_validator

_MOST_FIELDS = 100


def examples(*bodies: dict[str, Any]) -> ConfigDict:
    """For the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": [*bodies]})


class Reply(BaseModel):
    """Unknown fields are ignored, so that a client outlives the server that it was written for."""

    model_config = ConfigDict(use_attribute_docstrings=True)


def _stop_at_first_problem(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
        for key, inner in schema.items():
            if key != "default":
                _stop_at_first_problem(inner)


class Request(BaseModel):
    """Unknown fields are refused: a misspelt one must not pass in silence."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    # Each problem that pydantic reports takes a kilobyte, and a small body can have a million of them.
    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"it has {len(given)} fields, most of them unknown")
        return given

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> Any:
        _stop_at_first_problem(schema := handler(source))
        return schema


class FailedAttempt(Reply):
    """One try of a host that gave no answer."""

    host: str
    kind: str
    """One word, such as `unreachable`, `busy` or `request`."""
    error: str


class Placement(Reply):
    """Which host served a call, and why that one."""

    host: str
    reason: str
    failed_attempts: list[FailedAttempt] = []
    """The tries of this call that failed, in order."""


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
