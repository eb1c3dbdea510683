"""The gateway's RPCs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from prometheus_client import generate_latest

from corral.api.v1 import gateway_pb2 as pb
from corral.common import metrics
from corral.common.config.loading import LiveConfig
from corral.common.errors import invalid, unavailable
from corral.common.jsontext import parse_object, to_json
from corral.common.names import canonical_model
from corral.common.request_memory import keeps_only
from corral.common.trust import current_caller
from corral.gateway.calls import (
    ModelCall,
    call_for,
    is_operator,
    path_of,
    permitted,
    resolved,
    windows_for,
)
from corral.gateway.catalog import Catalog
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.keys import KeyRpcs
from corral.gateway.management import Management, can_get, unload_reply
from corral.gateway.ollama_format.bodies import WRITING_PATHS, Body
from corral.gateway.ollama_format.requests import asks_to_unload, conversation_in, prompt_chars, window_of
from corral.gateway.records.servicer import RecordRpcs
from corral.gateway.relay import Relay
from corral.gateway.sharing.follower_connection import serve_follower
from corral.gateway.sharing.slots import Slots
from corral.gateway.views import alias_view, host_view, model_view
from corral.inference.ollama_chat import CALL_IDS

_ASK = 5  # seconds, for the elected replica


@dataclass
class GatewayServicer(RecordRpcs, KeyRpcs):
    _live_config: LiveConfig
    _fleet: Fleet
    _catalog: Catalog
    _slots: Slots
    _relay: Relay
    _management: Management

    async def Resolve(self, request: pb.ResolveRequest) -> pb.ResolveResponse:
        config, caller, path = self._live_config.current, current_caller(), path_of(request.endpoint)
        given = permitted(parse_object(request.body_json, "The body"), caller, config)
        conversation = request.conversation or conversation_in(given) or caller.run_id
        model, *others = await self._catalog.candidates(request.model, request.digest, conversation)
        # A batch waits for the usual digest, which its stored answers have. A chat or a run takes any.
        pin = await self._catalog.pin(
            model, request.digest, at_once=request.for_client or bool(caller.run_id)
        )
        body = resolved(path, given, pin, config.models, for_client=request.for_client)
        return pb.ResolveResponse(
            model=pin.name,
            digest=pin.digest,
            body_json=to_json(body),
            num_ctx=window_of(body),
            capabilities=pin.facts.capabilities,
            parameter_count=pin.facts.parameter_count,
            windows=windows_for(path, given, body, prompt_chars(body), pin, config.models),
            alias=config.models.alias_named(request.model) or "",
            fallbacks=others,
            window_unknown=pin.facts.fixed_window == 0,
            tool_call_ids_json=to_json(ids) if (ids := given.get(CALL_IDS)) else "",
        )

    async def Infer(self, request: pb.InferRequest) -> AsyncIterator[pb.InferResponse]:
        with self._recorder.begin(request.model, request) as recording:
            given = parse_object(request.body_json, "The body")
            models = await self._catalog.candidates(request.model, request.digest, conversation_in(given))
            if asks_to_unload(given) and path_of(request.endpoint) in WRITING_PATHS:
                may = is_operator(current_caller(), self._live_config.current)
                host = await self._management.unload(models) if may else ""
                recording.record.reason = "unload" if host else "ignored"
                yield unload_reply(path_of(request.endpoint), request.model, host)
                return
            call = await self._call(request, models, given)
            recording.record.model = call.pin.name
            del request, given  # the call may wait for long, and needs only the bytes for its host
            keeps_only(len(call.wire) * (2 if call.fallback else 1))
            async with aclosing(self._relay.answer(call, recording)) as responses:
                async for response in responses:
                    if recording.text:
                        recording.text.add(response.lines)
                    yield response

    async def _call(
        self, request: pb.InferRequest, models: list[str], given: Body | None = None
    ) -> ModelCall:
        """For the first of the models, with the others to fall back on."""
        pin = await self._catalog.pin(models[0], request.digest, at_once=True, any_digest=not request.digest)
        given = parse_object(request.body_json, "The body") if given is None else given
        call = call_for(request, given, pin, self._live_config.current, current_caller())
        if call.needs and not request.digest:
            call.unfit = self._catalog.hosts_lacking(pin.key, call.needs)
        if others := models[1:]:
            call.fallback = partial(self._call, request, others)
        return call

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
        aliases = [alias_view(*each, hosts, models) for each in self._catalog.visible_aliases().items()]
        real = [
            model_view(pin, hosts, models)
            for pin in self._catalog.visible()
            if not models.alias_named(pin.key)
        ]
        return pb.ListModelsResponse(models=real + aliases)

    async def ShowModel(self, request: pb.ShowModelRequest) -> pb.ShowModelResponse:
        shown = await self._management.show(await self._catalog.to_describe(request.model), request.verbose)
        return pb.ShowModelResponse(body_json=to_json(shown))

    async def DrainHost(self, request: pb.DrainHostRequest) -> pb.DrainHostResponse:
        await self._fleet.drain(self._fleet.host(request.host), request.drained)
        if reply := await self._slots.ask_leader(lambda leader: leader.DrainHost(request, timeout=_ASK)):
            return reply
        listing = await self.ListHosts(pb.ListHostsRequest())
        return pb.DrainHostResponse(host=next(host for host in listing.hosts if host.name == request.host))

    async def PullModel(self, request: pb.PullModelRequest) -> AsyncIterator[pb.PullModelResponse]:
        await self._fleet.look()
        models = self._catalog.allowed(request.model)
        if not self._live_config.current.models.alias_named(request.model):
            models = [request.model]  # a host lists a model as it was spelt when pulled
        wanted = dict.fromkeys(self._hosts_named(request.hosts), models) or {
            host: able
            for host in self._fleet.hosts.values()
            if not host.drained and (able := [model for model in models if can_get(host, model)])
        }
        if not wanted:
            cause = "each is drained, runs no Ollama, or has `models` that leave it out"
            raise unavailable(f"No host can download {request.model[:300]}: {cause}.")
        async with aclosing(self._management.pull(wanted)) as progress:
            async for message in progress:
                yield message

    async def RemoveModel(self, request: pb.RemoveModelRequest) -> pb.RemoveModelResponse:
        hosts, key = self._hosts_named(request.hosts), canonical_model(request.model)
        await self._fleet.look(afresh=True)
        if key not in self._catalog.pins and self._live_config.current.models.alias_named(request.model):
            raise invalid(f"'{request.model}' is an alias; name one of its models.")
        if not hosts:  # a host that is named may have a model that its `models` hide
            await self._catalog.candidates(request.model)
            hosts = [host for host in self._fleet.hosts.values() if key in host.installed]
        removing = [self._management.remove(host, request.model) for host in hosts]
        return pb.RemoveModelResponse(hosts=await asyncio.gather(*removing))

    async def WarmModel(self, request: pb.WarmModelRequest) -> pb.WarmModelResponse:
        model, *_ = await self._catalog.candidates(request.model)
        hosts = self._hosts_named(request.hosts)
        hosts = hosts or [host for host in self._management.holders(model) if host.takes_calls]
        if not hosts:
            raise unavailable(f"No host that has {model} takes calls; see `corral hosts`.")
        pin, config = await self._catalog.pin(model, any_digest=True), self._live_config.current
        writes = "completion" in pin.facts.capabilities
        load = pb.InferRequest(endpoint=pb.ENDPOINT_GENERATE if writes else pb.ENDPOINT_EMBED, model=pin.name)
        warming = [
            self._management.warm(host, call_for(load, {}, pin, config, current_caller(), host.name))
            for host in hosts
        ]
        return pb.WarmModelResponse(hosts=await asyncio.gather(*warming))

    def _hosts_named(self, names: Sequence[str]) -> list[Host]:
        return [self._fleet.host(name) for name in dict.fromkeys(names)]

    async def CheckRate(self, request: pb.CheckRateRequest) -> pb.CheckRateResponse:
        if not await self._slots.ask_leader(lambda leader: leader.CheckRate(request, timeout=_ASK)):
            self._slots.scheduler.check_budget(current_caller().team)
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
