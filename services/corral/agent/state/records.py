"""A run's steps as they are stored. The next prompt, the events, the trace and a resume all come from these.

This is a stored format: add fields with defaults, and rename none.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from corral.api.agents import Scope
from corral.api.tasks import Function, TaskSettings
from corral.api.v1.common_pb2 import Placement

Position = tuple[int, int]
"""Where something stands in a session: its run's turn, then its step's index."""

AGENT_SOURCE = "agent:"
"""Begins the source of a tool that is an agent. `NAME@VERSION` follows."""

Status = Literal["running", "waiting", "succeeded", "failed", "cancelled"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Remembered(Value):
    """What a session gives each run that names no other."""

    agent: str = ""
    model: str = ""
    skill: str = ""
    user: str = ""


class Parent(Value):
    """What stands above a child run."""

    runs: tuple[str, ...] = ()
    """From the first run down to its parent."""
    agents: tuple[str, ...] = ()
    """Theirs."""
    read_only: bool = False
    """Its parent takes it for a tool that changes nothing."""
    scheduled: bool = False


class Task(TaskSettings):
    """With its agent's settings merged in. The three `max_` fields are the limits that hold."""

    model_config = ConfigDict(extra="ignore")

    instructions: str | None = None
    agent_version: int = 0
    agent_scope: Scope | None = None
    """Patterns cannot be intersected, so the agent's stay beside the run's own."""
    remembered: Remembered = Remembered()
    """By its session, from this run on."""
    parent: Parent | None = None
    files: tuple[str, ...] = ()
    image_count: int = 0
    has_attachments: bool = False
    conversation: str = ""
    """A hash of the caller's `messages`, by which its next request finds the run."""
    fingerprint: str = ""
    """A hash of the request, if that had an idempotency key."""
    schedule: str = ""
    """The schedule that started it."""
    traceparent: str = ""
    """Whichever process works on the run adds its spans under this one."""
    request_id: str = ""
    route: str = ""
    key_id: str = ""
    """These three are of the request that started it, for the records of its calls."""

    @property
    def scopes(self) -> list[Scope]:
        """Those that narrow anything."""
        both = (each for each in (self.agent_scope, self) if each)
        return [each for each in both if any(getattr(each, kind) is not None for kind in Scope.model_fields)]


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

    @property
    def agent(self) -> str:
        """`NAME@VERSION`, if it is an agent."""
        return self.source.removeprefix(AGENT_SOURCE) if self.source.startswith(AGENT_SOURCE) else ""


class ModelTraits(Value):
    name: str
    digest: str = ""
    num_ctx: int
    capabilities: tuple[str, ...] = ()
    guided: bool = False
    escalate_to: str = ""
    fallbacks: tuple[str, ...] = ()
    """The next models of the alias that chose it."""


class Route(Value):
    category: str = ""
    tool_tags: tuple[str, ...] = ()
    rung: str
    reason: str
    agent: str = ""


class Call(Value):
    id: str = ""
    name: str
    arguments: dict[str, Any]

    def is_same_as(self, other: "Call") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)

    def below(self, delegating: "Call") -> "Call":
        """A child run's call, with the id that it has in the parent."""
        return self.model_copy(update={"id": f"{delegating.id}.{self.id}"})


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
    sources: tuple[str, ...] = ()
    """The files, or the places in them, that `system` quotes."""


class ModelReply(Record):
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
    cut_off: bool = False
    """The reply ended at the model's length limit."""
    confidence: float = 0
    prompt_size: int = 0
    """Our own measure of the prompt, to set beside the host's count."""


class ApprovalRequest(Record):
    kind: Literal["approval_request"] = "approval_request"
    call: Call
    expires_at: datetime
    reason: str = ""
    """Why a person is asked, where that is not the tool's policy."""
    child_run: str = ""
    """The run whose call it is, if that is not this one."""


class ResultRequest(Record):
    """The run waits for the caller to give these calls' results."""

    kind: Literal["result_request"] = "result_request"
    calls: tuple[Call, ...]
    expires_at: datetime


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
    child_run: str = ""
    """If the tool is an agent: its run, which was stored together with this."""


class ChildOutcome(Value):
    """What a child run adds to its parent's totals."""

    usage: Usage = Usage()
    steps: int = 0
    changes: tuple[Call, ...] = ()
    in_doubt: tuple[Call, ...] = ()
    """Its calls of unknown outcome."""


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
    allows: tuple[str, ...] = ()
    """A skill's `allowed-tools`, as names and patterns."""
    child: ChildOutcome | None = None


class PastRound(Value):
    """A reply in the caller's `messages`: calls with their results, or else an answer."""

    text: str = ""
    pairs: tuple[tuple[Call, Result], ...] = ()


class PastRun(Value):
    input: str
    images: tuple[str, ...] = ()
    rounds: tuple[PastRound, ...] = ()


class Passage(Value):
    file: str
    place: str = ""
    text: str

    @property
    def source(self) -> str:
        return f"{self.file} ({self.place})" if self.place else self.file


class Attachments(Value):
    """The large parts of a task. Only a run that is worked on loads them."""

    images: tuple[str, ...] = ()
    functions: tuple[Function, ...] = ()
    history: tuple[PastRun, ...] = ()
    """The caller's `messages` before the input."""
    rounds: tuple[PastRound, ...] = ()
    """Those after it."""
    passages: tuple[Passage, ...] = Field((), exclude=True)
    """Of a new run's files. They are stored apart, and read when they are needed."""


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
    """The fields of a `ModelReply` that say where it came from."""
    return {
        "host": placement.host,
        "host_reason": placement.reason,
        "failed_attempts": attempts_in(placement),
    }


Step = Routed | ModelReply | ApprovalRequest | Decision | ResultRequest | Intent | Result | Compacted | Ended
STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
