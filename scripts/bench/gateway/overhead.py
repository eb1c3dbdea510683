"""What a proxy costs in CPU and memory, on /v1/chat/completions."""

import asyncio
import time
from contextlib import asynccontextmanager

import orjson
from aiohttp import web

from corral.common.trust import hash_key
from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, simulated, tail
from scripts.bench.rows import Row
from scripts.parts.processes import free_port

PATH = "/v1/chat/completions"
PLAIN_TOKENS, STREAM_TOKENS = 20, 100
PACE_SECONDS = 0.02
STREAM_CLIENTS = 8


@asynccontextmanager
async def openai_upstream():
    """The same answers as the simulated Ollama gives, for LiteLLM's fastest route."""
    head = {"id": "chatcmpl-1", "created": 1, "model": "small"}

    def event(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return (
            b"data: "
            + orjson.dumps(head | {"object": "chat.completion.chunk", "choices": [choice]})
            + b"\n\n"
        )

    async def handle(request):
        if request.method != "POST":
            return web.Response(status=404)
        if not orjson.loads(await request.read()).get("stream"):
            message = {"role": "assistant", "content": "word " * PLAIN_TOKENS}
            usage = {"prompt_tokens": 2, "completion_tokens": PLAIN_TOKENS, "total_tokens": PLAIN_TOKENS + 2}
            choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
            return web.json_response(head | {"object": "chat.completion", "choices": choices, "usage": usage})
        response, began = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), time.monotonic()
        await response.prepare(request)
        for count in range(1, STREAM_TOKENS + 1):
            await asyncio.sleep(began + count * PACE_SECONDS - time.monotonic())
            await response.write(event({"role": "assistant", "content": " word"}))
        await response.write(event({}, "stop") + b"data: [DONE]\n\n")
        return response

    runner, port = web.ServerRunner(web.Server(handle, access_log=None)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        await runner.cleanup()


async def cost(proxy, clients, calls, *, stream):
    """Milliseconds of CPU for each call, and their latencies."""
    body = chat("small", stream=stream)
    await drive(proxy, clients, [body] * clients * (1 if stream else 3), PATH)
    before = proxy.cpu_seconds()
    timings, _ = await drive(proxy, clients, [body] * calls, PATH)
    assert all(t.body.count(b"word") == (STREAM_TOKENS if stream else PLAIN_TOKENS) for t in timings)
    return 1000 * (proxy.cpu_seconds() - before) / calls, tail(timing.whole for timing in timings)


async def of_corral(start):
    teams = {"bench": {"key_sha256": [hash_key(proxies.KEY)]}}
    async with simulated(1, "small") as (host,), start([host.url], slots=64, teams=teams) as proxy:
        host.reply = lambda body: " word" * PLAIN_TOKENS
        plain = await cost(proxy, 64, 4000, stream=False)
        host.reply, host.token_seconds = lambda body: " word" * STREAM_TOKENS, PACE_SECONDS
        return plain, await cost(proxy, STREAM_CLIENTS, 40, stream=True), proxy.megabytes()


async def of_litellm():
    async with openai_upstream() as url, proxies.litellm(url, "small") as proxy:
        plain = await cost(proxy, 64, 1000, stream=False)
        return plain, await cost(proxy, STREAM_CLIENTS, 40, stream=True), proxy.megabytes()


async def overhead():
    plain, stream, memory = await of_corral(proxies.corral)
    plain_apart, stream_apart, _ = await of_corral(proxies.corral_apart)
    their_plain, their_stream, their_memory = await of_litellm()
    for work, (ours, our_tail), (theirs, their_tail), share in (
        ("CPU per plain request", plain, their_plain, 7),
        ("CPU per 100-token stream", stream, their_stream, 4),
        ("CPU per plain request, edge apart", plain_apart, their_plain, 7),
        ("CPU per 100-token stream, edge apart", stream_apart, their_stream, 4),
    ):
        notes = f"1/{theirs / ours:.1f}. Latency: {our_tail}; LiteLLM's: {their_tail}"
        yield Row(work, "ms", ours, "LiteLLM", theirs, f"1/{share}", ours * share <= theirs, notes)
    yield Row("Memory after both", "MB", memory, "LiteLLM", their_memory, "1/2", 2 * memory <= their_memory)
