"""Oversized input, sent to a server that has little memory to spare."""

import resource
import sys

import grpc
import httpx
import psutil
import pytest

from corral.api.v1 import gateway_pb2, gateway_pb2_grpc

MIB = 1 << 20
LIMIT = 32 * MIB


async def gigabyte():
    for _ in range(1024):
        yield b" " * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps another process's memory")
async def test_too_large_and_too_deep_are_refused_under_a_cap_on_memory(corral):
    child, ready = await corral.serve()
    cap = psutil.Process(child.pid).memory_info().data + 400 * MIB
    resource.prlimit(child.pid, resource.RLIMIT_DATA, (cap, cap))
    deep = ['{"messages": ' + "[" * depth + "]" * depth + "}" for depth in (65, 5000, LIMIT // 2 - 20)]

    async with httpx.AsyncClient(base_url=ready["http"], timeout=60, trust_env=False) as http:
        for path in ("/v1/runs", "/api/chat", "/v1/chat/completions"):
            assert (await http.post(path, content=b" " * (LIMIT + 1))).status_code == 413
            for body in deep:
                reply = await http.post(path, content=body)
                assert (reply.status_code, "nested more than 64" in reply.text) == (400, True), reply.text
        assert (await http.post("/api/chat", content=gigabyte())).status_code == 413

        async with grpc.aio.insecure_channel(ready["grpc"]) as channel:
            resolve = gateway_pb2_grpc.GatewayServiceStub(channel).Resolve
            for body in deep:
                call = resolve(gateway_pb2.ResolveRequest(model="small", body_json=body))
                assert "nested more than 64" in await call.details()
            call = resolve(gateway_pb2.ResolveRequest(model="small", body_json=" " * 3 * LIMIT))
            assert await call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED

        brackets = "[" * 100 + '\\"' + "{" * 100  # within a string, they are no nesting
        assert (await http.post("/v1/runs", json={"input": brackets})).json()["output"] == f"echo: {brackets}"
