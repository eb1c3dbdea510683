"""What a proxy costs in CPU and memory, on /v1/chat/completions."""

import asyncio
import time
from contextlib import asynccontextmanager

import orjson
from aiohttp import web

from corral.common.trust import hash_key
from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, simulated, tail
from scripts.bench.rows import Row, figure
from scripts.parts.processes import free_port

PATH = "/v1/chat/completions"
PLAIN_TOKENS, STREAM_TOKENS = 20, 100
PACE_SECONDS = 0.02
PLAIN_CLIENTS, STREAM_CLIENTS = 64, 8
STREAMS = 40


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
            return web.Response(status=200 if request.path == "/" else 404)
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


async def cost(proxy, calls, *, stream):
    """Milliseconds of CPU for each call, and their latencies."""
    body, clients = chat("small", stream=stream), STREAM_CLIENTS if stream else PLAIN_CLIENTS
    await drive(proxy, clients, [body] * clients * (1 if stream else 3), PATH)
    before = proxy.cpu_seconds()
    timings, _ = await drive(proxy, clients, [body] * calls, PATH)
    assert all(t.body.count(b"word") == (STREAM_TOKENS if stream else PLAIN_TOKENS) for t in timings)
    return 1000 * (proxy.cpu_seconds() - before) / calls, tail(timing.whole for timing in timings)


@asynccontextmanager
async def corral_in_shape(start):
    """Gives the proxy, and a function that measures it."""
    teams = {"bench": {"key_sha256": [hash_key(proxies.KEY)]}}
    async with simulated(1, "small") as (host,), start([host.url], slots=64, teams=teams) as proxy:

        def measure(*, stream):
            host.reply = lambda body: " word" * (STREAM_TOKENS if stream else PLAIN_TOKENS)
            host.token_seconds = PACE_SECONDS * stream
            return cost(proxy, STREAMS if stream else 4000, stream=stream)

        yield proxy, measure


async def cpu(share, *, stream, as_in_chart):
    async with corral_in_shape(proxies.corral_as_in_chart if as_in_chart else proxies.corral) as (_, measure):
        ours, our_tail = await measure(stream=stream)
    async with openai_upstream() as url:
        async with proxies.litellm(url, "small") as proxy:
            theirs, their_tail = await cost(proxy, STREAMS if stream else 1000, stream=stream)
        limit = ""
        if as_in_chart:
            async with proxies.byte_relay(url) as proxy:
                least, _ = await cost(proxy, STREAMS if stream else 20_000, stream=stream)
            limit = f" A bare byte relay: {figure(least)} ms."
    work = f"CPU per {'100-token stream' if stream else 'plain request'}{', as in the chart' * as_in_chart}"
    notes = f"1/{theirs / ours:.1f}.{limit} Latency: {our_tail}; LiteLLM's: {their_tail}"
    yield Row(work, "ms", ours, "LiteLLM", theirs, f"1/{share}", ours * share <= theirs, notes)


async def memory():
    async with corral_in_shape(proxies.corral) as (proxy, measure):
        await measure(stream=False)
        await measure(stream=True)
        ours = proxy.megabytes()
    async with openai_upstream() as url, proxies.litellm(url, "small") as proxy:
        await cost(proxy, 1000, stream=False)
        await cost(proxy, STREAMS, stream=True)
        theirs = proxy.megabytes()
    yield Row("Memory after both", "MB", ours, "LiteLLM", theirs, "1/2", 2 * ours <= theirs)
