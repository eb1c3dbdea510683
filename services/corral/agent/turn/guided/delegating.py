"""Hands a task to one of the agents that are offered as tools.

The request and the answer pass unchanged, since a small model would spoil both.
"""

from corral.agent.state.records import Call, ModelReply, Result, Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.choosing import names_in_reply, shortlisted
from corral.agent.turn.guided.concluding import answered, write_answer
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.scope import knows_the_answer

_MOST_AGENTS = 3


def delegate(job: Job) -> ModelReply | None:
    """None if the task is for the run's own tools, or for none."""
    if (agent := _first_choice(job)) is None:
        return None
    left = [each for each in job.agents if each != agent]
    first = result = _ask(job, agent)
    while left and len(job.made) < _MOST_AGENTS and _may_ask_another(job, result):
        name, _ = job.choose(prompts.look_up(job.turn, left))
        if (agent := next((each for each in left if each.name == name), None)) is None:
            break
        left.remove(agent)
        result = _ask(job, agent)
    if job.turn.output_schema is not None:
        return answered(job, write_answer(job, job.made[-1:], ""))
    if _fell_short(result) and not _may_have_acted(result):
        result = first
    # The agent's own warnings are in the record already.
    return ModelReply(text=result.text, warnings=(result.text,) if result.is_error else ())


def _first_choice(job: Job) -> Tool | None:
    if not job.agents:
        return None
    entries = [(each.name, each.description) for each in (*shortlisted(job, job.tools), *job.agents)]
    named = names_in_reply(job.choose(prompts.plan(job.turn, entries))[0])[:1]
    if agent := next((each for each in job.agents if each.name in named), None):
        return agent
    if job.tools or knows_the_answer(job):
        return None
    name, _ = job.choose(prompts.look_up(job.turn, job.agents))
    return next((each for each in job.agents if each.name == name), None)


def _ask(job: Job, agent: Tool) -> Result:
    job.rounds += 1
    request = prompts.session_note(job.turn) + job.request
    return job.call(Call(name=agent.name, arguments={"input": request}))[1]


def _may_ask_another(job: Job, result: Result) -> bool:
    """Only a question is taken from one agent to the next."""
    if job.must_stop or _may_have_acted(result) or not _fell_short(result):
        return False
    return job.choose_once(prompts.intent(job.turn))[0] == "information"


def _fell_short(result: Result) -> bool:
    return result.is_error or bool(result.warnings)


def _may_have_acted(result: Result) -> bool:
    return bool(result.child and (result.child.changes or result.child.in_doubt))
