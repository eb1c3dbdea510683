"""A run's limits on time, steps and tokens."""

from datetime import datetime

from corral.agent.state.records import ApprovalRequest, Ended, ResultRequest, failure
from corral.agent.state.run import Run
from corral.api.agents import Limits
from corral.api.errors import Code

_WAITS = (ApprovalRequest, ResultRequest)
_A_MOMENT = 0.001


def seconds_left(run: Run, now: datetime) -> float | None:
    """The clock stands still while a person or the caller is asked."""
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
    """How the run ends, if it may not make that many more calls to models and tools."""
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
    """For a child that the run is about to start, which `over_limit` has allowed. The call is one step."""
    task, seconds = run.task, seconds_left(run, now)
    return Limits.model_construct(
        max_seconds=None if seconds is None else max(seconds, _A_MOMENT),
        max_steps=task.max_steps and task.max_steps - run.steps_taken - 1,
        max_tokens=task.max_tokens and task.max_tokens - _tokens_used(run),
    )


def _tokens_used(run: Run) -> int:
    usage = run.usage
    return usage.prompt_tokens + usage.output_tokens
