"""What `corral doctor` makes of the config and of what the services report."""

import glob
import json
from collections.abc import Iterator
from typing import NamedTuple

from corral.api.rest.fleet import Host, Model
from corral.api.rest.health import Health
from corral.api.rest.tools import Tool
from corral.common.config import Config
from corral.common.names import canonical_model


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
    """With the lines for the config. Empty if no tool waits."""
    patterns = [json.dumps(glob.escape(tool.name)) for tool in tools if tool.needs_approval]
    if not patterns:
        return ""
    advice = "To let a tool run without approval, put its line last under `tools` in the config."
    advice += " For one that only reads, write `read_only: true` instead."
    return "\n".join([advice, "tools:", *(f"  {each}: {{needs_approval: false}}" for each in patterns)])


def about_hosts(hosts: list[Host]) -> Iterator[Finding]:
    for host in hosts:
        subject = f"host {host.name}"
        if not host.healthy:
            yield Finding(
                "problem", subject, f"{host.url}: {host.error}; start Ollama there, or fix the address."
            )
            continue
        yield Finding("ok", subject, f"Ollama {host.version} at {host.url}, models: {len(host.installed)}")
        if host.drained:
            yield Finding("warning", subject, f"it is drained; `corral hosts undrain {host.name}` ends that.")
        for model in host.installed:
            if model.differs:
                text = f"{model.name} differs from the other hosts'; run `corral hosts pull {model.name}`."
                yield Finding("warning", subject, text)
        for loaded in host.loaded:
            if 0 < loaded.gpu_share < 1:
                yield Finding(
                    "warning", subject, f"{loaded.name} has spilled to the CPU; lower its `num_ctx`."
                )


def about_models(config: Config, models: list[Model]) -> Iterator[Finding]:
    usable = {canonical_model(model.id): model for model in models if model.hosts}
    if not any("completion" in model.capabilities for model in usable.values()):
        yield Finding("problem", "models", "no healthy host has a chat model; run `corral hosts pull MODEL`.")
    named = [("models.default", config.models.default), ("router.model", config.router.model)]
    named += [("models.embedding", config.models.embedding)]
    named += [(f"schedule {name}", each.model) for name, each in config.schedules.items()]
    named += [(f"category {name}", m) for name, each in config.router.categories.items() for m in each.models]
    for subject, model in named:
        if model and canonical_model(model) not in (*usable, "auto:latest"):
            yield Finding(
                "problem", subject, f"no healthy host has {model}; run `corral hosts pull {model}`."
            )
