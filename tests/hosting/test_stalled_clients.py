"""A client that stops reading holds no slot, and in time nothing else."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import grpc
import pytest

from corral.api.v1 import gateway_pb2, gateway_pb2_grpc
from corral.hosting import rpcs
from tests.fakes.ollama import streams
from tests.fixtures.fleet import ask
from tests.fixtures.stack import metric, until

PIECES = 200
LONG = streams(*["x" * 100_000] * PIECES)  # more than the sockets hold
BODY = json.dumps({"model": "small", "messages": [{"role": "user", "content": "Go on."}]})


@asynccontextmanager
async def unread_chat(stack):
    loop = asyncio.get_running_loop()
    with socket.socket() as client:
        client.setblocking(False)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        await loop.sock_connect(client, ("127.0.0.1", urlsplit(stack.url).port))
        head = (
            f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(BODY)}"
        )
        await loop.sock_sendall(client, f"{head}\r\n\r\n{BODY}".encode())

        async def read_all():
            parts = []
            while part := await loop.sock_recv(client, 1 << 20):
                parts.append(part)
            return b"".join(parts)

        yield read_all


async def test_the_slot_is_free_once_the_host_ends_and_the_answer_can_still_be_read(start, ollama):
    stack = await start("gateway", gateway={"max_wait_seconds": 20})
    ollama.will_say(LONG)

    async with unread_chat(stack) as read_all:
        await until(lambda: ollama.requests)
        assert (await ask(stack)).status_code == 200
        answer = await read_all()

    assert (answer.count(b'"done":false'), answer.count(b'"done":true')) == (PIECES, 1)


async def test_an_http_client_that_reads_nothing_is_dropped(start, ollama):
    stack = await start("gateway", stall_seconds=0.1)
    ollama.will_say(LONG)
    before = metric("http_requests_total", route="/api/chat", status="200")

    async with unread_chat(stack) as read_all:
        await until(lambda: metric("http_requests_total", route="/api/chat", status="200") > before)
        assert b'"done":true' not in await read_all()


async def test_a_grpc_client_that_reads_nothing_is_dropped(start, ollama, monkeypatch):
    # So short a `stall_seconds` would also bound the reading of requests, which a busy machine can outlast.
    write = rpcs._write_unless_stalled
    monkeypatch.setattr(rpcs, "_write_unless_stalled", lambda *args: write(*args[:-1], args[-1] / 600))
    stack = await start("gateway", stall_seconds=60)
    ollama.will_say(LONG)
    dropped = {"method": "GatewayService/Infer", "code": "deadline_exceeded"}
    before = metric("grpc_requests_total", **dropped)

    async with grpc.aio.insecure_channel(stack.grpc_target, [("grpc.http2.bdp_probe", 0)]) as channel:
        request = gateway_pb2.InferRequest(model="small", body_json=BODY, stream=True)
        call = gateway_pb2_grpc.GatewayServiceStub(channel).Infer(request)
        await until(lambda: metric("grpc_requests_total", **dropped) > before)
        assert (await ask(stack)).status_code == 200
        with pytest.raises(grpc.aio.AioRpcError, match="read nothing"):
            _ = [reply async for reply in call]
