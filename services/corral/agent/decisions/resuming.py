"""The steps that let a waiting run go on: a person's decision, or the caller's results.

Sending the same thing twice gives no new steps. Sending something that contradicts the stored steps is
refused.
"""

from collections.abc import Sequence

from corral.agent.state.records import Decision, Result, ResultRequest, Step
from corral.agent.state.run import Run
from corral.common.errors import conflict

_EXPIRED = "The request for this call has expired; start a new run."


def steps_for_decision(run: Run, decision: Decision) -> list[Step]:
    if given := next((each for each in run.all(Decision) if each.call_id == decision.call_id), None):
        if given.verdict != decision.verdict:
            raise conflict(f"The request for this call has been settled as {given.verdict}.")
        if decision.for_session and not given.for_session:
            raise conflict("This call has been approved alone; approve the next one for the session.")
        return []
    if (request := run.approval_request) is None:
        raise conflict(f"The run {run.id} does not wait for approval; `corral runs show` has its steps.")
    if request.call.id != decision.call_id:
        raise conflict(f"The run {run.id} waits on {request.call.id} ({request.call.name}); name that call.")
    if request.expires_at <= decision.at:
        raise conflict(_EXPIRED)
    return [decision]


def steps_for_results(run: Run, results: Sequence[Result]) -> list[Step]:
    """The results as steps, and a new request for any calls that still have none."""
    if not (new := [result for result in results if not _is_stored(run, result)]):
        return []
    if (request := run.result_request) is None:
        raise conflict(f"The run {run.id} waits for no result; its status is {run.tally().status}.")
    calls = {call.id: call for call in request.calls}
    steps: list[Step] = []
    for result in new:
        if (call := calls.pop(result.call_id, None)) is None:
            awaited = ", ".join(f"{call.id} ({call.name})" for call in request.calls)
            raise conflict(f"The run {run.id} waits on {awaited}, not on '{result.call_id[:80]}'.")
        if request.expires_at <= result.at:
            raise conflict(_EXPIRED)
        steps.append(result.model_copy(update={"name": call.name}))
    if calls:
        steps.append(ResultRequest(calls=tuple(calls.values()), expires_at=request.expires_at))
    return steps


def _is_stored(run: Run, result: Result) -> bool:
    stored = next((each for each in run.all(Result) if each.call_id == result.call_id), None)
    if stored and (stored.text, stored.is_error) != (result.text, result.is_error):
        cause = "The run has ended" if run.ended else "This call already has another result"
        raise conflict(f"{cause}; `corral runs show {run.id}` has its steps.")
    return stored is not None
