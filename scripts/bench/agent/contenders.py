"""Each row of the benchmark: an agent, a model and its settings."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from corral.api.agents import AgentSettings
from corral.cli.evaluation.running import evaluate
from corral.cli.evaluation.suite import load_suite
from scripts.bench.agent import bfcl, crowd
from scripts.bench.agent.peers import bare_loop, evaluate_peer, pydantic_ai
from scripts.bench.agent.public import tasks as public
from scripts.bench.agent.public.running import by_corral, by_peer, evaluate_public
from scripts.bench.agent.settings import GRANITE, WITH_TOOLS, config_for
from scripts.bench.agent.suites import DOMAINS, HELD_OUT, connected

TECHNIQUES = ["gate", "grounding", "take_back", "chaining"]
ROUTER = "router"
_VERBS = ("get", "list", "search", "find", "read")
PUBLIC = (*public.DEVELOPMENT, *public.HELD_OUT)
SUITES = (*PUBLIC, *DOMAINS, *bfcl.SAMPLES, ROUTER)


@dataclass(frozen=True)
class Contender:
    model: str
    suites: tuple[str, ...]
    """Those that it is measured on, unless others are named."""
    peer: Any = None
    """Another agent than corral. On BFCL, its row is the bare host's."""
    guidance: str | None = None
    crowded: bool = False
    as_agents: bool = False
    """Each server of the crowd is an agent of its own, behind one that has no tools."""
    without: list[str] = field(default_factory=list)

    def evaluate(self, name, url, wanted, jobs):
        """`wanted` says by its id whether a task is to be run."""
        if name in bfcl.SAMPLES:
            cases = [case for case in bfcl.cases_of(name) if wanted(case["id"])]
            ask = bfcl.on_bare_host if self.peer else partial(bfcl.through_corral, guidance=self.guidance)
            return ask(cases, url, self.model, jobs)
        suite = _load(name)
        tasks = [task for task in suite.tasks if wanted(task.id)]
        if name in PUBLIC:
            attempt = partial(by_peer, self.peer) if self.peer else partial(by_corral, guidance=self.guidance)
            return evaluate_public(attempt, suite, tasks, url, self.model)
        if self.peer:
            return evaluate_peer(self.peer, suite, tasks, url, self.model)
        config = config_for(url, self.model, self.guidance, agent={"without": self.without})
        if self.as_agents:
            return _evaluate_as_agents(suite, tasks, self.model, config)
        return evaluate(_in_a_crowd(suite) if self.crowded else suite, tasks, [self.model], config)


def _load(name):
    if name in PUBLIC:
        return public.load(name)
    return load_suite(Path(__file__).with_name("routing.yaml") if name == ROUTER else DOMAINS[name])


def _in_a_crowd(suite):
    (own,) = suite.mcp_servers.values()
    others = {name: own.model_copy(update={"args": ["-m", crowd.__name__, name]}) for name in crowd.SERVERS}
    return suite.model_copy(update={"mcp_servers": others | suite.mcp_servers})


async def _evaluate_as_agents(suite, tasks, model, config):
    async with connected(suite, Path(os.devnull)) as mcp:
        tools = {suite.name: (await mcp.list_tools()).tools}
    tools = {name: list(crowd.tools_of(name)) for name in crowd.SERVERS} | tools
    agents = {name: _agent_of([tool.name for tool in each], model) for name, each in tools.items()}
    agents["front"] = AgentSettings(tools=[], agents=list(agents))
    team = _in_a_crowd(suite).model_copy(update={"agents": agents, "agent": "front"})
    async for outcome in evaluate(team, tasks, [model], config):
        yield outcome


def _agent_of(tools, model):
    """Described by the words of its tools' names, so that the held-out one need not be read."""
    words = dict.fromkeys(word for name in tools for word in name.split("_")[-2:] if word not in _VERBS)
    return AgentSettings(description=f"Knows about: {', '.join(words)}.", tools=tools, model=model)


CONTENDERS = {
    "corral": Contender(WITH_TOOLS, (*PUBLIC, HELD_OUT, "bfcl", ROUTER)),
    "pydantic-ai": Contender(WITH_TOOLS, (*public.HELD_OUT, HELD_OUT), pydantic_ai),
    "bare": Contender(WITH_TOOLS, ("bfcl",), bare_loop),
    "corral-100-tools": Contender(WITH_TOOLS, (HELD_OUT,), crowded=True),
    "corral-100-tools-as-agents": Contender(WITH_TOOLS, (HELD_OUT,), as_agents=True),
    **{f"without-{name}": Contender(WITH_TOOLS, (HELD_OUT,), without=[name]) for name in TECHNIQUES},
    "granite-corral": Contender(GRANITE, (*public.HELD_OUT, "bfcl")),
    "granite-unguided": Contender(GRANITE, tuple(public.HELD_OUT), guidance="none"),
    "granite-pydantic-ai": Contender(GRANITE, tuple(public.HELD_OUT), pydantic_ai),
    "granite-bare": Contender(GRANITE, ("bfcl",), bare_loop),
}
