"""A run's events in words, for a client that can show only text."""

from starlette.requests import Request

from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb

_MOST_ARGUMENT_CHARS = 500


def progress_of(event: pb.RunEvent) -> list[str]:
    step, result = event.step, event.step.tool_result
    lines = [event.notice] if event.notice else []
    if step.HasField("tool_call"):
        lines.append(f"Calling {step.tool_call.call.name}.")
    if result.is_error:
        lines.append(f"{result.name} failed.")
    return lines + remarks_on(step)


def remarks_on(step: pb.Step) -> list[str]:
    """The step's sources and warnings, as lines to show beside the answer."""
    sources = [f"Source: {source}" for source in step.tool_result.sources]
    return sources + [f"Warning: {warning}" for warning in step.warnings]


def console_link(request: Request, run_id: str) -> str:
    base = request.app.state.live_config.current.public_url or request.base_url
    return f"{str(base).rstrip('/')}/ui#/runs/{run_id}"


def approval_notice(asked: pb.ApprovalRequestStep, link: str) -> str:
    """Tells a chat that a call waits for approval. The call is in a code block, so that it stays text."""
    arguments = asked.call.arguments_json
    more = "..." if len(arguments) > _MOST_ARGUMENT_CHARS else ""
    call = " ".join(f"{asked.call.name} {arguments[:_MOST_ARGUMENT_CHARS]}{more}".splitlines())
    return (
        f"This call is waiting for approval, and has not run:\n\n```\nCall: {call}\n```\n\n"
        f"Approve or deny it in the console, where the run then goes on: {link}"
    )


def output_of(end: pb.EndStep) -> str:
    """The run's output. Raises if the run did not succeed."""
    if end.status == pb.RUN_STATUS_CANCELLED:
        raise CorralError(Code.ABORTED, "The run was cancelled; send the request again to start another.")
    if end.status != pb.RUN_STATUS_SUCCEEDED:
        raise CorralError(Code(end.error.code or Code.INTERNAL), end.error.message)
    return end.output
