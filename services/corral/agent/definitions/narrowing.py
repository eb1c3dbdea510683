"""Combines a task with its session, its agent and the config. Each may narrow the others; none may widen."""

from typing import Any

from corral.agent.definitions.store import AgentVersion
from corral.agent.state.records import Remembered, Task
from corral.api.agents import AUTO, Limits, Scope
from corral.api.tasks import TaskSettings


def remembered_after(asked: TaskSettings, session: Remembered) -> Remembered:
    """What the session remembers after this task. A change of agent drops the old agent's model and skill."""
    if asked.agent and _without_version(asked.agent) != _without_version(session.agent):
        session = Remembered(user=session.user)
    return Remembered(**{name: getattr(asked, name) or kept for name, kept in session})


def _without_version(agent: str) -> str:
    return (chosen(agent) or "").partition("@")[0]


def chosen(name: str | None) -> str | None:
    """The name of a model, agent or skill. None if it is empty or `auto`, which lets corral choose."""
    return name if (name or "").strip().lower() not in ("", AUTO) else None


def within(task: Task, *limits: Any) -> Task:
    """The task with each limit set to the lowest among its own and `limits`, of which any may be None."""
    lowest = {
        name: min(filter(None, (getattr(each, name) for each in (task, *limits) if each)), default=None)
        for name in Limits.model_fields
    }
    return task.model_copy(update=lowest)


def with_agent(task: Task, agent: AgentVersion) -> Task:
    """The task with its agent's settings copied in, so that a later edit of the agent cannot reach it."""
    own, below = agent.settings, agent.settings.agents or []
    merged = {name: value for name, value in own if name in Task.model_fields and getattr(task, name) is None}
    merged |= {name: getattr(task, name) for name in Scope.model_fields} | {
        "agent": agent.name,
        "agent_version": agent.number,
        "agent_scope": Scope(**own.model_dump(include=set(Scope.model_fields))),
        "instructions": "\n\n".join(filter(None, (own.instructions, task.instructions))) or None,
        "model": task.model or chosen(own.model),
        "agents": below if task.agents is None else [name for name in task.agents if name in below],
    }
    if own.options and task.options:
        merged["options"] = own.options.model_copy(update=task.options.model_dump(exclude_none=True))
    return within(task.model_copy(update=merged), own.limits)
