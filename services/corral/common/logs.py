"""Logs go to stderr: JSON lines for a collector, plain lines for a terminal."""

import logging
import sys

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


class _Formatter(structlog.stdlib.ProcessorFormatter):
    redact = Redactor()

    def format(self, record: logging.LogRecord) -> str:
        return self.redact(super().format(record))


def _add_origin(_: object, __: str, line: EventDict) -> EventDict:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        line.update(trace_id=trace.format_trace_id(span.trace_id), span_id=trace.format_span_id(span.span_id))
    if run_id := current_caller().run_id:
        line.setdefault("run_id", run_id)
    return line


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
    for name in _CHATTY_LIBRARIES:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
    for name in _NOISY_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
    structlog.configure(
        processors=[*shared, _Formatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(logging.root.level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
