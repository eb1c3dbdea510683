"""Whose fault a failed call is. Ollama's status does not say: many a 500 is the request's or the model's."""

import re
from enum import StrEnum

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
)
_BAD_REQUEST = re.compile(
    r"must be of type|invalid format|invalid JSON schema|does not support|illegal base64"
)
_BAD_OUTPUT = re.compile(
    r"^(unexpected )?EOF$|^invalid character|^unexpected end of JSON|error parsing tool call"
    r"|failed to parse (JSON|XML)|XML syntax error|empty function name|^tool .* not found"
    r"|invalid tool call arguments"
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


def _kind_of(status: int, text: str) -> Kind:
    if status == 500 and _BAD_OUTPUT.search(text):  # first, since the text may quote the model
        return Kind.MODEL_OUTPUT
    if _OVERFLOW.search(text):
        return Kind.CONTEXT_OVERFLOW
    if status == 404:
        return Kind.MISSING
    if status in (429, 503):
        return Kind.BUSY
    if (400 <= status < 500 and status not in _ABOUT_THE_HOST) or _BAD_REQUEST.search(text):
        return Kind.REQUEST
    return Kind.OUT_OF_MEMORY if _NO_MEMORY.search(text) else Kind.HOST_ERROR


def final_error(fault: Fault, host: str, model: str, num_ctx: int) -> CorralError:
    if fault.kind is Kind.CONTEXT_OVERFLOW:
        advice = "shorten it, or have an admin raise `num_ctx`"
        window = f"{model} ({num_ctx} tokens) on {host}"
        message = f"The input length exceeds the context length of {window}; {advice}."
        return CorralError(Code.INVALID_ARGUMENT, message, {"reason": fault.kind})
    if fault.kind is Kind.MODEL_OUTPUT:
        message = f"{host} could not parse what {model} wrote: {fault.text}."
        return CorralError(Code.ABORTED, message, {"reason": fault.kind})
    details = {"http-status": str(fault.status)} if 400 < fault.status < 500 else {}
    return CorralError(Code.INVALID_ARGUMENT, f"{host} refused the request: {fault.text}.", details)
