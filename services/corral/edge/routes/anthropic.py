"""The Anthropic-compatible API."""

from fastapi import Request, Response

from corral.api.chat import Chat
from corral.common.json_schema.scheduling import run_checks
from corral.common.json_schema.worker import give_way
from corral.edge.answering import answer, body_of, check_model, example
from corral.edge.context import Services, new_router
from corral.edge.dialects import anthropic
from corral.inference.prompt_size import estimated_tokens

router = new_router("anthropic")

_QUICK_BYTES = 1 << 16
_HELLO = [{"role": "user", "content": "Hi."}]


@router.post("/v1/messages", openapi_extra=example(model="auto", max_tokens=256, messages=_HELLO))
async def create_message(request: Request) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    return await answer(request, anthropic.read(await body_of(request)))


@router.post("/v1/messages/count_tokens", openapi_extra=example(model="auto", messages=_HELLO))
async def count_message_tokens(request: Request, peers: Services) -> dict[str, int]:
    """An estimate, made without a host."""
    asked = anthropic.read(body := await body_of(request))
    assert isinstance(asked.content, Chat)
    await check_model(peers, asked.model)
    return {"input_tokens": await run_checks(_count, asked.content, len(body))}


def _count(chat: Chat, body_bytes: int) -> int:
    """A long chat is counted off the event loop, one at a time for each team."""
    give_way(next_is_slow=body_bytes > _QUICK_BYTES)
    return estimated_tokens(chat)
