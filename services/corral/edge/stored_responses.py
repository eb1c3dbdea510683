"""Keeps the answers of /v1/responses in the agent service, so that a later request can go on from one."""

from dataclasses import dataclass

import orjson
import structlog

from corral.api.errors import CorralError
from corral.api.v1 import responses_pb2 as pb
from corral.common.errors import invalid
from corral.common.jsontext import to_json
from corral.common.peers import Peers
from corral.common.request_memory import body_grows
from corral.edge.dialects.fields import Body, field
from corral.edge.dialects.responses.items import kind_of
from corral.edge.dialects.responses.writing import response_of_item

log = structlog.get_logger()


async def load_items(peers: Peers, previous_id: str, given: list[Body]) -> tuple[list[Body], list[Body]]:
    """The items of the conversation so far, and the given ones with each reference replaced by its item."""
    references = [field(item, "id", str, "") for item in given if kind_of(item) == "item_reference"]
    if not (previous_id or references):
        return [], given
    request = pb.LoadResponseItemsRequest(
        previous_id=previous_id, referenced_ids=set(map(response_of_item, references))
    )
    loaded = await peers.agent.LoadResponseItems(request)
    body_grows(loaded.ByteSize())
    stored = {str(item.get("id")): item for text in loaded.referenced_json for item in orjson.loads(text)}
    if missing := [each for each in references if each not in stored]:
        raise invalid(f"The item '{missing[0][:80]}' is not stored; send the item itself, and not its id.")
    if len(set(references)) < len(references):  # or a small body could ask for a vast prompt
        raise invalid("`input` refers to one item twice; name each once.")
    own = [stored[item["id"]] if kind_of(item) == "item_reference" else item for item in given]
    return [item for text in loaded.conversation_json for item in orjson.loads(text)], own


@dataclass(frozen=True, slots=True)
class ResponseKeeper:
    peers: Peers
    previous_id: str
    user: str
    input_json: bytes

    async def __call__(self, response: Body) -> None:
        """Stores the response.

        A failure is only logged: the answer is paid for, so the client still gets it.
        """
        request = pb.PutResponseRequest(
            id=response["id"],
            previous_id=self.previous_id,
            user=self.user,
            items_json=to_json([*orjson.loads(self.input_json), *response["output"]]),
            response_json=to_json(response),
        )
        try:
            await self.peers.agent.PutResponse(request)
        except CorralError as error:
            log.warning("response not stored", response=request.id, cause=error.message)
