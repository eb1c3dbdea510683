"""Hosts and models."""

from contextlib import suppress
from datetime import datetime

import orjson
from fastapi import Response

from corral.api.errors import Code, CorralError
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
from corral.api.v1 import gateway_pb2 as pb
from corral.common.names import canonical_model
from corral.edge.agent_models import CAPABILITIES, VirtualModel, virtual_models
from corral.edge.context import Services, new_router
from corral.edge.streams import event, event_stream
from corral.edge.translate import to_body, to_message

router = new_router("fleet")


@router.get("/v1/hosts")
async def list_hosts(peers: Services) -> HostList:
    return to_body(HostList, await peers.gateway.ListHosts(pb.ListHostsRequest()))


@router.post("/v1/hosts/{name}/drain")
async def drain_host(name: str, peers: Services) -> Host:
    """Gives the host no new calls, also after a restart. Those that it is serving finish."""
    return to_body(Host, (await peers.gateway.DrainHost(pb.DrainHostRequest(host=name, drained=True))).host)


@router.post("/v1/hosts/{name}/undrain")
async def undrain_host(name: str, peers: Services) -> Host:
    return to_body(Host, (await peers.gateway.DrainHost(pb.DrainHostRequest(host=name))).host)


@router.post(
    "/v1/hosts/pull", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}}
)
async def pull_model(body: ModelOnHosts, peers: Services) -> Response:
    """Has hosts download a model. Each `progress` event tells of one host."""
    return await event_stream(
        peers.gateway.PullModel(to_message(pb.PullModelRequest, body)),
        lambda message: event("progress", to_body(PullProgress, message).model_dump_json()),
    )


@router.post("/v1/hosts/remove")
async def remove_model(body: ModelOnHosts, peers: Services) -> RemovedList:
    """Has hosts delete a model's files."""
    return to_body(RemovedList, await peers.gateway.RemoveModel(to_message(pb.RemoveModelRequest, body)))


@router.post("/v1/hosts/warm")
async def warm_model(body: ModelOnHosts, peers: Services) -> WarmedList:
    """Has hosts load a model, with the window that calls will ask for."""
    return to_body(WarmedList, await peers.gateway.WarmModel(to_message(pb.WarmModelRequest, body)))


@router.get("/v1/models")
async def list_models(peers: Services, only_hosted: bool = False) -> ModelList:
    """The team's models on all hosts; then, unless `only_hosted`, `auto` and its agents as `agent/NAME`."""
    listing = await peers.gateway.ListModels(pb.ListModelsRequest())
    virtual = [] if only_hosted else await virtual_models(peers)
    return ModelList(data=[*map(_model, listing.models), *map(_virtual_model, virtual)])


@router.get("/v1/models/{name:path}")
async def get_model(name: str, peers: Services) -> Model:
    for model in (await list_models(peers)).data:
        if canonical_model(model.id) == canonical_model(name):
            return model
    message = f"The model '{name[:300]}' was not found on any host; `corral models` lists them."
    raise CorralError(Code.NOT_FOUND, message, {"reason": "model_not_found"})


def _model(model: pb.Model) -> Model:
    created = 0
    with suppress(KeyError, ValueError):
        created = int(datetime.fromisoformat(orjson.loads(model.entry_json)["modified_at"]).timestamp())
    return Model(
        id=model.name,
        created=created,
        owned_by=model.name.rpartition("/")[0] or "library",
        digest=model.digest,
        capabilities=list(model.capabilities),
        parameter_count=model.parameter_count,
        num_ctx=model.num_ctx,
        hosts=list(model.hosts),
        loaded_on=list(model.loaded_on),
        alias_of=list(model.alias_of),
    )


def _virtual_model(model: VirtualModel) -> Model:
    return Model(
        id=model.name,
        created=int(model.created_at.timestamp()),
        owned_by="corral",
        digest=model.digest,
        capabilities=list(CAPABILITIES),
        parameter_count=0,
        num_ctx=0,
        hosts=[],
        loaded_on=[],
        alias_of=[],
    )
