import inspect
from contextlib import suppress

import httpx

from corral.api.rest.batches import ChunkAddress
from corral.client import Client, CorralError
from corral.edge.main import routers

ARGUMENTS = {
    "port": 7777,
    "chunk": ChunkAddress(number=1),
    "answers": [],
    "corrections": [],
    "version": 1,
    "input": "Hi.",
}
HAVE_THEIR_OWN_CLIENTS = {"openai", "ollama", "anthropic", "mcp"}


async def test_the_typed_client_has_a_method_for_every_route():
    sent = []

    def refuse(request):
        sent.append((request.method, request.url.path))
        return httpx.Response(503)

    async with Client() as client:
        client._http = httpx.AsyncClient(base_url=client.url, transport=httpx.MockTransport(refuse))
        for name, method in inspect.getmembers(client, inspect.ismethod):
            if name.startswith("_") or name == "aclose":
                continue
            parameters = inspect.signature(method).parameters.values()
            needed = [
                p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
            ]
            more = {"every_seconds": 60} if name == "put_schedule" else {}
            with suppress(CorralError):
                result = method(*(ARGUMENTS.get(each, "x") for each in needed), **more)
                await (anext(result) if inspect.isasyncgen(result) else result)

    assert [
        route.name
        for router in routers()
        for route in router.routes
        if route.path.startswith("/v1/") and not HAVE_THEIR_OWN_CLIENTS & {*route.tags}
        if not any(method in route.methods and route.path_regex.match(path) for method, path in sent)
    ] == []
