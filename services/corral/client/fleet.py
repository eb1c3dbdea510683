"""The client's calls to the gateway."""

from collections.abc import AsyncGenerator, Sequence

from corral.api.rest.fleet import (
    Host,
    HostList,
    Model,
    ModelList,
    ModelOnHosts,
    PullProgress,
    RemovedList,
    WarmedList,
)
from corral.client.transport import Transport, segment


class FleetCalls(Transport):
    async def hosts(self) -> HostList:
        return await self._call(HostList, "GET", "/v1/hosts")

    async def models(self) -> ModelList:
        return await self._call(ModelList, "GET", "/v1/models", only_hosted=True)

    async def get_model(self, name: str) -> Model:
        return await self._call(Model, "GET", f"/v1/models/{segment(name)}")

    async def drain(self, host: str) -> Host:
        return await self._call(Host, "POST", f"/v1/hosts/{segment(host)}/drain")

    async def undrain(self, host: str) -> Host:
        return await self._call(Host, "POST", f"/v1/hosts/{segment(host)}/undrain")

    def pull(self, model: str, *, hosts: Sequence[str] = ()) -> AsyncGenerator[PullProgress, None]:
        return self._events(
            PullProgress, "POST", "/v1/hosts/pull", ModelOnHosts(model=model, hosts=list(hosts))
        )

    async def remove_model(self, model: str, *, hosts: Sequence[str] = ()) -> RemovedList:
        return await self._call(
            RemovedList, "POST", "/v1/hosts/remove", ModelOnHosts(model=model, hosts=list(hosts))
        )

    async def warm(self, model: str, *, hosts: Sequence[str] = ()) -> WarmedList:
        return await self._call(
            WarmedList, "POST", "/v1/hosts/warm", ModelOnHosts(model=model, hosts=list(hosts))
        )
