"""The Ollama-compatible API: the fleet, as if it were one host."""

import json
import re
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from corral.api.chat import Chat
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.agent_pb2 import GetAgentRequest
from corral.common.errors import unavailable
from corral.common.jsontext import parse_object
from corral.edge.agent_models import agent_named, as_model, is_auto, virtual_models
from corral.edge.answering import answer, body_of, example, route_for
from corral.edge.context import Services, new_router
from corral.edge.dialects import ollama
from corral.edge.dialects.fields import Body, field
from corral.edge.pulling import pull

router = new_router("ollama")

_OWN_VERSION = "0.24.0"  # the Ollama whose API corral is tested against
_HELLO = [{"role": "user", "content": "Hi."}]


async def _infer(request: Request, endpoint: pb.Endpoint.ValueType) -> Response:
    return await answer(request, ollama.read(endpoint, await body_of(request)))


async def _about_a_model(request: Request) -> tuple[str, Body]:
    body = parse_object(await request.body() or b"{}", "The body")
    return field(body, "model", str) or field(body, "name", str, ""), body


@router.post("/api/chat", openapi_extra=example(model="auto", messages=_HELLO, stream=False))
async def ollama_chat(request: Request) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    return await _infer(request, pb.ENDPOINT_CHAT)


@router.post("/api/generate", openapi_extra=example(model="auto", prompt="Hi.", stream=False))
async def ollama_generate(request: Request) -> Response:
    return await _infer(request, pb.ENDPOINT_GENERATE)


@router.post("/api/embed", openapi_extra=example(model="all-minilm", input=["A corral."]))
async def ollama_embed(request: Request) -> Response:
    return await _infer(request, pb.ENDPOINT_EMBED)


@router.post("/api/embeddings", openapi_extra=example(model="all-minilm", prompt="A corral."))
async def ollama_embeddings(request: Request) -> Response:
    return await _infer(request, pb.ENDPOINT_EMBEDDINGS)


@router.get("/api/tags")
async def ollama_tags(peers: Services) -> dict[str, Any]:
    """The models of all healthy hosts, then `auto` and the team's agents."""
    listing = await peers.gateway.ListModels(pb.ListModelsRequest(refresh=True))
    entries = [json.loads(model.entry_json) for model in listing.models if model.hosts]
    return {"models": [*entries, *map(ollama.tags_entry, await virtual_models(peers))]}


@router.get("/api/ps")
async def ollama_ps(peers: Services) -> dict[str, Any]:
    """Each model that any host has loaded, once."""
    listing = await peers.gateway.ListHosts(pb.ListHostsRequest(refresh=True))
    entries = {model.name: model.entry_json for host in listing.hosts for model in host.loaded}
    return {"models": [json.loads(entry) for entry in entries.values()]}


@router.post("/api/show", openapi_extra=example(model="qwen3.5:9b"))
async def ollama_show(request: Request, peers: Services) -> Response:
    model, body = await _about_a_model(request)
    if name := agent_named(model):
        return JSONResponse(
            ollama.shown(as_model((await peers.agent.GetAgent(GetAgentRequest(name=name))).agent))
        )
    model = (await route_for(peers, Chat(()))).model if is_auto(model) else model
    shown = await peers.gateway.ShowModel(
        pb.ShowModelRequest(model=model, verbose=field(body, "verbose", bool))
    )
    return Response(shown.body_json, media_type="application/json")


@router.post("/api/pull", openapi_extra=example(model="all-minilm", stream=False))
async def ollama_pull(request: Request, peers: Services) -> Response:
    """Succeeds for a model that is installed. For an admin, the hosts download it."""
    model, body = await _about_a_model(request)
    return await pull(peers, model, stream=field(body, "stream", bool, True))


@router.delete("/api/delete", openapi_extra=example(model="llama2"))
async def ollama_delete(request: Request, peers: Services) -> Response:
    """Has every host delete the model's files. For admins."""
    model, _ = await _about_a_model(request)
    removed = await peers.gateway.RemoveModel(pb.RemoveModelRequest(model=model))
    if failures := [f"{each.host}: {each.error}" for each in removed.hosts if each.error]:
        raise unavailable(f"Some hosts still have {model} ({'; '.join(failures[:3])}).")
    return Response()


@router.get("/api/version")
async def ollama_version(peers: Services) -> dict[str, str]:
    """The oldest among the Ollama hosts, since clients choose features by it."""
    hosts = (await peers.gateway.ListHosts(pb.ListHostsRequest())).hosts
    versions = [host.version for host in hosts if host.version and host.engine == "ollama"]
    return {"version": min(versions, key=lambda v: [*map(int, re.findall(r"\d+", v))], default=_OWN_VERSION)}


@router.head("/api/tags", include_in_schema=False)
@router.head("/api/version", include_in_schema=False)
@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def ollama_root() -> Response:
    return PlainTextResponse("Ollama is running")  # clients look for these words
