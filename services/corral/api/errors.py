"""The one error that crosses corral's boundaries, and how HTTP spells its codes."""

from collections.abc import Mapping
from enum import StrEnum


class Code(StrEnum):
    """gRPC's status codes."""

    CANCELLED = "cancelled"
    UNKNOWN = "unknown"
    INVALID_ARGUMENT = "invalid_argument"
    DEADLINE_EXCEEDED = "deadline_exceeded"
    NOT_FOUND = "not_found"
    ALREADY_EXISTS = "already_exists"
    PERMISSION_DENIED = "permission_denied"
    RESOURCE_EXHAUSTED = "resource_exhausted"
    FAILED_PRECONDITION = "failed_precondition"
    ABORTED = "aborted"
    OUT_OF_RANGE = "out_of_range"
    UNIMPLEMENTED = "unimplemented"
    INTERNAL = "internal"
    UNAVAILABLE = "unavailable"
    DATA_LOSS = "data_loss"
    UNAUTHENTICATED = "unauthenticated"


_STATUS_OF_CODE = {
    Code.CANCELLED: 499,
    Code.INVALID_ARGUMENT: 400,
    Code.OUT_OF_RANGE: 400,
    Code.UNAUTHENTICATED: 401,
    Code.PERMISSION_DENIED: 403,
    Code.NOT_FOUND: 404,
    Code.ALREADY_EXISTS: 409,
    Code.FAILED_PRECONDITION: 409,
    Code.ABORTED: 409,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.UNIMPLEMENTED: 501,
    Code.UNAVAILABLE: 503,
    Code.DEADLINE_EXCEEDED: 504,
}
_STATUS_OF_REASON = {"too_large": 413, "model_output": 502}


class CorralError(Exception):
    """A failure to tell the caller about. `message` is one line: the cause, then the next step.

    `details` are for programs: `reason` is a word, and `retry-after` a number of seconds.
    """

    def __init__(self, code: Code, message: str, details: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = dict(details or {})

    @property
    def reason(self) -> str:
        return self.details.get("reason", "")

    @property
    def http_status(self) -> int:
        if "http-status" in self.details:  # a host's own status, passed through
            return int(self.details["http-status"])
        return _STATUS_OF_REASON.get(self.reason) or _STATUS_OF_CODE.get(self.code, 500)
