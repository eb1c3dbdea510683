"""A run as a value: what was asked, and the steps so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Self, TypeVar

from corral.agent.state.failures import has_failed
from corral.agent.state.records import (
    ApprovalRequest,
    Attachments,
    Call,
    Ended,
    Failure,
    Intent,
    ModelReply,
    Result,
    ResultRequest,
    Routed,
    Status,
    Step,
    Task,
    Tool,
    Usage,
    Value,
)
from corral.api.tasks import CALLER

StepT = TypeVar("StepT", bound=Step)

_NOTHING = Attachments()


class Tally(Value):
    """A run's status, output and totals, worked out from its steps."""

    status: Status = "running"
    model: str = ""
    output: str = ""
    error: Failure | None = None
    warnings: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    changes: tuple[Call, ...] = ()
    usage: Usage = Usage()
    awaited: ApprovalRequest | ResultRequest | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Run:
    id: str
    team: str
    task: Task
    created_at: datetime
    session: str = ""
    ordinal: int = 0
    """How many runs of its session, or messages of the user in its history, came before it."""
    background: bool = False
    idempotency_key: str = ""
    steps: tuple[Step, ...] = ()
    attached: Attachments = _NOTHING

    def after(self, steps: Sequence[Step]) -> Self:
        return replace(self, steps=(*self.steps, *steps))

    def all(self, kind: type[StepT]) -> list[StepT]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def routed(self) -> Routed | None:
        """The run's latest set-up. There are several when another model has taken over."""
        return next((step for step in reversed(self.steps) if isinstance(step, Routed)), None)

    @property
    def since_routed(self) -> Self:
        """The run with only the steps since its present model took over."""
        starts = [index for index, step in enumerate(self.steps) if isinstance(step, Routed)]
        return replace(self, steps=self.steps[starts[-1] :]) if len(starts) > 1 else self

    @property
    def ended(self) -> Ended | None:
        return self.steps[-1] if self.steps and isinstance(self.steps[-1], Ended) else None

    @property
    def awaited(self) -> ApprovalRequest | ResultRequest | None:
        last = self.steps[-1] if self.steps else None
        return last if isinstance(last, ApprovalRequest | ResultRequest) else None

    @property
    def approval_request(self) -> ApprovalRequest | None:
        return self.awaited if isinstance(self.awaited, ApprovalRequest) else None

    @property
    def result_request(self) -> ResultRequest | None:
        return self.awaited if isinstance(self.awaited, ResultRequest) else None

    @property
    def lineage(self) -> tuple[str, ...]:
        """The ids from the first run down to this one."""
        return (*(self.task.parent.runs if self.task.parent else ()), self.id)

    @property
    def tools(self) -> dict[str, Tool]:
        """Every tool that the run has been given, at its set-up or since."""
        unlocked = [tool for result in self.all(Result) for tool in result.unlocked]
        return {tool.name: tool for tool in (*(self.routed.tools if self.routed else ()), *unlocked)}

    @property
    def usable_tools(self) -> dict[str, Tool]:
        """The tools that the loaded skills' `allowed-tools` leave.

        The caller's and the agent service's always stay.
        """
        patterns = [pattern for result in self.all(Result) for pattern in result.allows]
        return {
            name: tool
            for name, tool in self.tools.items()
            if not patterns
            or tool.source in (CALLER, "agent")
            or any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
        }

    @property
    def turns(self) -> list[ModelReply]:
        return [reply for reply in self.all(ModelReply) if reply.purpose == "turn"]

    @property
    def unanswered_calls(self) -> list[Call]:
        answered = {result.call_id for result in self.all(Result)}
        taken = [reply for reply in self.turns if not reply.correction]
        return [call for reply in taken for call in reply.calls if call.id not in answered]

    @property
    def calls_under_way(self) -> list[Call]:
        begun = {intent.call.id for intent in self.all(Intent)}
        return [call for call in self.unanswered_calls if call.id in begun]

    @property
    def delegation(self) -> Intent | None:
        """The call to a sub-agent that the run is waiting on, if any."""
        latest = next((step for step in reversed(self.steps) if isinstance(step, Intent | Result)), None)
        return latest if isinstance(latest, Intent) and latest.child_run else None

    @property
    def pairs(self) -> list[tuple[Call, Result]]:
        """The calls that were begun, with their results."""
        calls = {intent.call.id: intent.call for intent in self.all(Intent)}
        return [(calls[result.call_id], result) for result in self.all(Result) if result.call_id in calls]

    @property
    def changes(self) -> list[Call]:
        """The successful calls of tools that are not known to be read-only, including those of child runs."""
        tools, changes = self.tools, list[Call]()
        for call, result in self.pairs:
            if result.child:
                changes += [each.below(call) for each in result.child.changes]
            elif not (tools[result.name].read_only or has_failed(result, read_only=False)):
                changes.append(call)
        return changes

    @property
    def calls_in_doubt(self) -> list[Call]:
        """The calls whose outcome is unknown, including those of child runs."""
        unknown = (pair for pair in self.pairs if pair[1].outcome_unknown)
        return [
            each for call, result in unknown for each in (result.child.in_doubt if result.child else [call])
        ]

    @property
    def steps_taken(self) -> int:
        """How many calls were made to models and tools, including those of child runs."""
        own = sum(bool(reply.host) for reply in self.all(ModelReply)) + len(
            {i.call.id for i in self.all(Intent)}
        )
        return own + sum(result.child.steps for result in self.all(Result) if result.child)

    @property
    def usage(self) -> Usage:
        paid = [reply.usage for reply in self.all(ModelReply)] + [
            r.child.usage for r in self.all(Result) if r.child
        ]
        return Usage(**{name: sum(getattr(each, name) for each in paid) for name in Usage.model_fields})

    def tally(self) -> Tally:
        quoted = (step.sources for step in self.steps if isinstance(step, Routed | Result))
        end = self.ended
        return Tally(
            status=end.status if end else "waiting" if self.awaited else "running",
            model=self.routed.model.name if self.routed else "",
            output=end.output if end else "",
            error=end.error if end else None,
            warnings=tuple(dict.fromkeys(warning for step in self.steps for warning in step.warnings)),
            sources=tuple(dict.fromkeys(source for sources in quoted for source in sources)),
            changes=tuple(self.changes),
            usage=self.usage,
            awaited=self.awaited,
            ended_at=end.at if end else None,
        )
