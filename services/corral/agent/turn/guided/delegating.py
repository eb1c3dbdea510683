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
_SURE_OF_AGENT = 0.8


def delegate(job: Job) -> ModelReply | None:
    """None if the task is for the run's own tools, or for none."""
    if (agent := _first_choice(job)) is None:
        return None
    left = [each for each in job.agents if each != agent]
    first = result = _ask(job, agent)
    while left and len(job.made) < _MOST_AGENTS and _may_ask_another(job, result):
        if (agent := _choose(job, left)) is None:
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
    reply, confidence = job.choose(prompts.plan(job.turn, entries))
    named = next((each for each in job.agents if each.name in names_in_reply(reply)[:1]), None)
    if named and (confidence >= _SURE_OF_AGENT or not _have_similarities(job.agents)):
        return named
    if not named and (job.tools or knows_the_answer(job)):
        return None
    return _choose(job, job.agents)


def _choose(job: Job, agents: list[Tool]) -> Tool | None:
    """An embedding model tells agents apart far better than a small chat model does.

    So the chat model is asked about one agent at a time, starting with the one most similar to the request.
    """
    most_similar = sorted(agents, key=lambda each: -each.likeness)[:_MOST_AGENTS]
    for menu in [[each] for each in most_similar] if _have_similarities(agents) else [agents]:
        name, _ = job.choose(prompts.look_up(job.turn, menu))
        if agent := next((each for each in menu if each.name == name), None):
            return agent
    return None


def _have_similarities(agents: list[Tool]) -> bool:
    return any(each.likeness for each in agents)


def _ask(job: Job, agent: Tool) -> Result:
    job.rounds += 1
    request = prompts.session_note(job.turn) + job.request
    return job.call(Call(name=agent.name, arguments={"input": request}))[1]


def _may_ask_another(job: Job, result: Result) -> bool:
    """Only a question is taken from one agent to the next."""
    if job.must_stop or _may_have_acted(result) or not _fell_short(result):
        return False
    return job.choose_once(prompts.access(job.turn))[0] == prompts.READ


def _fell_short(result: Result) -> bool:
    return result.is_error or bool(result.warnings)


def _may_have_acted(result: Result) -> bool:
    return bool(result.child and (result.child.changes or result.child.in_doubt))
