"""A proxy that remembers Ollama's answers, so that an ablation pays only for the calls that it changes."""

import hashlib
import json
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from scripts.parts.cache import cache_folder
from scripts.parts.processes import free_port


@asynccontextmanager
async def remembering(upstream, *, replay):
    """Gives its URL. Without `replay` it only records, and the time of a run through it is real."""
    folder = cache_folder("bench", "answers")

    async def handle(request):
        body = await request.read()
        is_greedy_chat = request.path == "/api/chat" and json.loads(body)["options"].get("temperature") == 0
        file = folder / hashlib.sha256(body).hexdigest()
        if replay and is_greedy_chat and file.exists():
            return web.Response(body=file.read_bytes())
        async with session.request(request.method, upstream + request.path, data=body) as response:
            answer = await response.read()
        if is_greedy_chat and response.ok:
            file.write_bytes(answer)
        return web.Response(body=answer, status=response.status)

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        runner, port = web.ServerRunner(web.Server(handle)), free_port()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            await runner.cleanup()
