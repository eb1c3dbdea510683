"""Whose fault a failed call is. The status does not say: many a 500 is the request's or the model's.

One table serves all engines, since Ollama from 0.30 passes llama.cpp's words on.
"""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from corral.api.errors import Code, CorralError


class Kind(StrEnum):
    REQUEST = "request"
    CONTEXT_OVERFLOW = "context_overflow"
    MODEL_OUTPUT = "model_output"
    UNREACHABLE = "unreachable"
    SILENT = "silent"
    BUSY = "busy"
    MISSING = "missing"
    OUT_OF_MEMORY = "out_of_memory"
    UNFINISHED = "unfinished"
    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    HOST_ERROR = "host_error"


_FINAL = (Kind.REQUEST, Kind.CONTEXT_OVERFLOW, Kind.MODEL_OUTPUT)
_MAX_CHARS = 300

_OVERFLOW = re.compile(
    r"exceeds? the (available |maximum )?context|longer than the context|too large to process"
    r"|maximum context length|longer than the maximum model length|greater than max_(model_len|total_tokens)"
    r"|larger than the max context size"
)
_BAD_REQUEST = re.compile(
    r"must be of type|invalid format|invalid JSON schema|does not support|illegal base64"
    r"|input is not supported|logprobs is not supported|Jinja Exception|Failed to load image"
)
_BAD_OUTPUT = re.compile(
    r"^(unexpected )?EOF$|^invalid character|^unexpected end of JSON|error parsing tool call"
    r"|failed to parse (JSON|XML)|XML syntax error|empty function name|^tool .* not found"
    r"|invalid tool call arguments|does not match the expected \S+ format|Failed to parse input at pos"
)
_NO_SUCH_MODEL = re.compile(r"^model (is not loaded|.* not found)$")  # a llama.cpp router says so with a 400
# Ollama gives a 400 for whatever goes wrong while it embeds.
_RUNNER_GONE = re.compile(
    r"^do embedding request|^error reading embed response|unexpected server status|runner process"
    r"|llama-server process|^health resp"
)
_NO_MEMORY = re.compile(r"requires more (system|gpu) memory|out of memory|(unable|failed) to allocate", re.I)
_ABOUT_THE_HOST = (401, 403, 405, 407, 408)  # from a proxy in front of it, or its check of the Host header


class Fault(Exception):
    def __init__(self, kind: Kind, text: str, status: int = 0) -> None:
        self.kind, self.status = kind, status
        self.text = " ".join(text[:_MAX_CHARS].replace("\0", " ").split()).rstrip(".")
        super().__init__(self.text)

    @property
    def is_final(self) -> bool:
        """Another host would say the same."""
        return self.kind in _FINAL


def classify(status: int, text: str) -> Fault:
    """An error line inside a stream counts as a 500."""
    return Fault(_kind_of(status, text), text or f"it answered {status}", status)


def error_text(reply: Mapping[str, Any]) -> str:
    error = reply.get("error") or reply.get("message") or reply.get("detail") or ""
    return str(error.get("message", "") if isinstance(error, dict) else error)


def _kind_of(status: int, text: str) -> Kind:
    if status == 500 and _BAD_OUTPUT.search(text):  # first, since the text may quote the model
        return Kind.MODEL_OUTPUT
    if _OVERFLOW.search(text):
        return Kind.CONTEXT_OVERFLOW
    if status == 404 or _NO_SUCH_MODEL.match(text):
        return Kind.MISSING
    if status == 400 and _RUNNER_GONE.search(text):
        return Kind.HOST_ERROR
    if status in (429, 503):
        return Kind.BUSY
    if (400 <= status < 500 and status not in _ABOUT_THE_HOST) or status == 501 or _BAD_REQUEST.search(text):
        return Kind.REQUEST
    return Kind.OUT_OF_MEMORY if _NO_MEMORY.search(text) else Kind.HOST_ERROR


def overflow_error(host: str, model: str, window: int, remedy: str) -> CorralError:
    """`window` is 0 if the host does not tell it. `remedy` is what an admin could do, if anything."""
    size = f" ({window} tokens)" if window else ""
    advice = f"shorten it, or have an admin {remedy}" if remedy else "shorten it"
    message = f"The input length exceeds the context length of {model}{size} on {host}; {advice}."
    details = {"reason": Kind.CONTEXT_OVERFLOW.value} | ({"window": str(window)} if window else {})
    return CorralError(Code.INVALID_ARGUMENT, message, details)


def final_error(fault: Fault, host: str, model: str) -> CorralError:
    if fault.kind is Kind.MODEL_OUTPUT:
        message = f"{host} could not parse what {model} wrote: {fault.text}."
        return CorralError(Code.ABORTED, message, {"reason": fault.kind})
    details = {"http-status": str(fault.status)} if 400 < fault.status < 500 else {}
    return CorralError(Code.INVALID_ARGUMENT, f"{host} refused the request: {fault.text}.", details)
