"""The gateway's RPCs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from prometheus_client import generate_latest

from corral.api.v1 import gateway_pb2 as pb
from corral.common import metrics
from corral.common.config.loading import LiveConfig
from corral.common.errors import unavailable
from corral.common.jsontext import parse_object, to_json
from corral.common.request_memory import keeps_only
from corral.common.trust import current_caller
from corral.gateway.calls import asks_to_unload, call_for, is_operator, path_of, permitted, resolved
from corral.gateway.catalog import Catalog
from corral.gateway.fleet import Fleet
from corral.gateway.management import Management, unload_ignored
from corral.gateway.relay import Relay
from corral.gateway.sharing.follower_connection import serve_follower
from corral.gateway.sharing.slots import Slots
from corral.gateway.usage import Ledger
from corral.gateway.views import host_view, model_view

_ASK = 5  # seconds, for the elected replica


@dataclass
class GatewayServicer:
    _live_config: LiveConfig
    _fleet: Fleet
    _catalog: Catalog
    _slots: Slots
    _relay: Relay
    _management: Management
    _ledger: Ledger

    async def Resolve(self, request: pb.ResolveRequest) -> pb.ResolveResponse:
        pin = await self._catalog.find(request.model, request.digest)
        config = self._live_config.current
        given = permitted(parse_object(request.body_json, "The body"), current_caller(), config)
        body = resolved(path_of(request.endpoint), given, pin, config.models)
        return pb.ResolveResponse(
            model=pin.name,
            digest=pin.digest,
            body_json=to_json(body),
            num_ctx=body["options"]["num_ctx"],
            capabilities=pin.facts.capabilities,
            parameter_count=pin.facts.parameter_count,
        )

    async def Infer(self, request: pb.InferRequest) -> AsyncIterator[pb.InferResponse]:
        pin = await self._catalog.find(request.model, request.digest)
        given = parse_object(request.body_json, "The body")
        config, caller = self._live_config.current, current_caller()
        if asks_to_unload(request, given):
            path, model = path_of(request.endpoint), request.model
            may = is_operator(caller, config)
            yield await self._management.unload(pin, path, model) if may else unload_ignored(path, model)
            return
        call = call_for(request, given, pin, config, caller)
        del request, given  # the call may wait for long, and needs only the bytes for its host
        keeps_only(len(call.wire))
        async with aclosing(self._relay.answer(call)) as responses:
            async for response in responses:
                yield response

    async def ListHosts(self, request: pb.ListHostsRequest) -> pb.ListHostsResponse:
        if listing := await self._slots.ask_leader(lambda leader: leader.ListHosts(request, timeout=_ASK)):
            return listing
        await self._fleet.look(afresh=request.refresh)
        state, usual = self._slots.scheduler.state, {pin.key: pin for pin in self._catalog.visible()}
        hosts = [host_view(host, state, usual) for host in self._fleet.hosts.values()]
        return pb.ListHostsResponse(hosts=hosts, waiting=len(state.queue))

    async def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        await self._fleet.look(afresh=request.refresh)
        hosts, models = self._fleet.hosts.values(), self._live_config.current.models
        return pb.ListModelsResponse(
            models=[model_view(pin, hosts, models) for pin in self._catalog.visible()]
        )

    async def ShowModel(self, request: pb.ShowModelRequest) -> pb.ShowModelResponse:
        shown = await self._management.show(await self._catalog.find(request.model), request.verbose)
        return pb.ShowModelResponse(body_json=to_json(shown))

    async def DrainHost(self, request: pb.DrainHostRequest) -> pb.DrainHostResponse:
        await self._fleet.drain(self._fleet.host(request.host), request.drained)
        if reply := await self._slots.ask_leader(lambda leader: leader.DrainHost(request, timeout=_ASK)):
            return reply
        listing = await self.ListHosts(pb.ListHostsRequest())
        return pb.DrainHostResponse(host=next(host for host in listing.hosts if host.name == request.host))

    async def PullModel(self, request: pb.PullModelRequest) -> AsyncIterator[pb.PullModelResponse]:
        self._catalog.check(request.model)
        hosts = [self._fleet.host(name) for name in dict.fromkeys(request.hosts)]
        hosts = hosts or [host for host in self._fleet.hosts.values() if not host.drained]
        if not hosts:
            raise unavailable("Every host is drained; name one, or undrain it.")
        async with aclosing(self._management.pull(request.model, hosts)) as progress:
            async for message in progress:
                yield message

    async def WarmModel(self, request: pb.WarmModelRequest) -> pb.WarmModelResponse:
        pin, config = await self._catalog.find(request.model), self._live_config.current
        hosts = [self._fleet.host(name) for name in dict.fromkeys(request.hosts)]
        hosts = hosts or [host for host in self._management.holders(pin) if host.takes_calls]
        if not hosts:
            raise unavailable(f"No host that has {pin.name} takes calls; see `corral hosts`.")
        writes = "completion" in pin.facts.capabilities
        load = pb.InferRequest(endpoint=pb.ENDPOINT_GENERATE if writes else pb.ENDPOINT_EMBED, model=pin.name)
        warming = [
            self._management.warm(host, call_for(load, {}, pin, config, current_caller(), host.name))
            for host in hosts
        ]
        return pb.WarmModelResponse(hosts=await asyncio.gather(*warming))

    async def GetUsage(self, request: pb.GetUsageRequest) -> pb.GetUsageResponse:
        rows = await self._ledger.totals(request.query)
        return pb.GetUsageResponse(rows=[pb.ModelUsage(**row) for row in rows])

    async def CheckRate(self, request: pb.CheckRateRequest) -> pb.CheckRateResponse:
        if not await self._slots.ask_leader(lambda leader: leader.CheckRate(request, timeout=_ASK)):
            self._slots.scheduler.check_rate(current_caller().team)
        return pb.CheckRateResponse()

    async def GetFleetMetrics(self, request: pb.GetFleetMetricsRequest) -> pb.GetFleetMetricsResponse:
        theirs = await self._slots.ask_leader(lambda leader: leader.GetFleetMetrics(request, timeout=_ASK))
        return theirs or pb.GetFleetMetricsResponse(text=generate_latest(metrics.FLEET).decode())

    async def ShareScheduler(
        self, requests: AsyncIterable[pb.ShareSchedulerRequest]
    ) -> AsyncIterator[pb.ShareSchedulerResponse]:
        async with aclosing(serve_follower(self._slots, self._fleet, requests)) as responses:
            async for response in responses:
                yield response
