"""OpenAI's Responses API."""

import orjson
from fastapi import Request, Response

from corral.api.v1 import responses_pb2 as pb
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.common.peers import Peers
from corral.common.request_memory import also_holds
from corral.common.trust import current_caller
from corral.edge.answering import answer, body_of, example
from corral.edge.context import Services, new_router
from corral.edge.dialects.base import ClientRequest
from corral.edge.dialects.fields import Body, field
from corral.edge.dialects.responses import reading
from corral.edge.dialects.responses.items import input_of
from corral.edge.stored_responses import ResponseKeeper, load_items

router = new_router("openai", prefix="/v1/responses")

_LONGEST_USER = 200


@router.post("", openapi_extra=example(model="auto", input="Hi."))
async def create_response(request: Request, peers: Services) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    return await answer(request, await _read(request, peers))


async def _read(request: Request, peers: Peers) -> ClientRequest:
    body = parse_object(text := await body_of(request), "The body")
    also_holds(len(text))  # the writer keeps the settings to repeat them, and the keeper the input
    previous_id = field(body, "previous_response_id", str, "")
    earlier, own = await load_items(peers, previous_id, input_of(body))
    if len(user := field(body, "user", str, "")) > _LONGEST_USER:
        raise invalid(f"`user` may have at most {_LONGEST_USER} characters.")
    keeper = ResponseKeeper(peers, previous_id, user or current_caller().attribution.user, orjson.dumps(own))
    # Codex sends this header, and compacts its history only on an overflow that comes in the stream.
    is_codex = "originator" in request.headers
    keep = keeper if field(body, "store", bool, True) else None
    return reading.read(body, [*earlier, *own], keep, streams_overflow=is_codex)


@router.get("/{id}")
async def get_response(id: str, peers: Services) -> Body:
    body: Body = orjson.loads((await peers.agent.GetResponse(pb.GetResponseRequest(id=id))).response_json)
    return body


@router.delete("/{id}")
async def delete_response(id: str, peers: Services) -> Body:
    await peers.agent.DeleteResponse(pb.DeleteResponseRequest(id=id))
    return {"id": id, "object": "response.deleted", "deleted": True}
