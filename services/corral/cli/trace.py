"""A run's steps as lines for a person."""

import json
import textwrap
from collections.abc import Iterator

from corral.api.rest.runs import ModelStep, Step, ToolCall

_WIDTH = 160


def brief(text: str, width: int = _WIDTH) -> str:
    flat = " ".join(text[: 20 * width].split())
    return flat if len(flat) <= width else textwrap.wrap(flat, width - 1)[0] + "…"


def written(call: ToolCall) -> str:
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"


def describe(step: Step, *, verbose: bool = False) -> Iterator[tuple[str, str]]:
    """The step as (label, text) lines, without the run's answer. `verbose` adds corral's side questions."""
    if step.route:
        route = step.route.route
        category = f", category {route.category}" if route.category else ""
        agent = f", agent {route.agent}" if route.agent else ""
        yield "route", f"{route.model}{category}{agent} ({route.reason})"
    tried = step.model.placement if step.model else step.end.error if step.end else None
    for attempt in tried.failed_attempts if tried else ():
        yield "tried", brief(f"{attempt.host} ({attempt.kind.replace('_', ' ')}): {attempt.error}")
    if step.model:
        yield from _about_reply(step.model, verbose)
    if step.tool_call:
        yield "call", brief(written(step.tool_call.call))
        if step.tool_call.child_run:
            yield "child", step.tool_call.child_run
    if result := step.tool_result:
        yield "error" if result.is_error else "result", brief(result.text)
    if step.approval_request:
        yield "approval", written(step.approval_request.call)  # whole, since this is what is approved
        if step.approval_request.reason:
            yield "warning", step.approval_request.reason
    if decision := step.decision:
        who = f" by {decision.by or decision.team}" if decision.team else ""
        scope = ", for the session" if decision.for_session else ""
        yield decision.verdict, f"{decision.call_id}{who}{scope} {decision.reason}".strip()
    if step.summary:
        yield "history", "shortened to fit the model's window"
    for warning in step.warnings:
        yield "warning", warning


def _about_reply(reply: ModelStep, verbose: bool) -> Iterator[tuple[str, str]]:
    if verbose and reply.purpose not in ("turn", "summary"):
        yield "asked", f"{reply.purpose}: {brief(reply.raw or reply.text)}"
    if reply.salvaged:
        yield "salvage", f"a call was written as text ({reply.salvaged})"
    if reply.correction:
        yield "retry", brief(reply.correction)


def labelled(label: str, text: str) -> str:
    return f"{label:<8} {text}"
