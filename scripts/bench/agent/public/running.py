"""Puts each task to an agent, with a server that has just been started on fresh data."""

import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import ollama
from mcp import Client, StdioServerParameters
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.usage import RunUsage

from corral.cli.connection import own_services
from corral.cli.evaluation.checks import show_call
from corral.cli.evaluation.results import Outcome
from corral.cli.evaluation.suite import CallPattern
from corral.cli.trace import describe, labelled
from corral.common.config.loading import LiveConfig
from scripts.bench.agent.public.servers import SERVERS
from scripts.bench.agent.public.tasks import Attempt, problems_of, stray_writes
from scripts.bench.agent.settings import config_for


class PublicOutcome(Outcome):
    language: str
    stray_writes: list[str]
    warnings: list[str]


@asynccontextmanager
async def connected(suite):
    (command, *args), env = SERVERS[suite.name].launch(suite.folder)
    server = StdioServerParameters(command=command, args=args, env=env, cwd=suite.folder)
    async with Client(server) as mcp:
        yield mcp


async def by_corral(suite, task, url, model, guidance=None):
    (command, *args), env = SERVERS[suite.name].launch(suite.folder)
    server = {"command": command, "args": args, "env": env, "cwd": suite.folder, "needs_approval": False}
    with tempfile.TemporaryDirectory() as state:
        settings = {"mcpServers": {suite.name: server}, "agent": {"system_prompt": suite.instructions}}
        config = config_for(url, model, guidance, state_dir=Path(state), **settings)
        async with own_services(LiveConfig(None, config), "agent") as client:
            await client.health()  # waits for the server, so that its start is not timed
            began = time.monotonic()
            run = await client.run(task.input, model=model)
            seconds = time.monotonic() - began
    made = [step.tool_call.call for step in run.steps if step.tool_call]
    return Attempt(
        run.output,
        [CallPattern(tool=call.name, arguments=call.arguments) for call in made],
        [*run.warnings, *([run.error.message] if run.error else [])],
        [labelled(*line) for step in run.steps if not step.route for line in describe(step, verbose=True)],
        sum(bool(step.model and step.model.placement) for step in run.steps),
        run.usage.prompt_tokens,
        run.usage.output_tokens,
        seconds,
    )


async def by_peer(agent, suite, task, url, model):
    attempt, usage = Attempt(), RunUsage()
    async with connected(suite) as mcp:

        async def call_tool(name, arguments):
            attempt.calls.append(CallPattern(tool=name, arguments=arguments))
            attempt.trace.append(show_call(attempt.calls[-1]))
            return await mcp.call_tool(name, arguments)

        tools, began = (await mcp.list_tools()).tools, time.monotonic()
        try:
            attempt.answer = await agent(url, model, task.input, tools, call_tool, usage, suite.instructions)
        except (AgentRunError, ollama.ResponseError) as failure:
            attempt.warnings.append(str(failure))
        attempt.seconds = time.monotonic() - began
    attempt.model_calls = usage.requests
    attempt.prompt_tokens, attempt.output_tokens = usage.input_tokens, usage.output_tokens
    return attempt


async def evaluate_public(attempt_of, suite, tasks, url, model):
    for task in tasks:
        before = suite.reset()
        attempt = await attempt_of(suite, task, url, model)
        yield PublicOutcome(
            model=model,
            suite=suite.name,
            **task.model_dump(include={"id", "kind", "input", "language"}),
            **{name: value for name, value in vars(attempt).items() if name != "calls"},
            problems=problems_of(suite, task, attempt, before, suite.state()),
            stray_writes=stray_writes(suite, task, attempt.calls),
            tool_calls=len(attempt.calls),
        )
