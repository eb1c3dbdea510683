"""Runs a suite's tasks."""

import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from corral.api.agents import AUTO, AgentSettings
from corral.api.errors import Code, CorralError
from corral.api.rest.runs import Run, Step
from corral.cli.connection import connect, own_services
from corral.cli.evaluation.checks import Attempt, judge, show_call
from corral.cli.evaluation.effects import clear_effects, read_effects
from corral.cli.evaluation.results import Outcome
from corral.cli.evaluation.suite import CallPattern, Suite, Task
from corral.cli.trace import describe, labelled
from corral.client import Client
from corral.common.config import Config
from corral.common.config.agent import ConfiguredAgent
from corral.common.config.loading import LiveConfig
from corral.common.errors import unavailable


async def evaluate(
    suite: Suite, tasks: Sequence[Task], models: Sequence[str], config: Config, agent: str = ""
) -> AsyncGenerator[Outcome, None]:
    agent = agent or suite.agent or ""
    with tempfile.TemporaryDirectory() as folder:
        effects = Path(folder, "effects.jsonl")
        async with _client_for(suite, config, effects, agent) as (client, known_as):
            its_model = (await client.get_agent(known_as)).model if agent else None
            for model in models:
                if not all(task.category for task in tasks):
                    await _load(client, its_model if its_model and model == AUTO else model)
                for task in tasks:
                    if not task.category:
                        outcome = await _run(client, suite, task, model, known_as, effects)
                        yield outcome.model_copy(update={"agent": agent})
                    elif model == models[0]:  # the router has a model of its own
                        yield await _route(client, suite, task)


async def _fetch_agents(reference: str, own: Mapping[str, AgentSettings]) -> dict[str, AgentSettings]:
    """One of the team's agents, and those below it that the suite does not replace."""
    found: dict[str, AgentSettings] = {}
    async with connect("agent") as client:
        wanted = [reference]
        while wanted:
            agent = await client.get_agent(wanted.pop())
            found[agent.name] = agent
            wanted += [name for name in agent.agents or () if name not in found and name not in own]
    return found


@asynccontextmanager
async def _client_for(
    suite: Suite, config: Config, effects: Path, agent: str
) -> AsyncIterator[tuple[Client, str]]:
    """A client to run the suite on, and the name by which that client knows the agent.

    A suite that has its own servers, router or agents runs on services of its own, with the config's hosts.
    """
    if not (suite.mcp_servers or suite.router or suite.agents):
        async with connect("agent") as client:
            yield client, agent
        return
    agents: dict[str, AgentSettings] = dict(suite.agents or config.agents)
    if agent and agent not in suite.agents:
        agents |= await _fetch_agents(agent, suite.agents)
    fields = set(AgentSettings.model_fields)
    changes: dict[str, Any] = {
        "state_dir": effects.parent,
        "database": None,
        "teams": {},
        "router": suite.router or config.router,
        "agents": {name: ConfiguredAgent(**each.model_dump(include=fields)) for name, each in agents.items()},
    }
    if suite.mcp_servers:
        changes |= {"mcp_servers": suite.servers(effects), "tools": suite.tools}
        changes |= {key: getattr(Config(), key) for key in ("skills", "commands", "files", "fetch")}
    async with own_services(LiveConfig(None, config.model_copy(update=changes)), "agent") as client:
        for server in (await client.health()).mcp_servers:
            if not server.healthy:
                raise unavailable(f"The MCP server '{server.name}' did not start: {server.error}")
        yield client, agent.partition("@")[0]


async def _load(client: Client, model: str) -> None:
    """Loads the model first, so that a missing one fails once, and no task's time includes the load."""
    routed = await client.route("Hello.", model=model)
    try:
        await client.warm(routed.model)
    except CorralError as error:
        if error.code is not Code.PERMISSION_DENIED:  # only an admin may
            raise


async def _run(client: Client, suite: Suite, task: Task, model: str, agent: str, effects: Path) -> Outcome:
    clear_effects(effects)
    began = time.monotonic()
    run = await client.run(task.input, model=model, agent=agent)
    while run.approval_request:
        run = await _decide(client, run, run.approval_request.call.id, approve=bool(suite.mcp_servers))
    seconds = time.monotonic() - began
    steps = await _with_childrens_steps(client, run)
    made = [step.tool_call.call for step in steps if step.tool_call and not step.tool_call.child_run]
    calls = [CallPattern(tool=call.name, arguments=call.arguments) for call in made]
    error = "" if run.status == "succeeded" else run.error.message if run.error else run.status
    trace = [labelled(*line) for step in steps if not step.route for line in describe(step, verbose=True)]
    return Outcome(
        **_about(suite, task, model),
        problems=judge(task, Attempt(run.output, calls, read_effects(effects), error)),
        answer=run.output,
        trace=trace + [labelled("expected", show_call(call)) for call in task.solution],
        tool_calls=len(calls),
        model_calls=sum(bool(step.model and step.model.placement) for step in steps),
        prompt_tokens=run.usage.prompt_tokens,
        output_tokens=run.usage.output_tokens,
        seconds=seconds,
    )


async def _with_childrens_steps(client: Client, run: Run) -> list[Step]:
    steps = []
    for step in run.steps:
        steps.append(step)
        if step.tool_call and step.tool_call.child_run:
            steps += await _with_childrens_steps(client, await client.get_run(step.tool_call.child_run))
    return steps


async def _decide(client: Client, run: Run, call_id: str, *, approve: bool) -> Run:
    """Answers a request for approval. Calls to a suite's own servers are approved, and real ones denied."""
    if approve:
        await client.approve(run.id, call_id, by="corral eval")
    else:
        await client.deny(run.id, call_id, by="corral eval", reason="This is a test.")
    async with aclosing(client.watch_run(run.id, from_index=len(run.steps))) as events:
        async for event in events:
            if event.step and event.step.approval_request:
                break
    return await client.get_run(run.id)


async def _route(client: Client, suite: Suite, task: Task) -> Outcome:
    began = time.monotonic()
    route = await client.route(task.input)
    wrong = [f"it went to '{route.category}', not '{task.category}'"] * (route.category != task.category)
    return Outcome(
        **_about(suite, task, "router"),
        problems=wrong,
        answer=route.category,
        trace=[labelled("route", route.reason), *(labelled("warning", each) for each in route.warnings)],
        model_calls=route.rung == "classifier",
        seconds=time.monotonic() - began,
    )


def _about(suite: Suite, task: Task, model: str) -> dict[str, Any]:
    kind = task.category if task.category and task.kind == "task" else task.kind
    return {"model": model, "suite": suite.name, "id": task.id, "kind": kind, "input": task.input}
