"""Agents as tools: the child run that a call makes, and what its parent learns of it."""

from datetime import datetime

from corral.agent.decisions.limits import what_is_left
from corral.agent.definitions.narrowing import with_agent, within
from corral.agent.definitions.store import AgentVersion
from corral.agent.state.records import ApprovalRequest, Call, ChildOutcome, Parent, Result, Task
from corral.agent.state.run import Run
from corral.common.names import sortable_id

PARAMETERS = {
    "type": "object",
    "properties": {
        "input": {"type": "string", "minLength": 1, "description": "The task, with all that it needs to know"}
    },
    "required": ["input"],
}


def child_of(parent: Run, call: Call, agent: AgentVersion, now: datetime) -> Run:
    above = parent.task.parent or Parent(scheduled=bool(parent.task.schedule))
    task = Task(
        input=str(call.arguments.get("input", "")).strip() or parent.task.input,
        parent=Parent(
            runs=(*above.runs, parent.id),
            agents=(*above.agents, parent.task.agent or ""),
            read_only=above.read_only or parent.tools[call.name].read_only,
            scheduled=above.scheduled,
        ),
        **parent.task.model_dump(
            include={"user", "metadata", "traceparent", "request_id", "route", "key_id"}
        ),
    )
    task = within(with_agent(task, agent), what_is_left(parent, now))
    return Run(f"run_{sortable_id()}", parent.team, task, now, background=parent.background)


def request_passed_up(call: Call, child: Run, request: ApprovalRequest) -> ApprovalRequest:
    """A child's request for approval, as its parent's own: whoever may approve is watching the parent."""
    asked = request.call.below(call)
    whose = request.child_run or child.id
    return ApprovalRequest(call=asked, expires_at=request.expires_at, reason=request.reason, child_run=whose)


def result_of(call: Call, child: Run) -> Result:
    """An ended child as the result of its parent's call.

    The parent's model reads only `text`. The other fields are for the run's record and its limits.
    """
    tally, in_doubt = child.tally(), tuple(child.calls_in_doubt)
    refused = not tally.changes and any(result.refused for result in child.all(Result))
    text = tally.output
    if tally.status != "succeeded":
        text = f"{call.name} failed: {tally.error.message}" if tally.error else f"{call.name} was cancelled."
        if tally.changes:
            text += f" It had already called {', '.join(dict.fromkeys(each.name for each in tally.changes))}."
    return Result(
        call_id=call.id,
        name=call.name,
        text=text,
        is_error=tally.status != "succeeded" or refused,
        refused=refused,
        outcome_unknown=bool(in_doubt),
        sources=tally.sources,
        warnings=tuple(f"{call.name}: {warning}" for warning in tally.warnings),
        child=ChildOutcome(
            usage=tally.usage, steps=child.steps_taken, changes=tally.changes, in_doubt=in_doubt
        ),
    )
