"""A fleet that changes."""

import json
import ssl
from unittest.mock import AsyncMock

import pytest
import trustme

from corral.api.v1 import gateway_pb2 as pb
from corral.client import CorralError
from corral.gateway import membership
from tests.fakes.llama_cpp import FakeLlamaCpp
from tests.fakes.ollama import Model, embedding_model
from tests.fixtures.fleet import ask, hosts_config
from tests.fixtures.stack import until


def healthy(stack, *names):
    async def are():
        return [host.name for host in (await stack.client.hosts()).hosts if host.healthy] == list(names)

    return until(are)


async def test_a_call_outlives_its_hosts_removal_from_the_config(start, ollama, new_host):
    stack, other = await start("gateway"), await new_host()
    ollama.token_seconds = 0.1
    ollama.will_say("one two three four five")
    running = ask(stack)
    await until(lambda: ollama.in_flight)

    stack.reconfigure(hosts=[{"name": "new", "url": other.url}])
    await healthy(stack, "new")

    assert (await ask(stack)).headers["corral-host"] == "new"
    assert (await running).json()["message"]["content"] == "one two three four five"


async def test_each_address_of_a_dns_name_is_a_host(start, ollama, new_host, monkeypatch):
    await new_host(address="127.0.0.2", port=ollama.port)
    addresses = ["127.0.0.1"]

    async def look_up(name):
        if not addresses:
            raise OSError("DNS is away")
        return list(addresses)

    monkeypatch.setattr(membership, "look_up", look_up)
    monkeypatch.setattr(membership, "name_of", AsyncMock(return_value=""))
    pool = {"name": "pool", "url": f"http://localhost:{ollama.port}", "discover": True}
    stack = await start("gateway", hosts=[pool], gateway={"poll_seconds": 0.05})
    await healthy(stack, "pool-127.0.0.1")

    addresses.append("127.0.0.2")
    await healthy(stack, "pool-127.0.0.1", "pool-127.0.0.2")
    addresses.clear()
    polls = len(ollama.other_requests)
    await until(lambda: len(ollama.other_requests) > polls + 6)
    await healthy(stack, "pool-127.0.0.1", "pool-127.0.0.2")


async def test_a_host_may_have_headers_and_a_ca_file(start, new_host, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    host = await new_host(ssl=context)
    trusted = {
        "name": "trusted",
        "url": host.url,
        "ca_file": "ca.pem",
        "headers": {"Authorization": "Bearer x"},
    }
    stack = await start("gateway", hosts=[trusted, {"name": "untrusted", "url": host.url}])

    assert (await ask(stack)).headers["corral-host"] == "trusted"
    assert host.requests[0].headers["Authorization"] == "Bearer x"
    assert "ca_file" in (await stack.client.hosts()).hosts[1].error


async def test_draining_outlasts_a_restart(pair):
    stack, *_ = await pair(policy="least_inflight")
    await stack.client.drain("gpu-1")
    await stack.restart()
    assert (await ask(stack)).headers["corral-host"] == "gpu-2"

    await stack.client.undrain("gpu-1")
    assert (await ask(stack)).headers["corral-host"] == "gpu-1"


async def test_a_pinned_call_goes_only_to_a_host_with_its_digest(start, ollama, new_host):
    others = [await new_host(Model("small", digest="b" * 64)) for _ in range(2)]
    stack = await start("gateway", hosts=hosts_config([ollama, *others]))
    gateway, rare = stack.peers.gateway, ollama.model("small").digest

    async def pin(earlier=""):
        return (
            await gateway.Resolve(pb.ResolveRequest(model="small", body_json="{}", digest=earlier))
        ).digest

    async def host_for(digest):
        body = json.dumps({"messages": [{"role": "user", "content": "Hi."}]})
        request = pb.InferRequest(model="small", body_json=body, digest=digest)
        return (await anext(gateway.Infer(request))).placement.host

    assert (await pin(), await pin(rare), await host_for(rare)) == ("b" * 64, rare, "gpu-1")
    await ollama.go_down()
    await stack.restart()
    gateway = stack.peers.gateway
    assert await pin(rare) == rare
    with pytest.raises(CorralError, match="No host could serve"):
        await host_for(rare)


async def test_the_hosts_command_shows_and_manages_the_fleet(start, ollama, new_host, corral):
    ollama.add_model(Model("small", digest="c" * 64, size_vram=1_500_000_000))
    hosts = [ollama, *[await new_host(registry=[embedding_model("fresh")]) for _ in range(2)]]
    corral.env["CORRAL_URL"] = (await start("gateway", hosts=hosts_config(hosts))).url

    pulled = await corral("hosts", "pull", "fresh")
    assert (pulled.code, sorted(pulled.stdout.splitlines())) == (1, ["gpu-2 has fresh.", "gpu-3 has fresh."])
    assert "gpu-1: pull model manifest: file does not exist" in pulled.stderr
    assert (await corral("hosts", "warm", "fresh", "--host", "gpu-3")).stdout == "gpu-3 has fresh loaded.\n"
    assert (await corral("hosts", "warm", "small")).code == 0
    assert (await corral("hosts", "drain", "gpu-2")).code == 0

    _, first, second, third, *_ = (await corral("hosts")).stdout.splitlines()
    assert "has another digest" in first and "spilled to the CPU (25%)" in first
    assert "drained" in second
    assert "0/1" in third and "fresh:latest, small:latest" in third
    assert "gpu-3  fresh:latest  1" in (await corral("hosts")).stdout

    removed = await corral("hosts", "remove", "fresh")
    assert removed.stdout.splitlines() == ["gpu-2 no longer has fresh.", "gpu-3 no longer has fresh."]
    assert (list(hosts[2].models), (await corral("hosts", "remove", "fresh")).code) == (["small:latest"], 1)


async def test_a_host_serves_and_pulls_only_its_models(start, new_host):
    hosts = [await new_host("small", "qwen3:8b", registry=["qwen3:4b", "fresh"]) for _ in range(2)]
    first, second, third = hosts_config([*hosts, await new_host("qwen3:4b", fake=FakeLlamaCpp)])
    stack = await start("gateway", hosts=[first | {"models": ["Qwen3*"], "priority": 1}, second, third])

    async def pulled(model, **where):
        return {step.host: step.error async for step in stack.client.pull(model, **where) if step.done}

    assert (await ask(stack)).headers["corral-host"] == "gpu-2"
    assert (await ask(stack, model="qwen3:8b")).headers["corral-host"] == "gpu-1"
    assert await pulled("fresh") == {"gpu-2": ""}
    assert await pulled("qwen3:4b") == {"gpu-1": "", "gpu-2": "", "gpu-3": ""}
    refused = await pulled("fresh", hosts=["gpu-1", "gpu-3"])
    assert "`models`" in refused["gpu-1"] and "llama.cpp" in refused["gpu-3"]

    stack.reconfigure(hosts=[first, second | {"models": []}])

    async def has_moved():
        return (await stack.client.get_model("small")).hosts == ["gpu-1"]

    await until(has_moved)


async def test_a_pods_drain_follows_its_name_and_not_its_address(start, ollama, new_host, monkeypatch):
    await new_host(address="127.0.0.2", port=ollama.port)
    pods = {"127.0.0.1": "ollama-0.localhost.cluster", "127.0.0.2": "ollama-1.localhost.cluster"}
    monkeypatch.setattr(membership, "look_up", AsyncMock(return_value=list(pods)))
    monkeypatch.setattr(membership, "name_of", AsyncMock(side_effect=pods.get))
    stack = await start(
        "gateway", hosts=[{"name": "pool", "url": f"localhost:{ollama.port}", "discover": True}]
    )
    await stack.client.drain("pool-127.0.0.1")

    pods.update(zip(list(pods), reversed(list(pods.values())), strict=True))
    await stack.restart()

    assert [host.drained for host in (await stack.client.hosts()).hosts] == [False, True]
