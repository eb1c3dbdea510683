"""The client's calls to the gateway."""

from corral.api.rest.fleet import HostList, ModelList
from corral.client.transport import Transport


class FleetCalls(Transport):
    async def hosts(self) -> HostList:
        return await self._call(HostList, "GET", "/v1/hosts")

    async def models(self) -> ModelList:
        return await self._call(ModelList, "GET", "/v1/models")
