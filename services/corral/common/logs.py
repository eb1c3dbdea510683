"""Logs go to stderr: JSON lines for a collector, plain lines for a terminal."""

import asyncio
import atexit
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
import structlog
from opentelemetry import trace
from structlog.typing import EventDict, Processor

from corral.common.config import Config
from corral.common.secrets import Redactor, secrets_of
from corral.common.trust import current_caller

# Some of these would log whole messages at `debug`.
_CHATTY_LIBRARIES = (
    "alembic",
    "dbos",
    "grpc",
    "httpcore",
    "httpcore2",
    "httpx",
    "httpx2",
    "sse_starlette",
    "urllib3",
    "uvicorn",
)
# These log a traceback for each stray line of a server, or flaw of a file. We report the cause ourselves.
_NOISY_LIBRARIES = ("mcp", "pypdf")
_GATHER_SECONDS = 0.1

log = structlog.get_logger()


class _Formatter(structlog.stdlib.ProcessorFormatter):
    redact = Redactor()

    def format(self, record: logging.LogRecord) -> str:
        return self.redact(super().format(record))


def _add_origin(_: object, __: str, line: EventDict) -> EventDict:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        line.update(trace_id=trace.format_trace_id(span.trace_id), span_id=trace.format_span_id(span.span_id))
    caller = current_caller()
    if caller.run_id:
        line.setdefault("run_id", caller.run_id)
    if caller.attribution.request_id:
        line.setdefault("request_id", caller.attribution.request_id)
    return line


class _RequestLines:
    """Buffers the log lines of requests.

    Through `logging`, each would add a fifth to a relayed call's CPU.
    """

    def __init__(self) -> None:
        self.is_in_use = False
        self._lines: list[bytes] = []

    def add(self, line: dict[str, Any]) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self.write)
        line.update(event="request", level="info", timestamp=datetime.now(UTC))
        self._lines.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))

    def write(self) -> None:
        if lines := self._lines:
            self._lines = []
            with suppress(OSError):  # as `logging` does, when nobody reads the log any more
                sys.stderr.write(_Formatter.redact(b"".join(lines).decode()))


_request_lines = _RequestLines()
atexit.register(_request_lines.write)


def log_request(line: dict[str, Any], span: trace.Span) -> None:
    if (context := span.get_span_context()).is_valid:
        line["trace_id"] = trace.format_trace_id(context.trace_id)
    if _request_lines.is_in_use:
        _request_lines.add(line)
    else:
        log.info("request", **line)


def hide_secrets_of(config: Config) -> None:
    _Formatter.redact = Redactor(secrets_of(config))


def configure_logs(level: str) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _add_origin,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        render = [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(foreign_pre_chain=shared, processors=[_Formatter.remove_processors_meta, *render])
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    _request_lines.is_in_use = logging.root.isEnabledFor(logging.INFO) and not sys.stderr.isatty()
    for name in _CHATTY_LIBRARIES:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
    for name in _NOISY_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
    structlog.configure(
        processors=[*shared, _Formatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(logging.root.level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
