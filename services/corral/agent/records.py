"""A run's steps as they are stored. The next prompt, the events, the trace and a resume all come from these.

This is a stored format: add fields with defaults, and rename none.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from corral.api.v1.common_pb2 import Placement

Position = tuple[int, int]
"""Where something stands in a session: its run's turn, then its step's index."""

Status = Literal["running", "waiting", "succeeded", "failed", "cancelled"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Task(Value):
    input: str
    model: str = ""
    skill: str = ""
    output_schema: dict[str, Any] | None = None
    max_seconds: float | None = None
    max_steps: int | None = None
    max_tokens: int | None = None
    schedule: str = ""
    """The schedule that started it."""
    traceparent: str = ""
    """Whichever process works on the run adds its spans under this one."""


class Tool(Value):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    """The schema that the model sees."""
    input_schema: dict[str, Any] | None = None
    """The schema that arguments must meet, where it is another."""
    source: str = ""
    read_only: bool = False
    idempotent: bool = False
    keep_results: bool = False
    needs_approval: bool = False
    likeness: float = 0
    """To the run's input, by an embedding model."""
    called_for: bool = False
    """It is offered only because the input calls for it."""


class ModelTraits(Value):
    name: str
    digest: str = ""
    num_ctx: int
    capabilities: tuple[str, ...] = ()
    guided: bool = False
    escalate_to: str = ""


class Route(Value):
    category: str = ""
    tool_tags: tuple[str, ...] = ()
    rung: str
    reason: str


class Call(Value):
    id: str = ""
    name: str
    arguments: dict[str, Any]

    def is_same_as(self, other: "Call") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)


class Usage(Value):
    prompt_tokens: int = 0
    output_tokens: int = 0
    host_seconds: float = 0


class FailedAttempt(Value):
    host: str
    kind: str
    error: str


class Failure(Value):
    code: str
    message: str
    failed_attempts: tuple[FailedAttempt, ...] = ()


class Record(Value):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    warnings: tuple[str, ...] = ()


class Routed(Record):
    """All that the run is set up with. A change of config does not reach a run that is under way."""

    kind: Literal["route"] = "route"
    route: Route
    model: ModelTraits
    system: str = ""
    tools: tuple[Tool, ...] = ()
    offered: tuple[str, ...] = ()
    """The tools that the first prompt names."""
    skills: dict[str, str] = {}
    """Descriptions by name."""


class Said(Record):
    """One reply of the model. With `correction` it was not taken; else it is calls, or the answer."""

    kind: Literal["model"] = "model"
    purpose: str = "turn"
    text: str = ""
    raw: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    salvaged: str = ""
    correction: str = ""
    fault: str = ""
    """The kind of correction, as one word."""
    host: str = ""
    host_reason: str = ""
    failed_attempts: tuple[FailedAttempt, ...] = ()
    usage: Usage = Usage()
    reused: bool = False
    confidence: float = 0
    prompt_size: int = 0
    """Our own measure of the prompt, to set beside the host's count."""


class ApprovalRequest(Record):
    kind: Literal["approval_request"] = "approval_request"
    call: Call
    expires_at: datetime
    reason: str = ""
    """Why a person is asked, where that is not the tool's policy."""


class Decision(Record):
    kind: Literal["decision"] = "decision"
    call_id: str
    verdict: Literal["approved", "denied", "expired"]
    team: str = ""
    """Whose key gave it."""
    by: str = ""
    """The person, in the caller's own words."""
    reason: str = ""
    for_session: bool = False
    """The approval also holds for the session's later calls of this tool."""


class Intent(Record):
    kind: Literal["tool_call"] = "tool_call"
    call: Call


class Result(Record):
    kind: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str
    text: str
    is_error: bool = False
    outcome_unknown: bool = False
    refused: bool = False
    """It needed approval, and got none."""
    images: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    unlocked: tuple[Tool, ...] = ()
    keep: bool = False
    """It is instructions, and stays whole in the prompt."""


Statement = tuple[int, str]
"""A turn, and a sentence of its input."""


class Memory(Value):
    """What stands in a session's prompt for the rounds that have left it."""

    dropped_before: Position = (0, 0)
    shortened_before: Position = (0, 0)
    clipped: tuple[Position, int] | None = None
    """A round that did not fit even as the newest, and the size that its results are cut to."""
    summary: str = ""
    stated: tuple[Statement, ...] = ()
    """What the user stated, word for word."""
    statements: tuple[str, ...] = ()
    """Those of `stated` that are in every prompt."""
    longest_note: int = 0
    """The size that the summary may take, and so may the statements that an input recalls."""
    instructions: tuple[str, ...] = ()


class Compacted(Record):
    kind: Literal["summary"] = "summary"
    memory: Memory


class Ended(Record):
    kind: Literal["end"] = "end"
    status: Status
    output: str = ""
    error: Failure | None = None


def failure(code: str, message: str, attempts: Sequence[FailedAttempt] = ()) -> Ended:
    return Ended(status="failed", error=Failure(code=code, message=message, failed_attempts=tuple(attempts)))


def attempts_in(placement: Placement) -> tuple[FailedAttempt, ...]:
    return tuple(FailedAttempt.model_validate(a, from_attributes=True) for a in placement.failed_attempts)


def origin_of(placement: Placement) -> dict[str, Any]:
    """The fields of a `Said` that say where it came from."""
    return {
        "host": placement.host,
        "host_reason": placement.reason,
        "failed_attempts": attempts_in(placement),
    }


Step = Routed | Said | ApprovalRequest | Decision | Intent | Result | Compacted | Ended
STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
