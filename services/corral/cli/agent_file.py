"""The file that `corral agents put` reads, and `corral agents show` writes."""

from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import yaml

from corral.api.agents import AgentName, AgentSettings, check_agent_name, problem_below
from corral.api.sections import Section
from corral.common.errors import invalid
from corral.common.yaml_files import read_document, validate_document


class _OneAgent(AgentSettings):
    name: str | None = None


class _ConfigBlock(Section):
    agents: dict[AgentName, AgentSettings]


def read_agents(path: Path, name: str | None) -> dict[str, AgentSettings]:
    """The file's agents by name, ordered so that each comes after its sub-agents."""
    if not (data := read_document(path)):  # an empty agent would have every tool
        raise invalid(f"{path} is empty; write the agent's fields in it, such as `instructions`.")
    if not (isinstance(data, dict) and isinstance(data.get("agents"), dict)):
        agent = validate_document(_OneAgent, data, path)
        return {name or agent.name or _name_after(path): agent}
    if name:
        raise invalid(f"{path} names its agents itself; leave out --name.")
    agents = validate_document(_ConfigBlock, data, path).agents
    below = {each: settings.agents or [] for each, settings in agents.items()}
    for each in agents:
        if problem := problem_below(each, lambda other: below.get(other, [])):
            raise invalid(f"{path}: {problem}.")
    return {each: agents[each] for each in TopologicalSorter(below).static_order() if each in agents}


def _name_after(path: Path) -> str:
    try:
        return check_agent_name(path.stem)
    except ValueError as error:
        raise invalid(f"{path}: the agent is named after the file, but {error}; set --name.") from error


def fields_of(agent: AgentSettings) -> dict[str, Any]:
    """The agent's settings, without those that have their default."""
    return agent.model_dump(include=set(AgentSettings.model_fields), exclude_defaults=True)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def as_yaml(name: str, agent: AgentSettings) -> str:
    first = {"name": name, "description": None, "instructions": None}
    fields = {key: value for key, value in (first | fields_of(agent)).items() if value is not None}
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
