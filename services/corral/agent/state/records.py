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
"""A place in a session: the run's `ordinal`, then the step's index."""

AGENT_SOURCE = "agent:"
"""Begins the source of a tool that is an agent. `NAME@VERSION` follows."""

Status = Literal["running", "waiting", "succeeded", "failed", "cancelled"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Remembered(Value):
    """The settings that a session remembers, and gives to each run that does not name its own."""

    agent: str = ""
    model: str = ""
    skill: str = ""
    user: str = ""


class Parent(Value):
    """What a child run knows of its ancestors."""

    runs: tuple[str, ...] = ()
    """The ancestors' ids, from the first run down to the parent."""
    agents: tuple[str, ...] = ()
    """The agent of each of those runs."""
    read_only: bool = False
    """An ancestor called it as a read-only tool, so it may use only read-only tools."""
    scheduled: bool = False


class Task(TaskSettings):
    """What a run was asked, with its agent's settings merged in.

    The `max_` fields are the limits in force.
    """

    model_config = ConfigDict(extra="ignore")

    instructions: str | None = None
    agent_version: int = 0
    agent_scope: Scope | None = None
    """The agent's allow-lists. Two lists of patterns cannot be merged, so both are kept and both apply."""
    remembered: Remembered = Remembered()
    """What the session remembers from this run on."""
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
    """The W3C trace context. Whichever process works on the run adds its spans under it."""
    request_id: str = ""
    route: str = ""
    key_id: str = ""
    """`request_id`, `route` and `key_id` are of the request that started the run.

    Its calls' records repeat them.
    """

    @property
    def scopes(self) -> list[Scope]:
        """The agent's scope and the run's own, without any that restricts nothing."""
        both = (each for each in (self.agent_scope, self) if each)
        return [each for each in both if any(getattr(each, kind) is not None for kind in Scope.model_fields)]


class Tool(Value):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    """The schema that the model sees."""
    input_schema: dict[str, Any] | None = None
    """The schema that arguments must meet, if it differs from `parameters`."""
    source: str = ""
    read_only: bool = False
    idempotent: bool = False
    keep_results: bool = False
    needs_approval: bool = False
    likeness: float = 0
    """Cosine similarity between the tool's description and the run's input."""
    called_for: bool = False
    """The tool is offered only for some inputs, and this input is one: `calculate`, say, for a hard sum."""

    @classmethod
    def search(cls, name: str, description: str, query: str) -> "Tool":
        """A search that the agent service runs itself. `query` describes its one parameter."""
        properties = {"query": {"type": "string", "description": query}}
        parameters = {"type": "object", "properties": properties, "required": ["query"]}
        return cls(
            name=name,
            description=description,
            parameters=parameters,
            source="agent",
            read_only=True,
            idempotent=True,
        )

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
    """Which of the router's methods made the choice."""
    reason: str
    agent: str = ""


class Call(Value):
    """A tool call that the model asked for."""

    id: str = ""
    name: str
    arguments: dict[str, Any]

    def is_same_as(self, other: "Call") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)

    def below(self, delegating: "Call") -> "Call":
        """A child run's call, with its id prefixed by that of the parent's `delegating` call."""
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
    """The base of every step."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    warnings: tuple[str, ...] = ()


class Routed(Record):
    """A run's first step: all that it is set up with. A later change of config does not reach the run."""

    kind: Literal["route"] = "route"
    route: Route
    model: ModelTraits
    system: str = ""
    tools: tuple[Tool, ...] = ()
    offered: tuple[str, ...] = ()
    """The tools that the first prompt names."""
    skills: dict[str, str] = {}
    """The description of each skill that the model is told of, by name."""
    sources: tuple[str, ...] = ()
    """The files, or the places in them, that `system` quotes."""


class ModelReply(Record):
    """One reply of the model: tool calls, or the answer. If it has a `correction`, it was rejected."""

    kind: Literal["model"] = "model"
    purpose: str = "turn"
    """`turn` for a reply in the conversation. Anything else names a side question, such as `summary`."""
    text: str = ""
    raw: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    salvaged: str = ""
    """The syntax in which the calls were written, if they were found in the text."""
    correction: str = ""
    """What the model is told, so that it can try again."""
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
    """The prompt's `size_of_prompt`. Compared with the host's count, it gives the model's tokens per unit."""


class ApprovalRequest(Record):
    kind: Literal["approval_request"] = "approval_request"
    call: Call
    expires_at: datetime
    reason: str = ""
    """Why approval is needed, if the reason is not the tool's policy."""
    child_run: str = ""
    """The child run that made the call, if this run did not make it itself."""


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
    """The team whose key sent the decision."""
    by: str = ""
    """Who decided, as the caller named them."""
    reason: str = ""
    for_session: bool = False
    """The approval also holds for the session's later calls of this tool."""


class Intent(Record):
    """A tool call that is about to be made.

    It is stored first, so that a crash in the call leaves a trace.
    """

    kind: Literal["tool_call"] = "tool_call"
    call: Call
    child_run: str = ""
    """If the tool is an agent: the id of its run, which is stored in the same transaction."""


class ChildOutcome(Value):
    """What a child run adds to its parent's totals."""

    usage: Usage = Usage()
    steps: int = 0
    changes: tuple[Call, ...] = ()
    in_doubt: tuple[Call, ...] = ()
    """The child's calls whose outcome is unknown."""


class Result(Record):
    kind: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str
    text: str
    is_error: bool = False
    outcome_unknown: bool = False
    refused: bool = False
    """The call needed approval, and got none."""
    images: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    unlocked: tuple[Tool, ...] = ()
    """Tools that the model is offered from now on."""
    keep: bool = False
    """The text is a skill's instructions, which are never shortened to fit the window."""
    allows: tuple[str, ...] = ()
    """A skill's `allowed-tools`, as names and patterns."""
    child: ChildOutcome | None = None


class PastRound(Value):
    """A reply in the caller's `messages`: calls with their results, or else an answer."""

    text: str = ""
    pairs: tuple[tuple[Call, Result], ...] = ()


class PastRun(Value):
    """A user's message among the caller's `messages`, with the replies that followed it."""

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
    """The large parts of a task. They are loaded only while the run is being worked on."""

    images: tuple[str, ...] = ()
    functions: tuple[Function, ...] = ()
    history: tuple[PastRun, ...] = ()
    """The caller's `messages` before the input."""
    rounds: tuple[PastRound, ...] = ()
    """The calls and results in the caller's `messages` after the input."""
    passages: tuple[Passage, ...] = Field((), exclude=True)
    """The text of a new run's files. It is stored separately, and read when it is needed."""


Statement = tuple[int, str]
"""A run's `ordinal`, and a sentence of its input."""


class Memory(Value):
    """How a session's prompt has been shortened, and what replaces the rounds that were dropped."""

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
    """The largest size of the summary, and also of the statements that one input recalls."""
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
