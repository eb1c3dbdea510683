"""Tools and skills."""

from fastapi import APIRouter

from corral.api.rest.tools import SkillList, ToolList
from corral.api.v1 import broker_pb2 as pb
from corral.edge.context import Services
from corral.edge.translate import to_body

router = APIRouter(tags=["tools"])


@router.get("/v1/tools")
async def list_tools(peers: Services) -> ToolList:
    return to_body(ToolList, await peers.broker.ListTools(pb.ListToolsRequest()))


@router.get("/v1/skills")
async def list_skills(peers: Services) -> SkillList:
    return to_body(SkillList, await peers.broker.ListSkills(pb.ListSkillsRequest()))
