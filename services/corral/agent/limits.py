"""A run's limits on time, steps and tokens."""

from datetime import datetime

from corral.agent.records import ApprovalRequest, Decision, Ended, Intent, Said, failure
from corral.agent.run import Run
from corral.api.errors import Code


def seconds_left(run: Run, now: datetime) -> float | None:
    """The clock stands still while a person is asked."""
    if run.task.max_seconds is None:
        return None
    decided = [decision.at for decision in run.all(Decision)]
    asked = zip(run.all(ApprovalRequest), [*decided, now], strict=False)
    waited = sum((until - request.at).total_seconds() for request, until in asked)
    return run.task.max_seconds + waited - (now - run.created_at).total_seconds()


def out_of_time(run: Run) -> Ended:
    return failure(
        Code.DEADLINE_EXCEEDED, f"The run took over {run.task.max_seconds:g} s; raise `max_seconds`."
    )


def over_limit(run: Run, more_steps: int, now: datetime) -> Ended | None:
    """How the run ends, if it may not make that many more calls to models and tools."""
    task = run.task
    if (left := seconds_left(run, now)) is not None and left <= 0:
        return out_of_time(run)
    if task.max_steps is not None:
        taken = sum(bool(said.host) for said in run.all(Said)) + len(
            {intent.call.id for intent in run.all(Intent)}
        )
        if taken + more_steps > task.max_steps:
            message = f"The run needs over {task.max_steps} steps; raise `max_steps`."
            return failure(Code.RESOURCE_EXHAUSTED, message)
    if task.max_tokens is not None:
        used = sum(said.usage.prompt_tokens + said.usage.output_tokens for said in run.all(Said))
        if used >= task.max_tokens:
            message = f"The run has used {used} of its {task.max_tokens} tokens; raise `max_tokens`."
            return failure(Code.RESOURCE_EXHAUSTED, message)
    return None
