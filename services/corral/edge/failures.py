"""Errors, in the shape that each API's clients expect."""

import json
from typing import Any

from starlette.responses import Response

from corral.api.errors import CorralError
from corral.common.attempts import placement_of
from corral.edge.placements import placement_headers


def error_body(path: str, error: CorralError) -> dict[str, Any]:
    if path.startswith("/api/"):
        return {"error": error.message}
    # One shape serves corral's own routes and OpenAI's clients.
    kind = "invalid_request_error" if error.http_status < 500 else "server_error"
    return {
        "error": {
            "message": error.message,
            "code": error.code.value,
            "reason": error.reason or None,
            "type": kind,
            "param": None,
        }
    }


def error_response(path: str, error: CorralError) -> Response:
    headers = placement_headers(placement_of(error))
    if "retry-after" in error.details:
        headers["Retry-After"] = error.details["retry-after"]
    if error.http_status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(json.dumps(error_body(path, error)), error.http_status, headers, "application/json")
