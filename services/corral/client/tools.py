"""The client's calls to the broker."""

from corral.api.rest.tools import SkillList, ToolList
from corral.client.transport import Transport


class ToolCalls(Transport):
    async def tools(self) -> ToolList:
        return await self._call(ToolList, "GET", "/v1/tools")

    async def skills(self) -> SkillList:
        return await self._call(SkillList, "GET", "/v1/skills")
