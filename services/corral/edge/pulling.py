"""Ollama's /api/pull. Many apps call it as they start, whether or not the model is there."""

import hashlib
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import JSONResponse, Response, StreamingResponse

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.errors import invalid, not_found, unavailable
from corral.common.jsontext import to_json
from corral.common.peers import Peers, streaming
from corral.common.trust import current_caller
from corral.edge.agent_models import agent_named, is_auto
from corral.edge.answering import check_model
from corral.edge.dialects.ollama import OllamaWriter

Status = dict[str, Any]


async def pull(peers: Peers, model: str, *, stream: bool) -> Response:
    if not model:
        raise invalid("`model` must name the model to pull.")
    statuses = _statuses(peers, model)
    status = await anext(statuses)  # so that a refusal has its HTTP status
    if stream:
        return StreamingResponse(_lines(status, statuses), media_type=OllamaWriter.stream_type)
    async for later in statuses:
        status = later
    return JSONResponse(status)


async def _statuses(peers: Peers, model: str) -> AsyncIterator[Status]:
    failures = []
    if current_caller().admin and not (is_auto(model) or agent_named(model)):
        async with streaming(peers.gateway.PullModel(pb.PullModelRequest(model=model))) as progress:
            async for each in progress:
                failures += [f"{each.host}: {each.error}"] if each.error else []
                yield status_of(each)
    try:
        await check_model(peers, model)
    except CorralError as error:
        if error.http_status != 404 or agent_named(model):
            raise
        if failures:
            raise unavailable(f"No host could pull {model} ({'; '.join(failures[:3])}).") from None
        raise not_found(f"No host has '{model}'; an admin can install it with `corral hosts pull`.") from None
    yield {"status": "success"}


def status_of(progress: pb.PullModelResponse) -> Status:
    status = f"{progress.host}: {progress.error or progress.status}"
    if not progress.total_bytes:
        return {"status": status}
    # Clients draw one progress bar for each digest, and none without. So each host's layer gets its own.
    digest = f"sha256:{hashlib.sha256(status.encode()).hexdigest()}"
    return {
        "status": status,
        "digest": digest,
        "total": progress.total_bytes,
        "completed": progress.completed_bytes,
    }


async def _lines(first: Status, rest: AsyncIterator[Status]) -> AsyncIterator[bytes]:
    yield f"{to_json(first)}\n".encode()
    try:
        async for status in rest:
            yield f"{to_json(status)}\n".encode()
    except CorralError as error:
        yield OllamaWriter().failure(error)
