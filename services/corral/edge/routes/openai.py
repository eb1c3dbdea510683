"""The OpenAI-compatible API. /v1/models is among the fleet's routes."""

from functools import partial

from fastapi import Request, Response

from corral.edge.compat.calls import answer, example, read_body
from corral.edge.compat.openai_replies import ChatCompletion, Completion, Embeddings
from corral.edge.compat.openai_requests import chat_request, completion_request, embedding_request
from corral.edge.context import new_router

router = new_router("openai")


@router.post(
    "/v1/chat/completions", openapi_extra=example(model="auto", messages=[{"role": "user", "content": "Hi."}])
)
async def create_chat_completion(request: Request) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    given = await read_body(request)
    return await answer(request, chat_request(given), partial(ChatCompletion, given))


@router.post("/v1/completions", openapi_extra=example(model="auto", prompt="A corral is"))
async def create_completion(request: Request) -> Response:
    given = await read_body(request)
    return await answer(request, completion_request(given), partial(Completion, given))


@router.post("/v1/embeddings", openapi_extra=example(model="all-minilm", input=["A corral."]))
async def create_embeddings(request: Request) -> Response:
    given = await read_body(request)
    return await answer(request, embedding_request(given), partial(Embeddings, given))
