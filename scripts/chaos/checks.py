"""What must hold afterwards. Each function yields the breaches."""

import re
from collections import Counter


def of_runs(followed):
    for run, streamed in followed:
        if run.status != "succeeded":
            yield f"{run.id} is {run.status}: {run.error}"
        if streamed != run.steps:
            yield f"The stream of {run.id} is not its stored steps."
        if any(step.tool_result and step.tool_result.outcome_unknown for step in run.steps) != bool(
            run.warnings
        ):
            yield f"The warnings of {run.id} do not match its unknown outcomes: {run.warnings}"


def of_effects(runs, marks):
    made = Counter(marks)
    yield from (f"The effect {mark} happened {count} times." for mark, count in made.items() if count > 1)
    for run in runs:
        asked = {step.tool_call.call.id: step.tool_call.call for step in run.steps if step.tool_call}
        for result in (step.tool_result for step in run.steps if step.tool_result):
            mark = asked[result.call_id].arguments.get("mark")
            if result.is_error and not result.outcome_unknown:
                yield f"A call of {run.id} failed: {result.text}"
            if mark and not result.is_error and not made[mark]:
                yield f"The effect {mark} was reported, and did not happen."


def of_families(runs, children, answered_after_a_restart):
    yield from (
        f"The child {each.id} is {each.status}: {each.error}"
        for each in children
        if each.status != "succeeded"
    )
    for run in (each for each in runs if each.agent == "boss"):
        started = [
            step.tool_call.child_run for step in run.steps if step.tool_call and step.tool_call.child_run
        ]
        own = {each.id: each.output for each in children if each.parent == run.id}
        if len(started) != 2 or sorted(started) != sorted(own):
            yield f"{run.id} started {started}, and has the children {list(own)}."
        elif [step.tool_result.text for step in run.steps if step.tool_result] != [
            own[started[0]],
            run.input.replace("Delegate", "Answer"),
            own[started[1]],
        ]:
            yield f"The results in {run.id} are not its children's answers and its caller's."
    if not answered_after_a_restart:
        yield "No caller's function was answered after a restart."


def of_answers(stored, model):
    for answer in stored:
        if number := re.search(r"#(\d+)", answer.message_json):
            question = model.questions[int(number[1])]
            if model.asked_at[question][-1] > answer.created_at:
                yield f"{question} was asked again after its answer was stored."


def of_batch(batch, chunks):
    if (batch.state, batch.ok) != ("finished", chunks):
        yield f"The batch is {batch.state}, with {batch.ok} of {chunks} chunks: {batch.error}"


def of_ticks(ticks, runs):
    if len({tick.at for tick in ticks}) != len(ticks):
        yield "A tick fired twice."
    if sorted(tick.run_id for tick in ticks) != sorted(run.id for run in runs if run.status == "succeeded"):
        yield "The schedule's ticks and its successful runs differ."
