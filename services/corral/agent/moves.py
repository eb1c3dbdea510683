"""What a run does next, decided from its stored steps and the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from corral.agent.limits import over_limit
from corral.agent.prompting import AskModel, Compact, next_prompt
from corral.agent.records import ApprovalRequest, Call, Decision, Ended, Result, Tool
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


@dataclass(frozen=True)
class Store:
    step: Result | ApprovalRequest | Decision | Ended


Move = Prepare | AskModel | CallTools | Compact | Store


def next_move(
    run: Run,
    earlier: Sequence[Run],
    config: AgentConfig,
    overflowed: bool = False,
    now: datetime | None = None,
) -> Move:
    """For a run that has not ended, and whose request for approval, if it has one, has expired."""
    now = now or datetime.now(UTC)
    if request := run.awaited:
        return Store(Decision(call_id=request.call.id, verdict="expired"))
    if run.routed is None:
        move: Move | Ended = Prepare()
    elif calls := run.unanswered_calls:
        move = _for_calls(run, calls, now + timedelta(seconds=config.approval_seconds))
    else:
        move = next_prompt(run, run.routed, earlier, config, overflowed)
    if isinstance(move, Ended):
        return Store(move)
    if not isinstance(move, Store) and (ending := over_limit(run, _steps_in(move), now)):
        return Store(ending)
    return move


def _steps_in(move: Move) -> int:
    return len(move.calls) if isinstance(move, CallTools) else int(isinstance(move, AskModel))


def _for_calls(run: Run, calls: list[Call], expiry: datetime) -> CallTools | Store:
    tools, first = run.tools, calls[0]
    tool = tools[first.name]
    if first in run.calls_under_way and not _may_repeat(tool):
        text = _interrupted(first)
        return Store(_not_run(first, text, outcome_unknown=True, warnings=(text,)))
    if tool.needs_approval:
        decision = next((each for each in run.all(Decision) if each.call_id == first.id), None)
        if decision is None:
            return Store(ApprovalRequest(call=first, expires_at=expiry))
        if decision.verdict != "approved":
            return Store(_not_run(first, _refusal(decision), refused=True))
    together = takewhile(
        lambda call: tools[call.name].read_only and not tools[call.name].needs_approval, calls
    )
    return CallTools(tuple(together) or (first,), tuple(tools.values()))


def _may_repeat(tool: Tool) -> bool:
    return tool.read_only or tool.idempotent


def _refusal(decision: Decision) -> str:
    if decision.verdict == "expired":
        return "Nobody approved this call in time, so it was not run."
    return f"The user denied this call, so it was not run. {decision.reason}".strip()


def _not_run(call: Call, text: str, **marks: object) -> Result:
    return Result(call_id=call.id, name=call.name, text=text, is_error=True).model_copy(update=marks)


def _interrupted(call: Call) -> str:
    return f"{call.name} was interrupted. Its outcome is unknown, and it was not run again."


def cut_short(run: Run, ending: Ended) -> Ended:
    """The ending, with a warning for each call that may have changed something unseen."""
    unknown = [_interrupted(call) for call in run.calls_under_way if not run.tools[call.name].read_only]
    return ending.model_copy(update={"warnings": (*ending.warnings, *unknown)})
