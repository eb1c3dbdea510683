"""OpenTelemetry spans. With no collector none is recorded, but trace ids still travel, for the logs."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from corral import __version__
from corral.api.errors import CorralError

HEADER = "traceparent"

Attributes = dict[str, str | int | float]

_PROPAGATOR = TraceContextTextMapPropagator()
_tracer: trace.Tracer = trace.NoOpTracer()


@asynccontextmanager
async def exporting(endpoint: str | None, service_name: str) -> AsyncIterator[None]:
    """Exports spans within the block, if there is a collector. OpenTelemetry's own variables apply too."""
    global _tracer
    if not (
        endpoint or any(os.environ.get(f"OTEL_EXPORTER_OTLP_{v}") for v in ("ENDPOINT", "TRACES_ENDPOINT"))
    ):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter  # slow to import
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    about = {
        "service.name": os.environ.get("OTEL_SERVICE_NAME", service_name),
        "service.version": __version__,
    }
    provider = TracerProvider(resource=Resource.create(about), shutdown_on_exit=False)
    exporter = OTLPSpanExporter(endpoint and f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    _tracer = provider.get_tracer("corral", __version__)
    try:
        yield
    finally:
        _tracer = trace.NoOpTracer()
        await asyncio.to_thread(provider.shutdown)


def is_exporting() -> bool:
    """Even a span that is not recorded costs a relayed call a few percent of its CPU."""
    return not isinstance(_tracer, trace.NoOpTracer)


def begin(name: str, attributes: Attributes, kind: SpanKind = SpanKind.INTERNAL, parent: str = "") -> Span:
    """`parent` is a traceparent. Without one, the span is a child of the current one."""
    context = _PROPAGATOR.extract({HEADER: parent}) if parent else None
    return _tracer.start_span(name, context, kind, attributes)


@contextmanager
def span(
    name: str, attributes: Attributes, kind: SpanKind = SpanKind.INTERNAL, parent: str = ""
) -> Iterator[Span]:
    """A span around the block.

    Only an error's type is recorded, since its message may quote a caller's text.
    """
    begun = begin(name, attributes, kind, parent)
    with trace.use_span(begun, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield begun
        except Exception as error:
            mark_failed(begun, error.code.value if isinstance(error, CorralError) else type(error).__name__)
            raise


def mark_failed(failed: Span, error_type: str) -> None:
    failed.set_attribute("error.type", error_type)
    failed.set_status(StatusCode.ERROR)


def traceparent() -> str:
    """The W3C `traceparent` of the current span; empty outside a trace."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get(HEADER, "")


def traceparent_for(work: str) -> str:
    """A parent for work that outlasts this call. Outside a trace, it starts one."""
    with span(work, {}):
        return traceparent() or f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


def trace_id_in(parent: str) -> str:
    return parent[3:35]
