"""The Ollama-compatible API: the fleet, as if it were one host."""

import json
import re
from typing import Any

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import not_found
from corral.common.jsontext import parse_object, to_json
from corral.edge.compat.calls import Asked, answer, example, field, is_auto, read_body, routed_model
from corral.edge.context import Services, new_router

router = new_router("ollama")

_HELLO = [{"role": "user", "content": "Hi."}]


class _Native:
    stream_type = "application/x-ndjson"

    def __init__(self, model: str) -> None:
        pass

    def whole(self, line: str) -> bytes:
        return line.encode()

    def pieces(self, lines: str) -> bytes:
        return lines.encode()

    def failure(self, error: CorralError) -> bytes:
        return f"{to_json({'error': error.message})}\n".encode()


async def _infer(request: Request, endpoint: pb.Endpoint.ValueType) -> Response:
    def read(text: bytes) -> tuple[Asked, type[_Native]]:
        body = parse_object(text, "The body")
        stream = endpoint in (pb.ENDPOINT_CHAT, pb.ENDPOINT_GENERATE) and field(body, "stream", bool, True)
        return Asked(endpoint, field(body, "model", str, ""), body, text.decode(), stream), _Native

    return await answer(request, read)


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
    """The models of all healthy hosts."""
    listing = await peers.gateway.ListModels(pb.ListModelsRequest(refresh=True))
    return {"models": [json.loads(model.entry_json) for model in listing.models if model.hosts]}


@router.get("/api/ps")
async def ollama_ps(peers: Services) -> dict[str, Any]:
    """Each model that any host has loaded, once."""
    listing = await peers.gateway.ListHosts(pb.ListHostsRequest(refresh=True))
    entries = {model.name: model.entry_json for host in listing.hosts for model in host.loaded}
    return {"models": [json.loads(entry) for entry in entries.values()]}


@router.post("/api/show", openapi_extra=example(model="qwen3.5:9b"))
async def ollama_show(request: Request, peers: Services) -> Response:
    body = await read_body(request)
    model = field(body, "model", str) or field(body, "name", str, "")
    model = await routed_model(peers) if is_auto(model) else model
    shown = await peers.gateway.ShowModel(
        pb.ShowModelRequest(model=model, verbose=field(body, "verbose", bool))
    )
    return Response(shown.body_json, media_type="application/json")


@router.post("/api/pull", include_in_schema=False)
async def ollama_pull() -> None:
    """`ollama run` comes here after it has found a model missing."""
    raise not_found("No host has this model; an admin can install it with `corral hosts pull`.")


@router.get("/api/version")
async def ollama_version(peers: Services) -> dict[str, str]:
    """The oldest among the hosts, since clients choose features by it."""
    versions = [h.version for h in (await peers.gateway.ListHosts(pb.ListHostsRequest())).hosts if h.version]
    return {"version": min(versions, key=lambda v: [*map(int, re.findall(r"\d+", v))], default="0.0.0")}


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def ollama_root() -> Response:
    return PlainTextResponse("Ollama is running")  # clients look for these words
