"""Keys, budgets and records across replicas, in the chart's shape: each edge is a gateway replica too."""

import asyncio
import signal
from contextlib import AsyncExitStack

import grpc
import httpx
import pytest

from corral.api.v1.broker_pb2 import ListToolsRequest
from corral.api.v1.broker_pb2_grpc import BrokerServiceStub
from corral.client import Client
from scripts.chaos import cluster
from tests.fakes.ollama import hangs_after
from tests.fixtures.fleet import hosts_config
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

pytestmark = pytest.mark.real

HELLO = {"model": "small", "messages": [{"role": "user", "content": "Hi."}]}
LAYOUT = {
    "one": ["edge", "gateway"],
    "two": ["edge", "gateway"],
    "rest": ["checkpoint", "broker", "router", "agent"],
}
BUDGET = 40


async def test_keys_budgets_and_records_hold_on_every_replica(tmp_path, postgres_url, ollama):
    teams = teams_of(red={}, blue={"budget": {"tokens": BUDGET, "per": "month"}}, ops={"admin": True})
    settings = {"database": postgres_url, "hosts": hosts_config([ollama]), "teams": teams}
    processes = cluster.configure(tmp_path, LAYOUT, settings)
    one, two, rest = processes.values()
    async with AsyncExitStack() as exits:
        for process in processes.values():
            exits.push_async_callback(process.stop)
        await asyncio.gather(*(process.start() for process in processes.values()))
        http = await exits.enter_async_context(httpx.AsyncClient(trust_env=False, timeout=60))
        ops = await exits.enter_async_context(Client(one.url, api_key="ops"))
        broker = BrokerServiceStub(await exits.enter_async_context(grpc.aio.insecure_channel(rest.grpc)))

        def chat(process, key, **fields):
            return http.post(f"{process.url}/api/chat", json=HELLO | fields, headers=key_of(key))

        async def over_grpc(key):
            return await broker.ListTools(ListToolsRequest(), metadata=tuple(key_of(key).items())).code()

        made = await ops.create_key("red", "the app")
        served = await chat(two, made.key)
        assert (served.status_code, await over_grpc(made.key)) == (200, grpc.StatusCode.OK)
        assert (await ops.get_call(served.headers["x-request-id"])).key_id == made.id

        ollama.will_say(hangs_after(1))
        stream = asyncio.ensure_future(chat(two, made.key))
        await until(lambda: ollama.in_flight)
        await ops.revoke_key(made.id)
        assert "has been revoked" in (await stream).text

        async def is_refused_over_grpc():
            return await over_grpc(made.key) is grpc.StatusCode.UNAUTHENTICATED

        await until(is_refused_over_grpc)

        replies = await asyncio.gather(*(chat(each, "blue", stream=False) for each in (one, two) * 20))
        paid = [reply.json() for reply in replies if reply.status_code == 200]
        (each_costs,) = {answer["prompt_eval_count"] + answer["eval_count"] for answer in paid}
        assert BUDGET <= len(paid) * each_costs < BUDGET + each_costs  # the host has one slot

        await asyncio.gather(one.terminate(), two.terminate())
        await one.start()
        assert [(await chat(one, key)).status_code for key in ("blue", made.key, "red")] == [429, 401, 200]
        assert len((await ops.calls(team="blue")).calls) == len(replies) + 1


@pytest.fixture
async def leader_and_follower(tmp_path, postgres_url, ollama):
    """They poll no host by themselves."""
    settings = {
        "database": postgres_url,
        "hosts": hosts_config([ollama]),
        "teams": teams_of(red={}, blue={"budget": {"tokens": 1, "per": "month"}}),
        "gateway": {"poll_seconds": 600},
    }
    processes = cluster.configure(tmp_path, LAYOUT, settings)
    del processes["rest"]  # no call here needs it
    async with AsyncExitStack() as exits:
        for process in processes.values():  # the first to start is elected
            exits.push_async_callback(process.stop)
            await process.start()
        yield processes.values()


async def status_of_chat(process, team, model="small"):
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        reply = await http.post(
            f"{process.url}/api/chat", json=HELLO | {"model": model}, headers=key_of(team)
        )
    return reply.status_code


async def test_a_follower_serves_a_model_that_the_leader_has_not_seen_yet(leader_and_follower, ollama):
    _, follower = leader_and_follower
    ollama.add_model("new")

    assert await status_of_chat(follower, "red", "new") == 200


async def test_a_new_leader_knows_what_was_spent_just_before_it_took_over(leader_and_follower):
    leader, follower = leader_and_follower
    assert await status_of_chat(follower, "blue") == 200

    leader.send(signal.SIGKILL)

    assert await status_of_chat(follower, "blue") == 429
