"""A proxy that remembers Ollama's answers, so that a row pays only for the calls that no other has made."""

import hashlib
import json
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from scripts.parts.cache import cache_folder
from scripts.parts.processes import free_port

_DECISIVE = ("model", "messages", "tools", "format", "logprobs", "top_logprobs")


def _key(body):
    """The same for a request that corral passes on as for that request sent straight to the host."""
    fields = {name: body.get(name) or None for name in _DECISIVE}
    fields["messages"] = [sorted(each.items()) for each in body["messages"]]
    return hashlib.sha256(json.dumps([fields, sorted(body["options"].items())]).encode()).hexdigest()


def _is_greedy(body):
    return bool(body.get("messages")) and body.get("options", {}).get("temperature") == 0


@asynccontextmanager
async def remembering(upstream, *, replay):
    """Gives its URL. Without `replay` it only records, and the time of a run through it is real."""
    folder = cache_folder("bench", "answers")

    async def handle(request):
        body = await request.read()
        chat = json.loads(body) if request.path == "/api/chat" else {}
        file = folder / _key(chat) if _is_greedy(chat) and chat.get("stream", True) else None
        if replay and file and file.exists():
            return web.Response(body=file.read_bytes())
        async with session.request(request.method, upstream + request.path, data=body) as response:
            answer = await response.read()
        if file and response.ok and json.loads(answer.splitlines()[-1]).get("done"):
            file.write_bytes(answer)
        return web.Response(body=answer, status=response.status, content_type=response.content_type)

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        runner, port = web.ServerRunner(web.Server(handle)), free_port()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            await runner.cleanup()
