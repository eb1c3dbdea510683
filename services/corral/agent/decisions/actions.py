"""What a run does next, decided from its stored steps and the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from corral.agent.decisions.children import result_of
from corral.agent.decisions.limits import over_limit
from corral.agent.decisions.prompting import AskModel, Compact, Escalate, next_prompt
from corral.agent.state.approvals import Approval, approval_for, decision_on, may_have_run
from corral.agent.state.records import (
    ApprovalRequest,
    Call,
    Decision,
    Ended,
    Intent,
    ModelReply,
    Result,
    ResultRequest,
    Step,
    Tool,
    failure,
)
from corral.agent.state.run import Run
from corral.api.agents import Scope
from corral.api.errors import Code
from corral.api.tasks import CALLER
from corral.common.config.agent import AgentConfig


@dataclass(frozen=True)
class Prepare:
    """Chooses the run's model and tools, and writes its system prompt."""


@dataclass(frozen=True)
class CallTools:
    calls: tuple[Call, ...]
    """Calls that may run at the same time."""
    tools: tuple[Tool, ...]
    approvals: Mapping[str, Approval]
    """The approvals that the calls have, by call id. The broker checks them."""
    approval_wait: timedelta
    """How long a request waits, if the broker asks for an approval that the run does not have."""
    scopes: Sequence[Scope]


@dataclass(frozen=True)
class RequestApproval:
    """Waits for a person's approval, unless the config has stopped requiring it since the run was set up."""

    request: ApprovalRequest


@dataclass(frozen=True)
class Delegate:
    """Starts the child run of an agent's call, or goes on with it."""

    call: Call


@dataclass(frozen=True)
class AskCaller:
    """Waits for the caller to run its own functions and post their results."""

    request: ResultRequest


@dataclass(frozen=True)
class Store:
    """Stores a step that takes no call to a model or a tool."""

    step: Result | ApprovalRequest | Decision | Ended


Action = Prepare | AskModel | Escalate | CallTools | Delegate | AskCaller | RequestApproval | Compact | Store


@dataclass
class Circumstances:
    """What an action depends on besides the run's own steps."""

    earlier: Sequence[Run] = ()
    """The earlier runs of the run's session."""
    above: Sequence[Run] = ()
    """For a child run: the earlier runs of the session, then its ancestors.

    An approval given in them holds for the child too, and so does a call whose outcome is unknown.
    """
    overflowed: bool = False
    """A host has just refused the prompt as too long."""
    waived: set[str] = field(default_factory=set)
    """The ids of calls that the broker has said need no approval any more."""


def next_action(
    run: Run, circumstances: Circumstances, config: AgentConfig, now: datetime | None = None
) -> Action:
    """The run's next action.

    The run must not have ended. If it waits for an approval or a caller's result, that wait must have
    expired.
    """
    now = now or datetime.now(UTC)
    if request := run.approval_request:
        return Store(Decision(call_id=request.call.id, verdict="expired"))
    if unanswered := run.result_request:
        message = f"The caller gave no result for {unanswered.calls[0].name} in time."
        return Store(failure(Code.DEADLINE_EXCEEDED, message))
    if delegation := run.delegation:
        return Delegate(delegation.call)
    if run.routed is None:
        action: Action | Ended = Prepare()
    elif calls := run.unanswered_calls:
        action = _for_calls(run, circumstances, calls, now, timedelta(seconds=config.approval_seconds))
    else:
        action = next_prompt(run, run.routed, circumstances.earlier, config, circumstances.overflowed)
    if isinstance(action, Ended):
        return Store(action)
    if not isinstance(action, Store | RequestApproval) and (
        ending := over_limit(run, _steps_in(action, run), now)
    ):
        return Store(ending)
    return action


def _steps_in(action: Action, run: Run) -> int:
    """How many steps the action counts for against `max_steps`."""
    match action:
        case CallTools():
            return sum(call not in run.calls_under_way for call in action.calls)  # those are counted already
        case AskCaller():
            return len(action.request.calls)
        case Delegate():
            return 2  # the call, and the child's first step
    return int(isinstance(action, AskModel))


def _for_calls(
    run: Run, circumstances: Circumstances, calls: list[Call], now: datetime, wait: timedelta
) -> Action:
    """What to do about the calls that the model has asked for and that have no result yet."""
    tools, usable, first, before = (
        run.tools,
        run.usable_tools,
        calls[0],
        [*circumstances.above, *circumstances.earlier],
    )
    tool = tools[first.name]
    if first in _maybe_executed(run) and not _may_repeat(tool):
        return Store(_interrupted(first))
    if first.name not in usable:
        return Store(_not_run(first, f"The skill does not allow {first.name}, so it was not run."))
    if tool.agent:
        return Delegate(first)
    if (decision := decision_on(first, run)) and decision.verdict != "approved":
        return Store(_not_run(first, _refusal(decision), refused=True))
    approvals = {call.id: approval for call in calls if (approval := approval_for(call, run, before))}

    def may_be_a_repeat(call: Call) -> bool:
        return not (call.id in approvals or _may_repeat(tools[call.name])) and may_have_run(
            call, [*before, run]
        )

    def is_allowed(call: Call) -> bool:
        asks = tools[call.name].needs_approval and call.id not in circumstances.waived
        return call.id in approvals or not (asks or decision_on(call, run))

    def can_run_with_first(call: Call) -> bool:
        other = tools[call.name]
        if CALLER in (tool.source, other.source):
            return tool.source == other.source and not may_be_a_repeat(call)
        return other.read_only and call.name in usable and not other.agent and is_allowed(call)

    if may_be_a_repeat(first):
        reason = "This very call was made before, and may have taken effect."
        return Store(ApprovalRequest(call=first, expires_at=now + wait, reason=reason))
    if not is_allowed(first):
        return RequestApproval(ApprovalRequest(call=first, expires_at=now + wait))
    together = tuple(takewhile(can_run_with_first, calls)) or (first,)
    if tool.source == CALLER:
        return AskCaller(ResultRequest(calls=together, expires_at=now + wait))
    return CallTools(together, tuple(usable.values()), approvals, wait, run.task.scopes)


def _maybe_executed(run: Run) -> list[Call]:
    """The calls with no result that may have reached their tools.

    A request for approval after a call's intent means that the broker refused to run it.
    """
    last = {step.call.id: step for step in run.steps if isinstance(step, Intent | ApprovalRequest)}
    return [call for call in run.unanswered_calls if isinstance(last.get(call.id), Intent)]


def _may_repeat(tool: Tool) -> bool:
    return tool.read_only or tool.idempotent


def _refusal(decision: Decision) -> str:
    if decision.verdict == "expired":
        return "Nobody approved this call in time, so it was not run."
    return f"The user denied this call, so it was not run. {decision.reason}".strip()


def _not_run(call: Call, text: str, **marks: object) -> Result:
    return Result(call_id=call.id, name=call.name, text=text, is_error=True).model_copy(update=marks)


def _interrupted(call: Call) -> Result:
    text = f"{call.name} was interrupted. Its outcome is unknown, and it was not run again."
    return _not_run(call, text, outcome_unknown=True, warnings=(text,))


def _abandoned(call: Call) -> Result:
    return _not_run(call, f"The run was stopped before {call.name} gave its result.")


def cut_short(
    run: Run, ending: Ended, unfinished: ModelReply | None = None, child: Run | None = None
) -> list[Step]:
    """The last steps of a run that is stopped early: what was under way, then `ending`.

    The unfinished reply, or a result for each open call, is stored so that later runs of the session see it.
    `child` is the child run that this one was waiting for, which must have been ended first.
    """
    if child and run.delegation:
        return [result_of(run.delegation.call, child), ending]
    if unfinished:
        output = unfinished.text.strip() if ending.status == "cancelled" else ""
        return [unfinished, ending.model_copy(update={"output": output})]
    results = [
        (_abandoned if run.tools[call.name].read_only else _interrupted)(call)
        for call in _maybe_executed(run)
    ]
    return [*results, ending]
