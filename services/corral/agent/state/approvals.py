"""What people have approved in a run and in its session."""

from collections.abc import Sequence
from dataclasses import dataclass

from corral.agent.state.records import ApprovalRequest, Call, Decision
from corral.agent.state.run import Run


@dataclass(frozen=True)
class Approval:
    call: Call
    """The call as it was shown to the person who approved it."""
    for_session: bool


def decision_on(call: Call, run: Run) -> Decision | None:
    return next((each for each in run.all(Decision) if each.call_id == call.id), None)


def binds_session(run: Run) -> bool:
    """Whether the session's later runs must read this one, even after it has left their prompt."""
    return bool(run.task.files or run.calls_in_doubt) or any(each.for_session for each in run.all(Decision))


def may_have_run(call: Call, runs: Sequence[Run]) -> bool:
    """Whether the same call has an unknown outcome in one of the runs, and has not gone through since."""
    in_doubt = False
    for made, result in (pair for run in runs for pair in run.pairs):
        if child := result.child:
            in_doubt = any(map(call.is_same_as, child.in_doubt)) or (
                in_doubt and not any(map(call.is_same_as, child.changes))
            )
        elif made.is_same_as(call):
            in_doubt = result.outcome_unknown or (in_doubt and result.is_error)
    return in_doubt


def approval_for(call: Call, run: Run, earlier: Sequence[Run]) -> Approval | None:
    """The approval that covers the call, if any.

    One for the session does not cover a call that may have run.
    """
    in_doubt = may_have_run(call, [*earlier, run])
    for other in (run, *earlier):
        for request in other.all(ApprovalRequest):
            decision = decision_on(request.call, other)
            if not decision or decision.verdict != "approved" or request.call.name != call.name:
                continue
            if (decision.for_session and not in_doubt) or (other is run and request.call == call):
                return Approval(request.call, decision.for_session)
    return None
