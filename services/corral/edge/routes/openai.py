"""The OpenAI-compatible API. /v1/models is among the fleet's routes."""

from collections.abc import Callable
from functools import partial

from fastapi import Request, Response

from corral.common.jsontext import parse_object
from corral.edge.compat.calls import Asked, Body, Dialect, answer, example
from corral.edge.compat.openai_replies import ChatCompletion, Completion, Embeddings
from corral.edge.compat.openai_requests import chat_request, completion_request, embedding_request
from corral.edge.context import new_router

router = new_router("openai")


async def _answer(
    request: Request, translate: Callable[[Body], Asked], dialect: type[Completion]
) -> Response:
    def read(text: bytes) -> tuple[Asked, Callable[[str], Dialect]]:
        given = parse_object(text, "The body")
        return translate(given), partial(dialect, given)

    return await answer(request, read)


@router.post(
    "/v1/chat/completions", openapi_extra=example(model="auto", messages=[{"role": "user", "content": "Hi."}])
)
async def create_chat_completion(request: Request) -> Response:
    """`Corral-Reuse: true` uses stored answers, and `Corral-Guard: off` turns tool-call rescue off."""
    return await _answer(request, chat_request, ChatCompletion)


@router.post("/v1/completions", openapi_extra=example(model="auto", prompt="A corral is"))
async def create_completion(request: Request) -> Response:
    return await _answer(request, completion_request, Completion)


@router.post("/v1/embeddings", openapi_extra=example(model="all-minilm", input=["A corral."]))
async def create_embeddings(request: Request) -> Response:
    return await _answer(request, embedding_request, Embeddings)
