"""The OpenAI-compatible API. /v1/models is among the fleet's routes."""

from fastapi import Request, Response

from corral.edge.answering import answer, body_of, example
from corral.edge.context import new_router
from corral.edge.dialects import openai_chat, openai_completions, openai_embeddings

router = new_router("openai")


@router.post(
    "/v1/chat/completions", openapi_extra=example(model="auto", messages=[{"role": "user", "content": "Hi."}])
)
async def create_chat_completion(request: Request) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    return await answer(request, openai_chat.read(await body_of(request)))


@router.post("/v1/completions", openapi_extra=example(model="auto", prompt="A corral is"))
async def create_completion(request: Request) -> Response:
    return await answer(request, openai_completions.read(await body_of(request)))


@router.post("/v1/embeddings", openapi_extra=example(model="all-minilm", input=["A corral."]))
async def create_embeddings(request: Request) -> Response:
    return await answer(request, openai_embeddings.read(await body_of(request)))
