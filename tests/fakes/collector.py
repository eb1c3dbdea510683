"""An OTLP/HTTP collector that keeps its spans."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from scripts.parts.processes import free_port


def _plain(attributes):
    return {each.key: next(iter(MessageToDict(each.value).values())) for each in attributes}


@asynccontextmanager
async def collector():
    """Gives its URL, and the list that the spans arrive in."""
    spans = []

    async def handle(request):
        for group in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            spans.extend(
                SimpleNamespace(
                    service=_plain(group.resource.attributes)["service.name"],
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    attributes=_plain(span.attributes),
                )
                for scope in group.scope_spans
                for span in scope.spans
            )
        return web.Response()

    runner, port = web.ServerRunner(web.Server(handle, access_log=None)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}", spans
    finally:
        await runner.cleanup()
