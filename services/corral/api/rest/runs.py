"""The bodies of runs, sessions and routing."""

from datetime import datetime
from typing import Any

from pydantic import ConfigDict

from corral.api.rest.base import FailedAttempt, Placement, Reply, Request, Usage, examples
from corral.api.tasks import TaskRequest


class RunRequest(TaskRequest, Request):
    model_config = examples(
        {"input": "What time is it in Tokyo?"},
        {"input": "And in Lima?", "session": "travel", "stream": True},
        {
            "input": "Which is the largest planet?",
            "output_schema": {"type": "object", "properties": {"planet": {"type": "string"}}},
            "background": True,
        },
    ) | ConfigDict(coerce_numbers_to_str=False)

    stream: bool = False
    """Answer with server-sent events."""
    background: bool = False
    """Go on when the caller leaves. Unless it is streamed, the answer is 202 at once."""


class DecisionRequest(Request):
    model_config = examples({"call_id": "call_1_0", "by": "on-call"})

    call_id: str
    """From the run's `approval_request`. It stands for that tool with exactly those arguments."""
    by: str = ""
    """The person who decides, for the record."""
    reason: str = ""
    """The model reads the reason for a denial."""
    for_session: bool = False
    """Also approves this tool's later calls, with any arguments, in this run and the rest of its session."""


class ResultRequest(Request):
    model_config = examples({"call_id": "call_1_0", "text": "Order 17 has been shipped."})

    call_id: str
    """From the run's `result_request`."""
    text: str
    """What the model reads."""
    is_error: bool = False


class RouteRequest(Request):
    model_config = examples({"input": "Why does this traceback occur?"})

    input: str
    model: str | None = None


class Route(Reply):
    model: str
    category: str
    tool_tags: list[str]
    rung: str
    """What decided: `explicit`, `keyword`, `classifier` or `default`."""
    reason: str
    warnings: list[str] = []
    agent: str = ""
    """The agent that the category names, if it does."""


class Failure(Reply):
    code: str
    """A gRPC status code in lower case, such as `not_found`."""
    message: str
    failed_attempts: list[FailedAttempt] = []
    """The hosts that were tried in vain since the run's last reply."""


class ToolCall(Reply):
    id: str
    name: str
    arguments: dict[str, Any]


class RouteStep(Reply):
    """The model, and what it is offered."""

    route: Route
    digest: str
    tools: list[str]
    skills: list[str]


class ModelStep(Reply):
    """One answer of the model, and what was made of it."""

    purpose: str
    """`turn` is a round of the loop; others are small questions beside it."""
    text: str
    """What the model said to the user: its text less any calls."""
    raw: str
    """Exactly what it wrote, where that differs from `text`."""
    thinking: str
    calls: list[ToolCall]
    salvaged: str
    """The syntax in which the calls were salvaged from text, if they were."""
    correction: str
    """Why the answer was not taken."""
    placement: Placement | None = None
    """Absent when no host was asked, because only one call was possible."""
    usage: Usage = Usage()
    reused: bool
    """The answer came from the store."""
    cut_off: bool = False
    """The reply ended at the model's length limit."""


class ApprovalRequestStep(Reply):
    """The run waits until this call is approved or denied, or the request expires."""

    call: ToolCall
    expires_at: datetime
    reason: str = ""
    """Why a person is asked, where that is not the tool's policy."""
    child_run: str = ""
    """The child run that is to make the call, if it is not this run's own."""


class ResultRequestStep(Reply):
    """The run waits until the caller has posted the result of each of these calls."""

    calls: list[ToolCall]
    expires_at: datetime


class DecisionStep(Reply):
    call_id: str
    verdict: str
    """`approved`, `denied` or `expired`."""
    team: str
    """Whose key gave it."""
    by: str
    reason: str
    for_session: bool = False
    """The approval also holds for the session's later calls of this tool."""


class ToolCallStep(Reply):
    """The intent to run a tool, stored before it runs."""

    call: ToolCall
    child_run: str = ""
    """If the tool is an agent: its run."""


class ToolResultStep(Reply):
    call_id: str
    name: str
    text: str
    is_error: bool
    outcome_unknown: bool
    """The call timed out or was interrupted, may have taken effect, and was not run again."""
    sources: list[str]


class SummaryStep(Reply):
    """Earlier rounds were shortened to fit the model's window."""

    text: str


class EndStep(Reply):
    status: str
    output: str
    error: Failure | None = None


class Step(Reply):
    """One stored record of a run. Later releases may add kinds."""

    index: int
    at: datetime
    kind: str
    """The name of the one field below that is set."""
    warnings: list[str] = []
    route: RouteStep | None = None
    model: ModelStep | None = None
    approval_request: ApprovalRequestStep | None = None
    decision: DecisionStep | None = None
    result_request: ResultRequestStep | None = None
    tool_call: ToolCallStep | None = None
    tool_result: ToolResultStep | None = None
    summary: SummaryStep | None = None
    end: EndStep | None = None


class Run(Reply):
    id: str
    status: str
    """`running`, or `waiting` for approval or results; at last `succeeded`, `failed` or `cancelled`."""
    input: str
    output: str
    model: str
    session: str
    schedule: str
    """The schedule that started it."""
    trace_id: str
    """Of its OpenTelemetry trace. Its log lines have it too."""
    error: Failure | None = None
    approval_request: ApprovalRequestStep | None = None
    """Set while it waits for approval."""
    result_request: ResultRequestStep | None = None
    """Set while it waits for the caller's functions."""
    agent: str = ""
    agent_version: int = 0
    """The one that it began with."""
    parent: str = ""
    """The run that handed it this task."""
    user: str = ""
    metadata: dict[str, str] = {}
    files: list[str] = []
    """Their names."""
    image_count: int = 0
    warnings: list[str]
    """What the run did not do or find, had to do without, or did in a lesser way."""
    sources: list[str]
    """The documents that its tool results quote."""
    changes: list[ToolCall] = []
    """The calls that went through, of tools that are not known to be read-only. They come from the record."""
    usage: Usage
    """With that of its child runs."""
    steps: list[Step]
    """Empty in a list of runs, unless asked for."""
    created_at: datetime
    ended_at: datetime | None = None


class RunEvent(Reply):
    """The data of a server-sent event. Only a step is stored, and has an event id: its index."""

    run_id: str
    kind: str
    """The event's name, and that of the one field below that is set."""
    started: bool | None = None
    """Always the first event."""
    step: Step | None = None
    placement: Placement | None = None
    """The host that has begun to write."""
    delta: str | None = None
    """The next piece of the text."""
    thinking: str | None = None
    reset: bool | None = None
    """Discard the pieces since the last step: the turn starts again."""
    notice: str | None = None
    """What the run waits for just now, such as a tool's progress."""


class RunPage(Reply):
    runs: list[Run]
    next_page_token: str
    """Empty on the last page."""


class Deleted(Reply):
    deleted_runs: int


class Session(Reply):
    name: str
    title: str = ""
    """The start of its first input, on one line."""
    created_at: datetime
    updated_at: datetime
    run_count: int
    agent: str = ""
    """This, `model` and `skill` are what its next run gets, unless it names others."""
    model: str = ""
    skill: str = ""
    user: str = ""
    """The one person that it belongs to."""
    runs: list[Run]
    """Oldest first. Empty in a list of sessions."""


class SessionPage(Reply):
    sessions: list[Session]
    next_page_token: str
    """Empty on the last page."""
