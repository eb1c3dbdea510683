"""Fills in one call's record as the call goes on. This is the relay's hot path."""

import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

import orjson

from corral.api.chat import TokenUsage
from corral.api.errors import CorralError
from corral.common.attribution import label
from corral.common.call_records import RECORDED, CallRecord
from corral.common.database import storable
from corral.common.errors import internal
from corral.gateway.faults import Fault
from corral.gateway.ollama_format.answers import AnswerReader
from corral.gateway.ollama_format.bodies import WRITING_PATHS
from corral.gateway.scheduling.tickets import Grant

_LONGEST_TEXT = 1 << 20
_CLIENT_LEFT = 499


class KeptText:
    """A call's prompt and answer, for a team whose prompts are kept. Vectors are left out."""

    def __init__(self, path: str, prompt: str) -> None:
        self.prompt = _cut(prompt)
        self._reader = AnswerReader(path, merging=True) if path in WRITING_PATHS else None
        self.answer = ""

    def add(self, lines: str) -> None:
        if self._reader and self._reader.kept_bytes <= _LONGEST_TEXT:
            self._reader.read(lines.encode())

    def finish(self, error: BaseException | None) -> None:
        lines = self._reader.merged_line() if self._reader and self._reader.line_count else b""
        if isinstance(error, CorralError):
            lines += orjson.dumps({"error": error.message})
        self.answer, self._reader = _cut(lines.decode().strip()), None


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return storable(text)
    half = _LONGEST_TEXT // 2  # a chat's last message matters as much as its first
    return storable(f"{text[:half]}[{len(text) - _LONGEST_TEXT:,} characters left out]{text[-half:]}")


class Recording:
    """A block around one call. However the block is left, the record is handed on."""

    __slots__ = ("_answered", "_began", "_hand_on", "_last_try_seconds", "record", "text")

    def __init__(self, record: CallRecord, hand_on: Callable[["Recording"], None]) -> None:
        self.record, self._hand_on = record, hand_on
        self.text: KeptText | None = None
        self._began, self._answered, self._last_try_seconds = time.monotonic(), False, 0.0

    def __enter__(self) -> Self:
        return self

    def granted(self, model: str, grant: Grant) -> None:
        record = self.record
        record.model, record.host, record.host_reason = model, grant.host, grant.reason.value
        record.wait_seconds = time.monotonic() - self._began - record.host_seconds

    def first_token(self) -> None:
        self.record.first_token_seconds = time.monotonic() - self._began

    def released(self, used: TokenUsage, finish_reason: str, *, answered: bool) -> None:
        record = self.record
        self._answered, self._last_try_seconds, record.reason = (
            answered,
            used.host_seconds,
            label(finish_reason),
        )
        record.host_seconds += used.host_seconds
        record.load_seconds += used.load_seconds
        record.prompt_tokens += used.prompt_tokens
        record.cached_tokens += used.cached_tokens
        record.output_tokens += used.output_tokens

    def try_failed(self, fault: Fault) -> None:
        record, self._answered = self.record, False
        attempt = {
            "host": record.host,
            "host_reason": record.host_reason,
            "model": record.model,
            "kind": fault.kind.value,
            "error": "" if fault.is_final else label(fault.text),  # it may quote the prompt or the answer
            "seconds": self._last_try_seconds,
        }
        record.failed_attempts_json = orjson.dumps(
            [*orjson.loads(record.failed_attempts_json), attempt]
        ).decode()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        record = self.record
        record.seconds = time.monotonic() - self._began
        if not record.host:
            record.wait_seconds = record.seconds
        if isinstance(error, CorralError):
            record.end_with(error)
            error.details[RECORDED] = "1"
        elif isinstance(error, Exception):
            record.end_with(internal())
        elif error and not self._answered:
            record.outcome, record.status, record.reason = "cancelled", _CLIENT_LEFT, ""
        if self.text:
            self.text.finish(error)
        self._hand_on(self)
