"""What a route tells the middleware about its request, for the log line and the record."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.types import Scope

from corral.api.errors import CorralError
from corral.common.trust import Caller
from corral.edge.failures import error_body

_KEY = "corral.notes"


@dataclass(slots=True)
class RequestNotes:
    model: str = ""
    host: str = ""
    error: CorralError | None = None
    write_failure: Callable[[CorralError], bytes] | None = None
    """How the client's dialect ends a stream with an error."""

    def fail(self, error: CorralError) -> None:
        # A copy, since the error's frames hold the request, and would form a cycle with it.
        self.error = CorralError(error.code, error.message, error.details)

    def end_of_stream(self, path: str, error: CorralError) -> bytes:
        if self.write_failure:
            return self.write_failure(error)
        body = json.dumps(error_body(path, error))
        return (f"{body}\n" if path.startswith("/api/") else f"event: error\ndata: {body}\n\n").encode()

    def log_line(self, scope: Scope, caller: Caller, status: int, seconds: float) -> dict[str, Any]:
        """It has the route's pattern, since a path may name a person, and a log cannot be erased."""
        line = {
            "request_id": caller.attribution.request_id,
            "method": scope["method"],
            "route": getattr(scope.get("route"), "path", caller.attribution.route),
            "status": status,
            "seconds": round(seconds, 4),
            "team": caller.team,
            "key_id": caller.attribution.key_id,
            "client": (scope.get("client") or ("",))[0],
        }
        if self.model:
            line["model"], line["host"] = self.model, self.host
        if self.error:
            line["reason"] = self.error.reason or self.error.code.value
        return line


def begin_notes(scope: Scope) -> RequestNotes:
    notes = scope[_KEY] = RequestNotes()
    return notes


def notes_of(scope: Scope) -> RequestNotes:
    notes: RequestNotes = scope[_KEY]
    return notes
