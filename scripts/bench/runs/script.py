"""What the instant model says, and how runs are made, for corral and its peer alike."""

import asyncio
from contextlib import asynccontextmanager

import orjson
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.fakes.ollama import calls, says

ROUNDS, AT_ONCE, ANSWER = 6, 8, "That is all."


def _rounds_done(body):
    return sum(message["role"] == "tool" for message in body["messages"])


def as_ollama(body):
    done = _rounds_done(body)
    return calls("add", a=done, b=1) if done < ROUNDS else says(ANSWER)


def one_round(body):
    if "format" in body:
        return says({"summary": "They added numbers."})
    return says(ANSWER) if body["messages"][-1]["role"] == "tool" else calls("add", a=1, b=2)


async def repeat(run, times):
    left = iter(range(times))

    async def one_after_another():
        for _ in left:
            assert await run() == ANSWER

    await asyncio.gather(*(one_after_another() for _ in range(AT_ONCE)))


async def _as_openai(request):
    done, message = _rounds_done(orjson.loads(await request.read())), {"role": "assistant", "content": ANSWER}
    if done < ROUNDS:
        function = {"name": "add", "arguments": f'{{"a": {done}, "b": 1}}'}
        message |= {
            "content": None,
            "tool_calls": [{"id": f"c{done}", "type": "function", "function": function}],
        }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if done < ROUNDS else "stop"}
    return web.json_response(
        {"id": "1", "created": 1, "model": "small", "object": "chat.completion", "choices": [choice]}
    )


@asynccontextmanager
async def openai_host():
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _as_openai)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("/v1"))
