"""What a proxy costs in CPU and memory, on /v1/chat/completions."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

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
ROUNDS = 5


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


@dataclass
class Contender:
    proxy: proxies.Proxy
    plain_calls: int
    """In each round: enough for its CPU time to be many ticks of the clock."""
    cpu_seconds: float = 0
    latencies: list[float] = field(default_factory=list)

    @property
    def milliseconds(self):
        return 1000 * self.cpu_seconds / len(self.latencies)


async def compare(contenders, *, stream):
    """In alternating rounds, so that a change in the machine's speed reaches all of them alike."""
    body, clients = chat("small", stream=stream), STREAM_CLIENTS if stream else PLAIN_CLIENTS
    for each in contenders:
        await drive(each.proxy, clients, [body] * clients * (1 if stream else 3), PATH)
    for each in contenders * ROUNDS:
        before = each.proxy.cpu_seconds()
        timings, _ = await drive(
            each.proxy, clients, [body] * (clients if stream else each.plain_calls), PATH
        )
        each.cpu_seconds += each.proxy.cpu_seconds() - before
        each.latencies += [timing.whole for timing in timings]
        assert all(t.body.count(b"word") == (STREAM_TOKENS if stream else PLAIN_TOKENS) for t in timings)


@asynccontextmanager
async def side_by_side(start_corral, *, with_relay=False):
    """Gives corral, LiteLLM and perhaps the byte relay, and a function that measures them."""
    teams = {"bench": {"key_sha256": [hash_key(proxies.KEY)]}}
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        (host,), url = await enter(simulated(1, "small")), await enter(openai_upstream())
        contenders = [
            Contender(await enter(start_corral([host.url], slots=PLAIN_CLIENTS, teams=teams)), 2000),
            Contender(await enter(proxies.litellm(url, "small")), 300),
        ]
        if with_relay:
            contenders.append(Contender(await enter(proxies.byte_relay(url)), 4000))

        def measure(*, stream):
            host.reply = lambda body: " word" * (STREAM_TOKENS if stream else PLAIN_TOKENS)
            host.token_seconds = PACE_SECONDS * stream
            return compare(contenders, stream=stream)

        yield contenders, measure


async def cpu(share, *, stream, as_in_chart):
    start = proxies.corral_as_in_chart if as_in_chart else proxies.corral
    async with side_by_side(start, with_relay=as_in_chart) as ((corral, litellm, *relay), measure):
        await measure(stream=stream)
    ours, theirs = corral.milliseconds, litellm.milliseconds
    limit = f" A bare byte relay: {figure(relay[0].milliseconds)} ms." if relay else ""
    work = f"CPU per {'100-token stream' if stream else 'plain request'}{', as in the chart' * as_in_chart}"
    latencies = f"Latency: {tail(corral.latencies)}; LiteLLM's: {tail(litellm.latencies)}"
    notes = f"1/{theirs / ours:.1f}.{limit} {latencies}"
    yield Row(work, "ms", ours, "LiteLLM", theirs, f"1/{share}", ours * share <= theirs, notes)


async def memory():
    async with side_by_side(proxies.corral) as (contenders, measure):
        await measure(stream=False)
        await measure(stream=True)
        ours, theirs = (each.proxy.megabytes() for each in contenders)
    yield Row("Memory after both", "MB", ours, "LiteLLM", theirs, "1/2", 2 * ours <= theirs)
