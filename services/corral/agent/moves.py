"""What a run does next, decided from its stored steps and the time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from corral.agent.approvals import Approval, approval_for, decision_on, may_have_run
from corral.agent.limits import over_limit
from corral.agent.prompting import AskModel, Compact, Escalate, next_prompt
from corral.agent.records import ApprovalRequest, Call, Decision, Ended, Intent, Result, Said, Step, Tool
from corral.agent.run import Run
from corral.common.config.agent import AgentConfig


@dataclass(frozen=True)
class Prepare:
    pass


@dataclass(frozen=True)
class CallTools:
    calls: tuple[Call, ...]
    """They run together."""
    tools: tuple[Tool, ...]
    approvals: Mapping[str, Approval]
    """By call id, for the broker to check."""
    approval_wait: timedelta
    """How long a request waits, if the broker asks for an approval that the run does not have."""


@dataclass(frozen=True)
class RequestApproval:
    """Unless the config has stopped asking for it since the run was set up."""

    request: ApprovalRequest


@dataclass(frozen=True)
class Store:
    step: Result | ApprovalRequest | Decision | Ended


Move = Prepare | AskModel | Escalate | CallTools | RequestApproval | Compact | Store


def next_move(
    run: Run,
    earlier: Sequence[Run],
    config: AgentConfig,
    overflowed: bool = False,
    waived: Collection[str] = (),
    now: datetime | None = None,
) -> Move:
    """For a run that has not ended, and whose request for approval, if it has one, has expired.

    `waived` has the ids of calls that the broker has said need no approval any more.
    """
    now = now or datetime.now(UTC)
    if request := run.awaited:
        return Store(Decision(call_id=request.call.id, verdict="expired"))
    if run.routed is None:
        move: Move | Ended = Prepare()
    elif calls := run.unanswered_calls:
        move = _for_calls(run, earlier, calls, waived, now, timedelta(seconds=config.approval_seconds))
    else:
        move = next_prompt(run, run.routed, earlier, config, overflowed)
    if isinstance(move, Ended):
        return Store(move)
    if not isinstance(move, Store | RequestApproval) and (
        ending := over_limit(run, _steps_in(move, run), now)
    ):
        return Store(ending)
    return move


def _steps_in(move: Move, run: Run) -> int:
    if isinstance(move, CallTools):
        return sum(call not in run.calls_under_way for call in move.calls)  # those are counted already
    return int(isinstance(move, AskModel))


def _for_calls(
    run: Run,
    earlier: Sequence[Run],
    calls: list[Call],
    waived: Collection[str],
    now: datetime,
    wait: timedelta,
) -> CallTools | RequestApproval | Store:
    tools, first = run.tools, calls[0]
    if first in _sent(run) and not _may_repeat(tools[first.name]):
        return Store(_interrupted(first))
    if (decision := decision_on(first, run)) and decision.verdict != "approved":
        return Store(_not_run(first, _refusal(decision), refused=True))
    approvals = {call.id: approval for call in calls if (approval := approval_for(call, run, earlier))}

    def may_go(call: Call) -> bool:
        asks = tools[call.name].needs_approval and call.id not in waived
        return call.id in approvals or not (asks or decision_on(call, run))

    if first.id not in approvals and not _may_repeat(tools[first.name]) and may_have_run(first, earlier):
        reason = "An earlier run made this very call, and it may have taken effect."
        return Store(ApprovalRequest(call=first, expires_at=now + wait, reason=reason))
    if not may_go(first):
        return RequestApproval(ApprovalRequest(call=first, expires_at=now + wait))
    together = takewhile(lambda call: tools[call.name].read_only and may_go(call), calls)
    return CallTools(tuple(together) or (first,), tuple(tools.values()), approvals, wait)


def _sent(run: Run) -> list[Call]:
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


def cut_short(run: Run, ending: Ended, unfinished: Said | None = None) -> list[Step]:
    """The ending, after what was under way: a reply, or a result for each call. Later runs read those."""
    if unfinished:
        output = unfinished.text.strip() if ending.status == "cancelled" else ""
        return [unfinished, ending.model_copy(update={"output": output})]
    results = [(_abandoned if run.tools[call.name].read_only else _interrupted)(call) for call in _sent(run)]
    return [*results, ending]
