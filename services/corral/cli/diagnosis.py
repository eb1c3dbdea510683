"""What `corral doctor` makes of the config and of what the services report."""

import glob
import json
from collections.abc import Iterator
from typing import NamedTuple

from corral.api.rest.fleet import Host, Model
from corral.api.rest.health import Health
from corral.api.rest.tools import Tool
from corral.common.config import Config
from corral.common.names import canonical_model, matches_model

_ENGINES = {"ollama": "Ollama", "llama.cpp": "llama.cpp", "vllm": "an OpenAI-compatible server"}


class Finding(NamedTuple):
    level: str
    """`ok`, `warning` or `problem`."""
    subject: str
    text: str


def about_services(health: Health) -> Iterator[Finding]:
    for part in health.services:
        if not part.healthy:
            yield Finding("problem", f"service {part.name}", part.error)
    for part in health.mcp_servers:
        text = "it runs" if part.healthy else f"{part.error} Check its entry under `mcpServers`."
        yield Finding("ok" if part.healthy else "problem", f"MCP server {part.name}", text)


def about_approvals(tools: list[Tool]) -> Iterator[Finding]:
    if waiting := [tool.name for tool in tools if tool.needs_approval]:
        yield Finding("ok", "approvals", f"these tools wait for a person: {', '.join(waiting)}")


def how_to_run_unasked(tools: list[Tool]) -> str:
    """Advice, with config lines, on running tools without approval. Empty if no tool needs it."""
    patterns = [json.dumps(glob.escape(tool.name)) for tool in tools if tool.needs_approval]
    if not patterns:
        return ""
    advice = "To let a tool run without approval, put its line last under `tools` in the config."
    advice += " For one that only reads, write `read_only: true` instead."
    return "\n".join([advice, "tools:", *(f"  {each}: {{needs_approval: false}}" for each in patterns)])


def about_hosts(hosts: list[Host]) -> Iterator[Finding]:
    for host in hosts:
        subject, engine = f"host {host.name}", _ENGINES.get(host.engine, host.engine)
        if host.detected_engine:
            text = f"{host.url} is {_ENGINES.get(host.detected_engine, 'another engine')}"
            text += f"; set `engine: {host.detected_engine}` in its entry under `hosts`."
            yield Finding("warning" if host.healthy else "problem", subject, text)
        elif not host.healthy:
            yield Finding(
                "problem", subject, f"{host.url}: {host.error}; start {engine} there, or fix the address."
            )
        if host.healthy:
            runs = f"{'vLLM' if host.engine == 'vllm' else engine} {host.version}" if host.version else engine
            yield Finding("ok", subject, f"{runs} at {host.url}, models: {len(host.installed)}")
            yield from (Finding("warning", subject, text) for text in _warnings_about(host))


def _warnings_about(host: Host) -> Iterator[str]:
    if host.drained:
        yield f"it is drained; `corral hosts undrain {host.name}` ends that."
    for model in host.installed:
        if model.differs and host.engine == "ollama":
            yield f"{model.name} differs from the other hosts'; run `corral hosts pull {model.name}`."
        elif model.differs:
            remedy = "if the weights are the same, give them one label under each host's `digests`"
            yield f"{model.name} differs from the other hosts', so a run or a batch uses only some; {remedy}."
    for loaded in host.loaded:
        if 0 < loaded.gpu_share < 1:
            yield f"{loaded.name} has spilled to the CPU; lower its `num_ctx` or `max_num_ctx`."


def about_host_settings(config: Config, hosts: list[Host]) -> Iterator[Finding]:
    settings = {each.name: each for each in config.hosts}
    for host in hosts:
        if not (host.healthy and (own := settings.get(host.name))):
            continue
        subject, installed = f"host {host.name}", [canonical_model(each.name) for each in host.installed]
        for key, patterns in (("models", own.models or ()), ("digests", own.digests)):
            for pattern in patterns:
                if not any(matches_model(model, [pattern]) for model in installed):
                    yield Finding(
                        "warning", subject, f"'{pattern}' under its `{key}` matches none of its models."
                    )
        if own.engine == "vllm" and own.slots is None:
            text = (
                f"it does not tell how many calls it runs at once, so it gets {host.slots}; set its `slots`."
            )
            yield Finding("warning", subject, text)


def about_models(config: Config, models: list[Model]) -> Iterator[Finding]:
    usable = {canonical_model(model.id): model for model in models if model.hosts}
    if not any("completion" in model.capabilities for model in usable.values()):
        yield Finding("problem", "models", "no healthy host has a chat model; run `corral hosts pull MODEL`.")
    named = [("models.default", config.models.default), ("router.model", config.router.model)]
    named += [("models.embedding", config.models.embedding)]
    named += [(f"agent {name}", each.model) for name, each in config.agents.items()]
    named += [(f"schedule {name}", each.model) for name, each in config.schedules.items()]
    named += [(f"category {name}", m) for name, each in config.router.categories.items() for m in each.models]
    for subject, model in named:
        if model and canonical_model(model) not in (*usable, "auto:latest"):
            yield Finding("problem", subject, _nobody_has(model))
    for alias, members in config.models.aliases.items():
        level = "warning" if canonical_model(alias) in usable else "problem"
        for model in members:
            if canonical_model(model) not in usable:
                yield Finding(level, f"alias {alias}", _nobody_has(model))


def _nobody_has(model: str) -> str:
    return f"no healthy host has {model}; run `corral hosts pull {model}`."
