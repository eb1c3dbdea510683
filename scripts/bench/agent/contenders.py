"""Each row of the benchmark: an agent, a model and its settings."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from corral.cli.connection import own_services
from corral.cli.evaluation.running import evaluate
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from scripts.bench.agent import crowd
from scripts.bench.agent.peers import LONGEST_REPLY, NUM_CTX, bare_loop, evaluate_peer, pydantic_ai
from scripts.bench.agent.replay import remembering
from scripts.bench.agent.suites import DOMAINS, HELD_OUT

PLAIN, WITH_TOOLS = "smollm2:1.7b", "smollm2-tools:1.7b"
TECHNIQUES = ["gate", "grounding", "take_back", "chaining"]


def config_for(url, model, guidance=None, **more):
    profile = {
        "num_ctx": NUM_CTX,
        "options": {"temperature": 0, "num_predict": LONGEST_REPLY},
        "guidance": guidance,
    }
    return Config(hosts=[{"name": "local", "url": url}], models={"profiles": {model: profile}}, **more)


async def corral(suite, tasks, url, model, *, replay=False, without=(), guidance=None, crowded=False):
    if crowded:
        (own,) = suite.mcp_servers.values()
        others = {
            name: own.model_copy(update={"args": ["-m", crowd.__name__, name]}) for name in crowd.SERVERS
        }
        suite = suite.model_copy(update={"mcp_servers": others | suite.mcp_servers})
    async with remembering(url, replay=replay) as proxy:
        config = config_for(proxy, model, guidance, agent={"without": without})
        async for outcome in evaluate(suite, tasks, [model], config):
            yield outcome


async def through_corral(suite, tasks, url, model):
    with tempfile.TemporaryDirectory() as state:
        async with remembering(url, replay=True) as proxy:
            config = config_for(proxy, model, state_dir=Path(state))
            async with own_services(LiveConfig(None, config), "agent") as client:
                async for outcome in evaluate_peer(pydantic_ai, suite, tasks, client.url, model):
                    yield outcome


@dataclass(frozen=True)
class Contender:
    evaluate: Any
    model: str
    domains: tuple[str, ...] = (HELD_OUT,)
    timed: bool = True
    """Else it is given the answers that another row has already paid for."""


def _replayed(model=PLAIN, domains=(HELD_OUT,), **settings):
    return Contender(partial(corral, replay=True, **settings), model, domains, timed=False)


CONTENDERS = {
    "corral": Contender(corral, PLAIN, tuple(DOMAINS)),
    "bare-loop": Contender(partial(evaluate_peer, bare_loop), WITH_TOOLS, tuple(DOMAINS)),
    "pydantic-ai": Contender(partial(evaluate_peer, pydantic_ai), WITH_TOOLS, tuple(DOMAINS)),
    "pydantic-ai-through-corral": Contender(through_corral, PLAIN, timed=False),
    "corral-360m": Contender(corral, "smollm2:360m"),
    "corral-tools-template": Contender(corral, WITH_TOOLS),
    "corral-100-tools": _replayed(domains=tuple(DOMAINS), crowded=True),
    **{f"without-{name}": _replayed(without=[name]) for name in TECHNIQUES},
    "unguided": _replayed(WITH_TOOLS, guidance="none"),
    "unguided-without-salvage": _replayed(WITH_TOOLS, guidance="none", without=["salvage"]),
    "unguided-without-correction": _replayed(WITH_TOOLS, guidance="none", without=["correction"]),
}
