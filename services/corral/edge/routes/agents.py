"""Agents, and their versions."""

from corral.api.rest.agents import Agent, AgentList, AgentRequest, RestoreRequest, VersionPage
from corral.api.v1 import agent_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("agents", prefix="/v1/agents")


@router.get("", response_model_exclude_none=True)
async def list_agents(peers: Services) -> AgentList:
    """The team's own agents and the config's, by name."""
    return to_body(AgentList, await peers.agent.ListAgents(pb.ListAgentsRequest()))


@router.get("/{name}", response_model_exclude_none=True)
async def get_agent(name: str, peers: Services) -> Agent:
    """Its newest version, or with `NAME@VERSION` that one."""
    return to_body(Agent, (await peers.agent.GetAgent(pb.GetAgentRequest(name=name))).agent)


@router.put("/{name}", response_model_exclude_none=True)
async def put_agent(name: str, body: AgentRequest, peers: Services) -> Agent:
    """Creates or replaces it. Each change makes a version, and runs that are under way keep theirs."""
    request = to_message(pb.PutAgentRequest, name=name, settings=body.model_dump())
    return to_body(Agent, (await peers.agent.PutAgent(request)).agent)


@router.post("/{name}/check", status_code=204)
async def check_agent(name: str, body: AgentRequest, peers: Services) -> None:
    """Refuses settings that a PUT would refuse, and stores nothing."""
    request = to_message(pb.PutAgentRequest, name=name, settings=body.model_dump(), validate_only=True)
    await peers.agent.PutAgent(request)


@router.delete("/{name}", status_code=204)
async def delete_agent(name: str, peers: Services) -> None:
    """Deletes it with all its versions. Its runs stay."""
    await peers.agent.DeleteAgent(pb.DeleteAgentRequest(name=name))


@router.get("/{name}/versions", response_model_exclude_none=True)
async def list_versions(name: str, peers: Services, page_size: int = 50, page_token: str = "") -> VersionPage:
    request = to_message(pb.ListAgentVersionsRequest, name=name, page_size=page_size, page_token=page_token)
    return to_body(VersionPage, await peers.agent.ListAgentVersions(request))


@router.post("/{name}/restore", response_model_exclude_none=True)
async def restore_agent(name: str, body: RestoreRequest, peers: Services) -> Agent:
    """Goes back: makes a new version with an earlier one's settings."""
    request = to_message(pb.RestoreAgentRequest, body, name=name)
    return to_body(Agent, (await peers.agent.RestoreAgent(request)).agent)
