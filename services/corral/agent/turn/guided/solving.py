"""A guided task from its start: does it ask for a change, and which tools does it need, if any."""

from corral.agent.state.records import Call, ModelReply, Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.changing import change
from corral.agent.turn.guided.choosing import (
    choose_among,
    names_in_reply,
    only_reads,
    plan,
    possible_readers,
    possible_writers,
    shortlisted,
)
from corral.agent.turn.guided.concluding import answered, falls_short, with_remark, write_answer
from corral.agent.turn.guided.delegating import delegate
from corral.agent.turn.guided.identifiers import has_amounts_and_choices
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.looking_up import look_up
from corral.agent.turn.guided.parameters import takes_one_name
from corral.agent.turn.guided.scope import is_general, knows_the_answer
from corral.agent.turn.state import Turn
from corral.agent.turn.values import codes_in, names_in

# Probabilities of a whole reply, chosen on the benchmark's development tasks.
_SURE_OF_READ, _SURE_OF_WRITE = 0.6, 0.7
_SURE_OF_PLAN = 0.6
_SURE_OF_WRITER = 0.33
_SURE_OF_SECOND_OPINION = 0.7
_A_GUESS = 0.25


def solve(job: Job) -> ModelReply:
    has_material = job.turn.has_material or _load_skill(job)
    if ending := delegate(job):
        return ending
    if not job.tools:
        return _answer_alone(job)
    access, confidence = job.choose(prompts.access(job.turn))
    wants_change = access == prompts.WRITE
    if confidence < (_SURE_OF_WRITE if wants_change else _SURE_OF_READ):
        return _solve_when_unsure(job, wants_change, has_material)
    if not wants_change:
        return _answer_question(job, *plan(job, possible_readers(job)), has_material)
    steps = _plan_change(job)
    if any(not only_reads(job, tool) for tool in steps):
        return change(job, steps)
    if has_material or is_general(job):
        return _answer_alone(job)
    return falls_short(job, "I cannot do that with my tools, and nothing was changed.")


def _answer_question(job: Job, steps: list[Tool], confidence: float, has_material: bool) -> ModelReply:
    if (has_material and confidence < _SURE_OF_PLAN) or _needs_no_tool(job, steps, confidence):
        return _answer_alone(job)
    return look_up(job, next((tool for tool in steps if only_reads(job, tool)), None))


def _solve_when_unsure(job: Job, wants_change: bool, has_material: bool) -> ModelReply:
    """A plan among all tools shows whether a change may be wanted. If none is made, the run says so."""
    steps, confidence = plan(job, job.tools)
    writer = next((tool for tool in steps if not only_reads(job, tool)), None)
    if writer is None:
        return _answer_question(job, steps, confidence, has_material)
    if not wants_change:
        answer = _answer_question(job, *plan(job, possible_readers(job)), has_material)
        if answer.warnings or answer.fault or not job.found:
            return answer
        return with_remark(job, answer, "I took this for a question, and changed nothing.")
    if confidence >= _SURE_OF_PLAN:
        return change(job, steps)
    if has_material or _needs_no_tool(job, steps, confidence):
        return _answer_alone(job)
    return falls_short(job, f"I was not sure that you want me to call {writer.name}, so nothing was changed.")


def _plan_change(job: Job) -> list[Tool]:
    """A guess, or a plan with no tool that writes, gets a second opinion among the tools that may."""
    steps, confidence = plan(job, job.tools)
    writers = [tool for tool in steps if not only_reads(job, tool)]
    lacks_values = bool(writers) and not has_amounts_and_choices(job, writers[0])
    if writers and confidence >= _SURE_OF_WRITER ** len(steps) and not lacks_values:
        return steps
    others = [
        tool for tool in shortlisted(job, possible_writers(job)) if not (lacks_values and tool == writers[0])
    ]
    second, confidence = choose_among(job, others[::-1])
    if lacks_values:  # they may only be in another language
        return [second] if second and confidence >= _SURE_OF_SECOND_OPINION else steps
    if writers:
        return steps if second in writers else []
    return [second] if second and confidence >= _SURE_OF_SECOND_OPINION else steps


def _needs_no_tool(job: Job, steps: list[Tool], confidence: float) -> bool:
    """A name that the model does not know is one of the user's own, however general the question sounds."""
    if steps and confidence >= _SURE_OF_PLAN:
        needs_a_name = takes_one_name(steps[0]) and not (names_in(job.request) or codes_in(job.request))
        return needs_a_name and knows_the_answer(job)
    if names_in(job.request) or (steps and confidence >= _A_GUESS):
        return knows_the_answer(job)
    return is_general(job)


def _load_skill(job: Job) -> bool:
    loader = next((tool for tool in job.turn.offered if tool.keep_results), None)
    if loader is None or not job.turn.skills:
        return False
    named = names_in_reply(job.choose(prompts.plan(job.turn, job.turn.skills))[0])
    if not named or named[0] not in dict(job.turn.skills):
        return False
    (parameter,) = loader.parameters["required"]
    return not job.call(Call(name=loader.name, arguments={parameter: named[0]}))[1].is_error


def _answer_alone(job: Job) -> ModelReply:
    return answered(job, write_answer(job, [], ""))


def conclude_from_record(turn: Turn) -> ModelReply:
    called = ", ".join(dict.fromkeys(call.name for call, _ in turn.done))
    return falls_short(Job(turn), f"I stopped after calling {called}, and may not have finished.")
