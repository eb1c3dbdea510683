"""Runs and steps as callers see them."""

from collections.abc import Sequence

from corral.agent.history.memory import describe_memory
from corral.agent.state.records import (
    ApprovalRequest,
    Call,
    Compacted,
    Decision,
    Ended,
    FailedAttempt,
    Failure,
    Intent,
    ModelReply,
    Result,
    ResultRequest,
    Routed,
    Step,
    Usage,
)
from corral.agent.state.run import Run, Tally
from corral.agent.storage import journal
from corral.agent.tables import RunRow, SessionRow
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import common_pb2, router_pb2
from corral.common.jsontext import to_json
from corral.common.tracing import trace_id_in

_TITLE_CHARS = 100


def run_view(run: Run, tally: Tally | None = None) -> pb.Run:
    tally = tally or run.tally()
    awaited = tally.awaited
    view = pb.Run(
        id=run.id,
        status=status_view(tally.status),
        input=run.task.input,
        output=tally.output,
        model=tally.model,
        session=run.session,
        error=_failure(tally.error),
        warnings=tally.warnings,
        sources=tally.sources,
        changes=map(_call, tally.changes),
        usage=_usage(tally.usage),
        approval_request=_approval_request(awaited) if isinstance(awaited, ApprovalRequest) else None,
        result_request=_result_request(awaited) if isinstance(awaited, ResultRequest) else None,
        parent=run.task.parent.runs[-1] if run.task.parent else "",
        **run.task.model_dump(include={"agent", "agent_version", "user", "metadata", "files", "image_count"}),
        schedule=run.task.schedule,
        trace_id=trace_id_in(run.task.traceparent),
        steps=[step_view(index, step) for index, step in enumerate(run.steps)],
    )
    view.created_at.FromDatetime(run.created_at)
    if tally.ended_at:
        view.ended_at.FromDatetime(tally.ended_at)
    return view


def bare_run_view(run: Run) -> pb.Run:
    """A run without its content, for an admin, who may cancel another team's run but not read it."""
    whole = run_view(run)
    kept = ("id", "status", "usage", "created_at", "ended_at")
    return pb.Run(**{field.name: value for field, value in whole.ListFields() if field.name in kept})


def listed_run_view(row: RunRow, steps: Sequence[Step] = ()) -> pb.Run:
    return run_view(journal.run_of(row).after(steps), Tally.model_validate_json(row.tally_json))


def session_view(row: SessionRow, first_input: str, runs: Sequence[RunRow] = ()) -> pb.Session:
    fields = row.model_dump(include={"name", "agent", "model", "skill", "user"})
    title = " ".join(first_input.lstrip()[:_TITLE_CHARS].split())
    view = pb.Session(**fields, title=title, run_count=row.turns, runs=map(listed_run_view, runs))
    view.created_at.FromDatetime(row.created_at)
    view.updated_at.FromDatetime(row.updated_at)
    return view


def step_view(index: int, step: Step) -> pb.Step:
    view = pb.Step(index=index, warnings=step.warnings)
    view.at.FromDatetime(step.at)
    getattr(view, step.kind).CopyFrom(_body(step))
    return view


def _body(step: Step) -> object:
    match step:
        case Routed(route=route, model=model):
            chosen = router_pb2.Route(
                model=model.name,
                category=route.category,
                tool_tags=route.tool_tags,
                rung=router_pb2.Rung.Value(f"RUNG_{route.rung.upper()}"),
                reason=route.reason,
                agent=route.agent,
            )
            return pb.RouteStep(route=chosen, digest=model.digest, tools=step.offered, skills=step.skills)
        case ModelReply():
            return pb.ModelStep(
                **step.model_dump(
                    include={
                        "purpose",
                        "text",
                        "raw",
                        "thinking",
                        "salvaged",
                        "correction",
                        "reused",
                        "cut_off",
                    }
                ),
                calls=map(_call, step.calls),
                placement=common_pb2.Placement(
                    host=step.host, reason=step.host_reason, failed_attempts=_attempts(step.failed_attempts)
                )
                if step.host
                else None,
                usage=_usage(step.usage),
            )
        case ApprovalRequest():
            return _approval_request(step)
        case ResultRequest():
            return _result_request(step)
        case Decision():
            return pb.DecisionStep(
                **step.model_dump(include={"call_id", "team", "by", "reason", "for_session"}),
                verdict=pb.Verdict.Value(f"VERDICT_{step.verdict.upper()}"),
            )
        case Intent():
            return pb.ToolCallStep(call=_call(step.call), child_run=step.child_run)
        case Result():
            return pb.ToolResultStep(
                **step.model_dump(
                    include={"call_id", "name", "text", "is_error", "sources", "outcome_unknown"}
                )
            )
        case Compacted():
            return pb.SummaryStep(text=describe_memory(step.memory))
        case Ended():
            return pb.EndStep(status=status_view(step.status), output=step.output, error=_failure(step.error))


def _approval_request(request: ApprovalRequest) -> pb.ApprovalRequestStep:
    view = pb.ApprovalRequestStep(
        call=_call(request.call), reason=request.reason, child_run=request.child_run
    )
    view.expires_at.FromDatetime(request.expires_at)
    return view


def _result_request(request: ResultRequest) -> pb.ResultRequestStep:
    view = pb.ResultRequestStep(calls=map(_call, request.calls))
    view.expires_at.FromDatetime(request.expires_at)
    return view


def _call(call: Call) -> pb.ToolCall:
    return pb.ToolCall(id=call.id, name=call.name, arguments_json=to_json(call.arguments))


def _usage(usage: Usage) -> common_pb2.Usage:
    return common_pb2.Usage(**usage.model_dump())


def _failure(failure: Failure | None) -> pb.Failure | None:
    if failure is None:
        return None
    return pb.Failure(
        code=failure.code, message=failure.message, failed_attempts=_attempts(failure.failed_attempts)
    )


def _attempts(attempts: Sequence[FailedAttempt]) -> list[common_pb2.FailedAttempt]:
    return [common_pb2.FailedAttempt(**each.model_dump()) for each in attempts]


def status_view(status: str) -> pb.RunStatus.ValueType:
    return pb.RunStatus.Value(f"RUN_STATUS_{status.upper()}")
