"""A team that sends the costliest requests that it can, again and again.

python -m scripts.chaos.noise URL GRPC_TARGET

It prints a line once it has begun. When its input ends, it prints how each kind was answered, as JSON.
"""

import asyncio
import json
import os
import secrets
import socket
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

import aiohttp
import grpc

from corral.api.v1 import gateway_pb2
from tests.fixtures.teams import key_of

MIB = 1 << 20
KEY = key_of("noisy")
SAY, GO_ON = "Say: ", "Go on and on."
PAUSE_SECONDS = 0.2

_NEAR_MISS = "a" * 60 + "!"
# Each is legal, and comes with the value that costs it most.
_COSTLY = [
    ({"pattern": "^([a-z]+ ?)*$"}, _NEAR_MISS),
    ({"pattern": "^(?=a)(a|aa)+$"}, _NEAR_MISS),
    ({"allOf": [{"items": {"$ref": "#/properties/it"}}] * 2}, json.loads("[" * 40 + "]" * 40)),
    ({"properties": {str(n): {"type": "string"} for n in range(990)}}, {str(n): "" for n in range(200)}),
]
_DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(16)}
_OVERSIZED = [{"$ref": "#/$defs/0", "$defs": _DOUBLING}, {"properties": {str(n): {} for n in range(5000)}}]


def _chat(text, model="small", **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], "stream": False, **fields}


def _tool(name, schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def _costly_cases():
    for schema, value in _COSTLY:
        yield {"type": "object", "properties": {"it": schema}}, SAY + json.dumps({"it": value})


@cache
def _large(kind):
    """Made once, so that this process leaves the CPU to the server."""
    match kind:
        case "too many values":
            return b'{"messages": [' + b"{}," * (16 * MIB // 3) + b"{}]}"
        case "most values":
            return json.dumps(_chat("Hi.", padding=[{}] * 450_000)).encode()
        case "waiting chat":
            return json.dumps(_chat("x" * 8 * MIB, "stuck")).encode()
        case "arguments":
            return json.dumps({"arguments": {"text": "x" * 16 * MIB}}).encode()


class Noise:
    def __init__(self, http, url, channel):
        self._http, self._url, self._channel = http, urlsplit(url), channel
        self.answers = defaultdict(Counter)

    async def _send(self, kind, path, body=None, method="POST"):
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        try:
            async with self._http.request(method, path, data=data) as response:
                answer = await response.read()
        except aiohttp.ClientError:  # a refusal may close the connection while the body is being sent
            self.answers[kind]["cut off"] += 1
            return None
        self.answers[kind][response.status] += 1
        return json.loads(answer) if answer and response.ok else None

    async def run_schemas(self):
        for schema, text in [*_costly_cases(), *((each, "Hi.") for each in _OVERSIZED)]:
            await self._send("run schemas", "/v1/runs", {"input": text, "output_schema": schema})

    async def tool_schemas(self):
        for schema, text in _costly_cases():
            await self._send("tool schemas", "/api/chat", _chat(text, tools=[_tool("take", schema)]))
        for count in (256, 5000):  # new names each time, so that no cache helps
            tools = [_tool(f"tool_{secrets.token_hex(8)}", {"type": "object"}) for _ in range(count)]
            await self._send("many tools", "/api/chat", _chat("Hi.", tools=tools))

    async def batch_schemas(self):
        for schema, text in _costly_cases():
            stage = {"name": "say", "model": "small", "prompt": "{{ text }}", "schema": schema}
            definition = {"settings": {"stages": [stage]}, "files": [{"name": "a.txt", "text": text}]}
            path = f"/v1/batches/{secrets.token_hex(4)}"
            batch = await self._send("batch schemas", f"{path}/run", {"definition": definition})
            while batch and batch["state"] == "running":
                await asyncio.sleep(1)
                batch = await self._send("batch schemas", path, method="GET")

    async def many_values(self):
        for kind in ("too many values", "most values"):
            await self._send(kind, "/api/chat", _large(kind))

    async def waiting_chats(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(6):
                chats = [self._send("waiting chats", "/api/chat", _large("waiting chat")) for _ in range(24)]
                await asyncio.gather(*chats)

    async def grpc_bodies(self):
        request = gateway_pb2.ResolveRequest(model="small", body_json=_large("waiting chat"))
        resolve, data = (
            self._channel.unary_unary("/corral.api.v1.GatewayService/Resolve"),
            request.SerializeToString(),
        )
        for call in [resolve(data, metadata=(*KEY.items(),)) for _ in range(8)]:
            self.answers["gRPC bodies"][(await call.code()).name] += 1

    async def unread_stream(self):
        loop, body = asyncio.get_running_loop(), json.dumps(_chat(GO_ON, stream=True))
        head = f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nAuthorization: {KEY['authorization']}\r\n"
        with socket.socket() as client:
            client.setblocking(False)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            await loop.sock_connect(client, (self._url.hostname, self._url.port))
            await loop.sock_sendall(client, f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            self.answers["unread streams"][int((await loop.sock_recv(client, 12))[-3:])] += 1
            await asyncio.sleep(20)

    async def slow_tool_calls(self):
        body = {"arguments": {"seconds": 2}}
        await asyncio.gather(
            *(self._send("slow tool calls", "/v1/tools/sleep/call", body) for _ in range(24))
        )

    async def large_arguments(self):
        await self._send("large arguments", "/v1/tools/nothing/call", _large("arguments"))
        await self._send("audit lists", "/v1/tool-calls?page_size=500", method="GET")

    async def crowded_session(self):
        body = {"input": "Hi.", "model": "stuck", "session": secrets.token_hex(4), "background": True}
        runs = [await self._send("runs in one session", "/v1/runs", body) for _ in range(64)]
        await asyncio.sleep(10)
        for run in filter(None, reversed(runs)):
            await self._send("runs in one session", f"/v1/runs/{run['id']}/cancel")

    async def large_bodies(self):
        """One kind after another, since each alone fills the team's share of memory."""
        for send in (self.large_arguments, self.many_values, self.waiting_chats, self.grpc_bodies):
            await send()

    def kinds(self):
        schemas = [self.run_schemas, self.tool_schemas, self.batch_schemas]
        streams = [self.unread_stream] * 8  # as many as the shared host has slots
        return [*schemas, *streams, self.large_bodies, self.slow_tool_calls, self.crowded_session]


async def _again_and_again(send):
    while True:
        await send()
        await asyncio.sleep(PAUSE_SECONDS)


async def main(url, grpc_target):
    os.nice(10)  # a real neighbour has a machine of its own
    connector, patient = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    async with (
        aiohttp.ClientSession(url, connector=connector, headers=KEY, timeout=patient) as http,
        grpc.aio.insecure_channel(grpc_target) as channel,
        asyncio.TaskGroup() as group,
    ):
        noise = Noise(http, url, channel)
        loops = [group.create_task(_again_and_again(send)) for send in noise.kinds()]
        print(flush=True)
        await asyncio.to_thread(sys.stdin.read)
        for loop in loops:
            loop.cancel()
    print(json.dumps(noise.answers))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
