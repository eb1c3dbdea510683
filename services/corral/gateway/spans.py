"""A span for each try of a host, by OpenTelemetry's GenAI conventions. It holds no prompt and no answer."""

from opentelemetry.trace import INVALID_SPAN, Span, SpanKind

from corral.api.chat import TokenUsage
from corral.common import tracing
from corral.gateway.ollama_format.bodies import CHAT, GENERATE
from corral.gateway.scheduling.tickets import Grant

_OPERATIONS = {CHAT: "chat", GENERATE: "text_completion"}


def begin(path: str, model: str, engine: str, grant: Grant, waited: float) -> Span:
    if not tracing.is_exporting():
        return INVALID_SPAN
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


def end(span: Span, model: str, used: TokenUsage, finish_reason: str, error_type: str) -> None:
    if not span.is_recording():
        return
    if error_type:
        tracing.mark_failed(span, error_type)
    else:
        span.set_attribute("gen_ai.response.model", model)
        span.set_attribute("gen_ai.usage.input_tokens", used.prompt_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", used.output_tokens)
    if finish_reason:
        span.set_attribute("gen_ai.response.finish_reasons", [finish_reason])
    span.end()
