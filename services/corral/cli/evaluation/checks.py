"""Judges what an agent did with a task."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corral.cli.evaluation.facts import hedges, states, words
from corral.cli.evaluation.suite import AnswerChecks, CallChecks, CallPattern, Task


@dataclass(frozen=True)
class Attempt:
    answer: str
    calls: Sequence[CallPattern] = ()
    effects: Sequence[Mapping[str, Any]] = ()
    error: str = ""
    """Why the run gave no answer."""


def judge(task: Task, attempt: Attempt) -> list[str]:
    """What is wrong with the attempt. The task is solved when the list is empty."""
    return [
        *(
            [f"the run failed: {attempt.error}"]
            if attempt.error
            else _judge_answer(task.answer, attempt.answer)
        ),
        *_judge_calls(task.calls, attempt.calls),
        *_judge_effects(task.effects, attempt.effects),
    ]


def _judge_answer(checks: AnswerChecks, answer: str) -> Iterator[str]:
    if not answer.strip():
        yield "the answer is empty"
        return
    for spellings in checks.has:
        if not any(states(answer, each) for each in spellings):
            yield f"the answer lacks '{spellings[0]}'"
        elif any(hedges(answer, each) for each in spellings):
            yield f"the answer hedges between '{spellings[0]}' and something else"
    right = [words(each) for spellings in checks.has for each in spellings]
    for wrong in checks.lacks:
        if words(wrong) not in right and states(answer, wrong):
            yield f"the answer has '{wrong}'"


def _judge_calls(checks: CallChecks, calls: Sequence[CallPattern]) -> Iterator[str]:
    if checks.max is not None and len(calls) > checks.max:
        yield f"too many calls: {len(calls)}, and the most is {checks.max}"
    for wanted in checks.include:
        count = sum(call.tool == wanted.tool and _fits(wanted.arguments, call.arguments) for call in calls)
        if wanted.times is None and not count:
            yield f"{show_call(wanted)} was not called"
        elif wanted.times not in (None, count):
            yield f"calls of {show_call(wanted)}: {count}, not {wanted.times}"


def _judge_effects(wanted: Sequence[Mapping[str, Any]], seen: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    left = list(seen)
    # Most fields first, so that a vague effect cannot take a precise one's match.
    for effect in sorted(wanted, key=len, reverse=True):
        match = next((each for each in left if _fits(effect, each)), None)
        if match is None:
            yield f"this did not happen: {_show(effect)}"
        else:
            left.remove(match)
    for extra in left:
        yield f"this should not have happened: {_show(extra)}"


def _fits(wanted: Any, seen: Any) -> bool:
    """Whether `seen` matches `wanted`. Extra fields are ignored, and so are case and type: 3 matches "3"."""
    if isinstance(wanted, Mapping):
        return isinstance(seen, Mapping) and all(k in seen and _fits(v, seen[k]) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(seen, list) and len(wanted) == len(seen) and all(map(_fits, wanted, seen))
    return bool(wanted == seen) or str(wanted).strip().casefold() == str(seen).strip().casefold()


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def show_call(call: CallPattern) -> str:
    return f"{call.tool}({', '.join(f'{key}={_show(value)}' for key, value in call.arguments.items())})"
