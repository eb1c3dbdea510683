"""A run's limits on time, steps and tokens."""

from datetime import datetime

from corral.agent.state.records import ApprovalRequest, Ended, ResultRequest, failure
from corral.agent.state.run import Run
from corral.api.agents import Limits
from corral.api.errors import Code

_WAITS = (ApprovalRequest, ResultRequest)
_LEAST_SECONDS = 0.001


def seconds_left(run: Run, now: datetime) -> float | None:
    """Until `max_seconds` is reached.

    Time spent waiting for an approval or a caller's result is not counted.
    """
    if run.task.max_seconds is None:
        return None
    ends = [*(step.at for step in run.steps[1:]), now]
    waits = (pair for pair in zip(run.steps, ends, strict=False) if isinstance(pair[0], _WAITS))
    waited = sum((until - request.at).total_seconds() for request, until in waits)
    return run.task.max_seconds + waited - (now - run.created_at).total_seconds()


def out_of_time(run: Run) -> Ended:
    return failure(
        Code.DEADLINE_EXCEEDED, f"The run took over {run.task.max_seconds:g} s; raise `max_seconds`."
    )


def over_limit(run: Run, more_steps: int, now: datetime) -> Ended | None:
    """The run's failure if `more_steps` calls to models and tools would pass a limit; else None."""
    task = run.task
    if (left := seconds_left(run, now)) is not None and left <= 0:
        return out_of_time(run)
    if task.max_steps is not None and run.steps_taken + more_steps > task.max_steps:
        return failure(
            Code.RESOURCE_EXHAUSTED, f"The run needs over {task.max_steps} steps; raise `max_steps`."
        )
    if task.max_tokens is not None and (used := _tokens_used(run)) >= task.max_tokens:
        message = f"The run has used {used} of its {task.max_tokens} tokens; raise `max_tokens`."
        return failure(Code.RESOURCE_EXHAUSTED, message)
    return None


def what_is_left(run: Run, now: datetime) -> Limits:
    """The limits for a child run: what its parent has left, less one step for the call that starts it."""
    task, seconds = run.task, seconds_left(run, now)
    return Limits.model_construct(
        max_seconds=None if seconds is None else max(seconds, _LEAST_SECONDS),
        max_steps=task.max_steps and task.max_steps - run.steps_taken - 1,
        max_tokens=task.max_tokens and task.max_tokens - _tokens_used(run),
    )


def _tokens_used(run: Run) -> int:
    usage = run.usage
    return usage.prompt_tokens + usage.output_tokens
