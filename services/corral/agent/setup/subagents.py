"""Describes the agents that a run may hand a task to, as tools."""

from collections.abc import Sequence

from corral.agent.decisions.children import PARAMETERS
from corral.agent.definitions.directory import AgentDirectory
from corral.agent.definitions.expectations import scope_message
from corral.agent.state.records import AGENT_SOURCE, Parent
from corral.agent.state.run import Run
from corral.api.agents import MOST_LEVELS
from corral.api.v1 import broker_pb2
from corral.common.jsontext import to_json
from corral.common.peers import Peers
from corral.text.ranking import tool_summary

_MOST_ABILITIES = 32


async def subagent_tools(
    run: Run, directory: AgentDirectory, peers: Peers
) -> tuple[list[broker_pb2.Tool], list[str]]:
    """The run's sub-agents as tools, each pinned to its newest version, and a warning for each that is left
    out.
    """
    if not (names := run.task.agents):
        return [], []
    above = run.task.parent or Parent()
    if len(above.runs) + 1 >= MOST_LEVELS:
        return [], [f"Agents go {MOST_LEVELS} levels deep at most, so this one can hand no task on."]
    reachable = await directory.reachable(run.team, names)
    only_reads: dict[str, bool] = {}
    tools_of: dict[str, Sequence[broker_pb2.Tool]] = {}

    async def is_read_only(name: str) -> bool:
        if name not in only_reads:
            # False until known, which ends a cycle.
            only_reads[name], settings = False, reachable[name].settings
            listing = await peers.broker.ListTools(
                broker_pb2.ListToolsRequest(scopes=[scope_message(settings)])
            )
            tools_of[name] = listing.tools
            only_reads[name] = all(tool.read_only for tool in listing.tools) and all(
                [await is_read_only(each) for each in settings.agents or () if each in reachable]
            )
        return only_reads[name]

    tools, warnings = [], []
    for name in dict.fromkeys(names):
        if name in (*above.agents, run.task.agent):
            warnings.append(f"The agent '{name}' is already at work on this, so no task goes back to it.")
        elif (agent := reachable.get(name)) is None:
            warnings.append(f"The agent '{name}' is not available, so the run goes without.")
        else:
            tool = broker_pb2.Tool(
                name=name,
                description=agent.settings.description or f"Hand a task to the agent {name}.",
                input_schema_json=to_json(PARAMETERS),
                source=f"{AGENT_SOURCE}{name}@{agent.number}",
                read_only=await is_read_only(name),
            )
            if agent.settings.tools is not None:  # with every tool, it would seem to suit every input
                own = tools_of[name][:_MOST_ABILITIES]
                tool.abilities.extend(tool_summary(each.name, each.description) for each in own)
            tools.append(tool)
    return tools, warnings
