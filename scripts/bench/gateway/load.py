"""Simulated hosts, and the clients that keep them busy."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from statistics import median

import aiohttp

from scripts.bench.gateway.proxies import KEY
from tests.fakes.ollama import FakeOllama


@dataclass
class Timing:
    first: float
    whole: float
    body: bytes


@asynccontextmanager
async def simulated(count, *models, **settings):
    async with AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(FakeOllama(*models, record=False, **settings))
            for _ in range(count)
        ]


def taking(seconds):
    """Settings for a host whose every call takes this long."""
    return {"reply": lambda body: "Done.", "token_seconds": seconds}


def session_for(proxy):
    connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        proxy.url,
        connector=connector,
        headers={"Authorization": f"Bearer {KEY}"},
        timeout=aiohttp.ClientTimeout(),
    )


def chat(model, text="Hello.", **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


async def timed(session, body, path="/api/chat"):
    """Any failure ends the benchmark."""
    began = time.monotonic()
    async with session.post(path, json=body) as response:
        start = await response.content.readany()
        first = time.monotonic() - began
        answer = start + await response.read()
    assert response.status == 200 and b'"error"' not in answer, answer[-300:]
    return Timing(first, time.monotonic() - began, answer)


async def drive(proxy, clients, bodies, path="/api/chat"):
    """Each client sends the next body as soon as it has its answer. Gives the timings and the time in all."""
    bodies, timings, began = iter(bodies), [], time.monotonic()
    async with session_for(proxy) as session:

        async def client():
            for body in bodies:
                timings.append(await timed(session, body, path))

        await asyncio.gather(*(client() for _ in range(clients)))
    return timings, time.monotonic() - began


def p99(seconds):
    return sorted(seconds)[int(0.99 * len(seconds))]


def tail(seconds):
    seconds = list(seconds)
    return f"median {median(seconds):.2f}, p99 {p99(seconds):.2f}, longest {max(seconds):.2f} s"
