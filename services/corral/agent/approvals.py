"""What people have approved in a run and in its session."""

from collections.abc import Sequence
from dataclasses import dataclass

from corral.agent.records import ApprovalRequest, Call, Decision
from corral.agent.run import Run


@dataclass(frozen=True)
class Approval:
    call: Call
    """As the person saw it."""
    for_session: bool


def decision_on(call: Call, run: Run) -> Decision | None:
    return next((each for each in run.all(Decision) if each.call_id == call.id), None)


def approval_for(call: Call, run: Run, earlier: Sequence[Run]) -> Approval | None:
    for other in (run, *earlier):
        for request in other.all(ApprovalRequest):
            decision = decision_on(request.call, other)
            if not decision or decision.verdict != "approved" or request.call.name != call.name:
                continue
            if decision.for_session or (other is run and request.call == call):
                return Approval(request.call, decision.for_session)
    return None
