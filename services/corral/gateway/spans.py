"""A span for each try of a host, by OpenTelemetry's GenAI conventions. It holds no prompt and no answer."""

from opentelemetry.trace import Span, SpanKind

from corral.common import tracing
from corral.gateway.scheduling.tickets import Grant
from corral.gateway.shapes import Reply

_OPERATIONS = {"/api/chat": "chat", "/api/generate": "text_completion"}
_FROM_REPLY = {
    "gen_ai.response.model": "model",
    "gen_ai.usage.input_tokens": "prompt_eval_count",
    "gen_ai.usage.output_tokens": "eval_count",
}


def begin(path: str, model: str, engine: str, grant: Grant, waited: float) -> Span:
    operation = _OPERATIONS.get(path, "embeddings")
    attributes: tracing.Attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": engine,
        "gen_ai.request.model": model,
        "corral.host": grant.host,
        "corral.host.reason": grant.reason.value,
        "corral.queue.seconds": waited,
    }
    return tracing.begin(f"{operation} {model}", attributes, SpanKind.CLIENT)


def end(span: Span, last: Reply, error_type: str) -> None:
    span.set_attributes({name: last[key] for name, key in _FROM_REPLY.items() if key in last})
    if reason := last.get("done_reason"):
        span.set_attribute("gen_ai.response.finish_reasons", [reason])
    if error_type:
        tracing.mark_failed(span, error_type)
    span.end()
