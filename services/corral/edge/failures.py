"""Errors, in the shape that each API's clients expect."""

import json
from typing import Any

from starlette.responses import Response

from corral.api.errors import Code, CorralError
from corral.common.attempts import placement_of
from corral.edge.placements import placement_headers

_OPENAI_PATHS = ("/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses")
# Clients act on these codes: on the first, they compact their history.
_OPENAI_CODES = {
    "context_overflow": "context_length_exceeded",
    "model_not_found": "model_not_found",
    "previous_response_not_found": "previous_response_not_found",
}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def error_body(path: str, error: CorralError) -> dict[str, Any]:
    if path.startswith("/api/"):
        return ollama_error(error)
    if path.startswith("/v1/messages"):
        return anthropic_error(error)
    return openai_error(error) if path.startswith(_OPENAI_PATHS) else _own_error(error, error.code.value)


def ollama_error(error: CorralError) -> dict[str, Any]:
    return {"error": error.message}


def openai_error(error: CorralError) -> dict[str, Any]:
    reason = error.reason or ("model_not_found" if error.code is Code.NOT_FOUND else "")
    return _own_error(error, _OPENAI_CODES.get(reason, error.code.value))


def _own_error(error: CorralError, code: str) -> dict[str, Any]:
    kind = "invalid_request_error" if error.http_status < 500 else "server_error"
    about = {"message": error.message, "code": code, "reason": error.reason or None}
    return {"error": about | {"type": kind, "param": None}}


def anthropic_error(error: CorralError) -> dict[str, Any]:
    status = error.http_status
    kind = _ANTHROPIC_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    # This API has no code for an overflow, so its clients look for these words.
    start = "prompt is too long: " if error.reason == "context_overflow" else ""
    return {"type": "error", "error": {"type": kind, "message": start + error.message}}


def error_response(path: str, error: CorralError) -> Response:
    headers = placement_headers(placement_of(error))
    if "retry-after" in error.details:
        headers["Retry-After"] = error.details["retry-after"]
    if error.reason == "budget_spent":  # OpenAI's and Anthropic's SDKs would try again at once
        headers["X-Should-Retry"] = "false"
    if error.http_status == 401:  # never Basic, or browsers would keep the key and send it for any page
        headers["WWW-Authenticate"] = "Bearer"
    return Response(json.dumps(error_body(path, error)), error.http_status, headers, "application/json")
