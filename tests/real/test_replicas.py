"""Services in processes of their own, in several replicas, on PostgreSQL."""

import asyncio
import itertools
import signal
from contextlib import AsyncExitStack

import grpc
import httpx
import pytest

from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.client import Client
from corral.hosting.catalog import SERVICES
from scripts.chaos import cluster
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.fleet import Gate, hosts_config
from tests.fixtures.stack import until

pytestmark = pytest.mark.real

WORDS = " word" * 10
CALL = pb.InferRequest(
    model="small", body_json='{"messages": [{"role": "user", "content": "Hi."}]}', stream=True
)


@pytest.fixture
async def launch(tmp_path, postgres_url):
    """Starts every process at once, on an empty database."""
    async with AsyncExitStack() as exits:

        async def start_all(layout, **settings):
            processes = cluster.configure(tmp_path, layout, {"database": postgres_url, **settings})
            for process in processes.values():
                exits.push_async_callback(process.stop)
            await asyncio.gather(*(process.start() for process in processes.values()))
            return processes

        yield start_all


@pytest.fixture
async def gateways(launch, new_host):
    """Three replicas, each with a stub, in front of two hosts of two slots."""
    hosts = [await new_host(reply=lambda _: WORDS, token_seconds=0.02) for _ in range(2)]
    processes = await launch(
        {f"gateway-{n}": ["gateway"] for n in range(3)}, hosts=hosts_config(hosts, slots=2)
    )
    async with AsyncExitStack() as exits:
        for process in processes.values():
            process.stub = GatewayServiceStub(
                await exits.enter_async_context(grpc.aio.insecure_channel(process.grpc))
            )
        yield list(processes.values()), hosts


async def elected(processes):
    async def leader():
        async with httpx.AsyncClient(trust_env=False) as http:
            for process in processes:
                text = (await http.get(f"{process.probes}/metrics")).text
                if f"corral_gateway_replicas {len(processes)}.0" in text:
                    return process
        return None

    return await until(leader)


async def answer(process):
    return "".join([reply.lines async for reply in process.stub.Infer(CALL)]).count("word")


async def queued(process, count):
    return (await process.stub.ListHosts(pb.ListHostsRequest())).waiting == count


class Load:
    """Clients that each call again as soon as they are answered."""

    def __init__(self, callers):
        self.results, self._going = [], True
        self._tasks = asyncio.gather(*map(self._keep_calling, callers))

    async def _keep_calling(self, call):
        while self._going:
            self.results.append(await call())

    async def goes_on(self, calls=20):
        wanted = len(self.results) + calls
        await until(lambda: len(self.results) >= wanted or self._tasks.done(), 60)

    async def finish(self):
        await self.goes_on()
        self._going = False
        await self._tasks
        return set(self.results)


async def test_three_replicas_keep_to_the_slots_and_outlive_the_elected_one(gateways, postgres):
    processes, hosts = gateways
    leader = await elected(processes)
    others = [process for process in processes if process is not leader]
    theirs = Load([lambda process=process: answer(process) for process in others * 6])
    assert await Load([lambda: answer(leader)] * 6).finish() == {10}

    leader.send(signal.SIGKILL)
    await theirs.goes_on()
    await leader.stop()
    await leader.start()
    await asyncio.to_thread(postgres.stop)
    await theirs.goes_on()
    await asyncio.to_thread(postgres.start)
    await elected(processes)

    assert await theirs.finish() == {10}
    assert [host.peak_in_flight for host in hosts] == [2, 2]


async def test_slots_stay_counted_through_a_change_of_leader_and_free_with_their_replica(gateways):
    processes, hosts = gateways
    leader = await elected(processes)
    first, second = (process for process in processes if process is not leader)
    gate = Gate()
    for host in hosts:
        host.hook = gate
    running = [asyncio.ensure_future(answer(first)) for _ in range(4)]
    await until(lambda: sum(host.in_flight for host in hosts) == 4)
    waiting = [asyncio.ensure_future(answer(second)) for _ in range(5)]
    await until(lambda: queued(first, 5))
    waiting.pop().cancel()
    await until(lambda: queued(first, 4))

    leader.send(signal.SIGSTOP)  # it closes no connection
    await until(lambda: elected([first, second]), 60)
    leader.send(signal.SIGCONT)
    await elected(processes)
    await until(lambda: queued(leader, 4))
    assert [host.peak_in_flight for host in hosts] == [2, 2]

    first.send(signal.SIGKILL)
    await asyncio.gather(*running, return_exceptions=True)
    await until(lambda: sum(len(host.requests) for host in hosts) == 8)
    gate.open()
    assert await asyncio.gather(*waiting) == [10] * 4

    await second.stub.DrainHost(pb.DrainHostRequest(host="gpu-1", drained=True))
    for process in (leader, second):
        assert (await process.stub.Infer(CALL).read()).placement.host == "gpu-2"


async def test_a_rolling_restart_of_every_service_loses_no_request(launch, new_host, tmp_path):
    def reply(body):
        last = body["messages"][-1]
        return calls("note", text=last["content"]) if body.get("tools") and last["role"] == "user" else WORDS

    hosts, log = [await new_host(reply=reply, token_seconds=0.02) for _ in range(2)], tmp_path / "calls"
    layout = {f"{name}-{n}": [name] for name in SERVICES for n in (1, 2)}
    processes = await launch(
        layout,
        hosts=hosts_config(hosts, slots=2),
        mcpServers={"kit": mcp_server("note", log=log)},
        shutdown={"notice_seconds": 5},
    )
    ready, numbers = [processes["edge-1"], processes["edge-2"]], itertools.count()

    async def run(**options):
        async with Client(ready[(number := next(numbers)) % len(ready)].url) as client:
            events = [event async for event in client.stream_run(f"Note {number}.", **options)]
        return events[-1].step.end.output.count("word")

    async def chat():
        body = {"model": "auto", "messages": [{"role": "user", "content": "Hi."}], "stream": True}
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            text = (await http.post(f"{ready[0].url}/v1/chat/completions", json=body)).text
        return text.count("word") or text

    load = Load([run, run, lambda: run(background=True), chat, chat])

    async def restart(process):
        """As in Kubernetes, an edge gets no new request once it has been told to stop."""
        if is_edge := process in ready:
            ready.remove(process)
        assert await process.terminate() == 0
        await process.start()
        if is_edge:
            ready.append(process)

    for replica in (1, 2):  # as in an upgrade of the chart, every service rolls at once
        await load.goes_on(10)
        await asyncio.gather(*(restart(processes[f"{name}-{replica}"]) for name in SERVICES))
    await load.goes_on(10)
    results = await load.finish()

    notes = [arguments["text"] for _, arguments in calls_in(log)]
    assert (results, len(set(notes))) == ({10}, len(notes))
    assert max(host.peak_in_flight for host in hosts) == 2
    assert not [name for name, process in processes.items() if "cut short" in process.log.read_text()]
