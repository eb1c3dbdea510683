"""The bodies of runs, sessions and routing."""

from datetime import datetime
from typing import Any

from pydantic import Field

from corral.api.rest.base import FailedAttempt, Placement, Reply, Request, Usage, examples


class RunRequest(Request):
    model_config = examples(
        {"input": "What time is it in Tokyo?"},
        {"input": "And in Lima?", "session": "travel", "stream": True},
        {
            "input": "Which is the largest planet?",
            "output_schema": {"type": "object", "properties": {"planet": {"type": "string"}}},
            "background": True,
        },
    )

    input: str = ""
    model: str | None = None
    """Absent or `auto` lets the router choose."""
    session: str | None = None
    """A name of your choice. A run sees the earlier runs of its session, and waits for them to end."""
    skill: str | None = None
    """A skill to preload."""
    prompt: str | None = None
    """An MCP server's prompt to start from. Its text goes before `input`, which may then be empty."""
    prompt_arguments: dict[str, str] | None = None
    output_schema: dict[str, Any] | None = None
    """A JSON Schema. The run's output is then JSON text that meets it."""
    max_seconds: float | None = Field(None, gt=0)
    """Waits for approval aside. A limit that is absent, or above the config's, is the config's."""
    max_steps: int | None = Field(None, gt=0)
    """Calls to models and tools."""
    max_tokens: int | None = Field(None, gt=0)
    """Read and written."""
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


class ApprovalRequestStep(Reply):
    """The run waits until this call is approved or denied, or the request expires."""

    call: ToolCall
    expires_at: datetime
    reason: str = ""
    """Why a person is asked, where that is not the tool's policy."""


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
    tool_call: ToolCallStep | None = None
    tool_result: ToolResultStep | None = None
    summary: SummaryStep | None = None
    end: EndStep | None = None


class Run(Reply):
    id: str
    status: str
    """`running`, or `waiting` for approval, until it ends as `succeeded`, `failed` or `cancelled`."""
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
    """Set while it is waiting."""
    warnings: list[str]
    """What the run did not do or find, had to do without, or did in a lesser way."""
    sources: list[str]
    """The documents that its tool results quote."""
    changes: list[ToolCall] = []
    """The calls that went through, of tools that are not known to be read-only. They come from the record."""
    usage: Usage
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


class Session(Reply):
    name: str
    created_at: datetime
    updated_at: datetime
    run_count: int
    runs: list[Run]
    """Oldest first. Empty in a list of sessions."""


class SessionPage(Reply):
    sessions: list[Session]
    next_page_token: str
    """Empty on the last page."""
