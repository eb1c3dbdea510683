"""A run as a value: what was asked, and the steps so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self, TypeVar

from corral.agent.failures import has_failed
from corral.agent.records import (
    ApprovalRequest,
    Call,
    Ended,
    Failure,
    Intent,
    Result,
    Routed,
    Said,
    Status,
    Step,
    Task,
    Tool,
    Usage,
    Value,
)

StepT = TypeVar("StepT", bound=Step)


class Tally(Value):
    """What a run's steps add up to."""

    status: Status = "running"
    model: str = ""
    output: str = ""
    error: Failure | None = None
    warnings: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    changes: tuple[Call, ...] = ()
    usage: Usage = Usage()
    awaited: ApprovalRequest | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Run:
    id: str
    team: str
    task: Task
    created_at: datetime
    session: str = ""
    turn: int = 0
    background: bool = False
    idempotency_key: str = ""
    steps: tuple[Step, ...] = ()

    def after(self, steps: Sequence[Step]) -> Self:
        return replace(self, steps=(*self.steps, *steps))

    def all(self, kind: type[StepT]) -> list[StepT]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def routed(self) -> Routed | None:
        """The latest, since a larger model may have taken over."""
        return next((step for step in reversed(self.steps) if isinstance(step, Routed)), None)

    @property
    def since_routed(self) -> Self:
        """With only the steps of its present model."""
        starts = [index for index, step in enumerate(self.steps) if isinstance(step, Routed)]
        return replace(self, steps=self.steps[starts[-1] :]) if len(starts) > 1 else self

    @property
    def ended(self) -> Ended | None:
        return self.steps[-1] if self.steps and isinstance(self.steps[-1], Ended) else None

    @property
    def awaited(self) -> ApprovalRequest | None:
        return self.steps[-1] if self.steps and isinstance(self.steps[-1], ApprovalRequest) else None

    @property
    def tools(self) -> dict[str, Tool]:
        """All that it may call."""
        unlocked = [tool for result in self.all(Result) for tool in result.unlocked]
        return {tool.name: tool for tool in (*(self.routed.tools if self.routed else ()), *unlocked)}

    @property
    def turns(self) -> list[Said]:
        return [said for said in self.all(Said) if said.purpose == "turn"]

    @property
    def unanswered_calls(self) -> list[Call]:
        answered = {result.call_id for result in self.all(Result)}
        taken = [said for said in self.turns if not said.correction]
        return [call for said in taken for call in said.calls if call.id not in answered]

    @property
    def calls_under_way(self) -> list[Call]:
        begun = {intent.call.id for intent in self.all(Intent)}
        return [call for call in self.unanswered_calls if call.id in begun]

    @property
    def changes(self) -> list[Call]:
        """The calls that went through, of tools that are not known to be read-only."""
        tools, calls = self.tools, {intent.call.id: intent.call for intent in self.all(Intent)}
        return [
            calls[result.call_id]
            for result in self.all(Result)
            if result.call_id in calls
            and not (tools[result.name].read_only or has_failed(result, read_only=False))
        ]

    def tally(self) -> Tally:
        paid = [said.usage for said in self.all(Said)]
        end = self.ended
        return Tally(
            status=end.status if end else "waiting" if self.awaited else "running",
            model=self.routed.model.name if self.routed else "",
            output=end.output if end else "",
            error=end.error if end else None,
            warnings=tuple(dict.fromkeys(warning for step in self.steps for warning in step.warnings)),
            sources=tuple(dict.fromkeys(source for result in self.all(Result) for source in result.sources)),
            changes=tuple(self.changes),
            usage=Usage(
                prompt_tokens=sum(usage.prompt_tokens for usage in paid),
                output_tokens=sum(usage.output_tokens for usage in paid),
                host_seconds=sum(usage.host_seconds for usage in paid),
            ),
            awaited=self.awaited,
            ended_at=end.at if end else None,
        )
