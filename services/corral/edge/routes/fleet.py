"""Hosts and models."""

from contextlib import suppress
from datetime import datetime

import orjson
from fastapi import APIRouter

from corral.api.rest.fleet import HostList, Model, ModelList
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import not_found
from corral.common.names import canonical_model
from corral.edge.context import Services
from corral.edge.translate import to_body

router = APIRouter(tags=["fleet"])


@router.get("/v1/hosts")
async def list_hosts(peers: Services) -> HostList:
    return to_body(HostList, await peers.gateway.ListHosts(pb.ListHostsRequest()))


@router.get("/v1/models")
async def list_models(peers: Services) -> ModelList:
    """The team's models on all hosts. OpenAI's clients can read it."""
    listing = await peers.gateway.ListModels(pb.ListModelsRequest())
    return ModelList(data=[_model(model) for model in listing.models])


@router.get("/v1/models/{name:path}")
async def get_model(name: str, peers: Services) -> Model:
    for model in (await list_models(peers)).data:
        if canonical_model(model.id) == canonical_model(name):
            return model
    raise not_found(f"The model '{name}' was not found on any host; `corral models` lists them.")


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
    )
