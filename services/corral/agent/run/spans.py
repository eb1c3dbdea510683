"""A span for each stretch of work on a run, by OpenTelemetry's GenAI conventions."""

from contextlib import AbstractContextManager

from opentelemetry.trace import Span

from corral.agent.state.run import Run
from corral.common import tracing


def working_on(run: Run) -> AbstractContextManager[Span]:
    agent = run.task.agent or "corral"
    attributes: tracing.Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.provider.name": "corral",
        "gen_ai.conversation.id": run.session or run.id,
        "corral.run.id": run.id,
        "corral.team": run.team,
    }
    return tracing.span(f"invoke_agent {agent}", attributes, parent=run.task.traceparent)


def describe_outcome(span: Span, run: Run) -> None:
    tally = run.tally()
    span.set_attribute("gen_ai.request.model", tally.model)
    span.set_attribute("corral.run.status", tally.status)
    if tally.error:
        tracing.mark_failed(span, tally.error.code)
