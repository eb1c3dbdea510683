"""A channel to a service whose name comes and goes, as a headless Service's does."""

import asyncio
import socket
import struct
from contextlib import aclosing
from functools import partial

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from corral.common.channels import TAKES_CALLS, ReopeningChannel, open_channel
from tests.fixtures.stack import until

SERVING = health_pb2.HealthCheckResponse.SERVING
CODECS = {
    "request_serializer": health_pb2.HealthCheckRequest.SerializeToString,
    "response_deserializer": health_pb2.HealthCheckResponse.FromString,
}


class Dns(asyncio.DatagramProtocol):
    """Says that no name exists, or once `knows`, that each is 127.0.0.1."""

    knows = False

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, sender):
        question = query[12 : query.index(b"\0", 12) + 5]
        answers = self.knows and question.endswith(b"\0\1\0\1")
        header = query[:2] + struct.pack(">5H", 0x8580 if self.knows else 0x8583, 1, answers, 0, 0)
        record = struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton("127.0.0.1")
        self.transport.sendto(header + question + record * answers, sender)


@pytest.fixture
async def service():
    transport, dns = await asyncio.get_running_loop().create_datagram_endpoint(Dns, ("127.0.0.1", 0))
    server, status = grpc.aio.server(), health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    await status.set(TAKES_CALLS, SERVING)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    target = f"dns://127.0.0.1:{transport.get_extra_info('sockname')[1]}/agent.corral.test:{port}"
    opened = []

    def open_one():
        opened.append(open_channel(target, None, to_replicas=True))
        return opened[-1]

    async with aclosing(ReopeningChannel(open_one)) as channel:
        yield channel, opened, dns, status
    await server.stop(0)
    transport.close()


async def test_a_name_that_is_back_is_looked_up_afresh_and_failed_channels_are_closed(service):
    channel, opened, dns, _ = service
    await until(lambda: not channel.is_ready() and len(opened) == 3)

    dns.knows = True
    await until(channel.is_ready)

    assert [each._channel.closed() for each in opened] == [True] * (len(opened) - 1) + [False]


async def test_a_stream_to_a_replica_that_is_stopping_outlives_its_channel(service):
    channel, opened, dns, status = service
    dns.knows = True
    await until(channel.is_ready)
    watch = partial(channel.start, "unary_stream", "/grpc.health.v1.Health/Watch", CODECS)
    stream = watch(health_pb2.HealthCheckRequest(service="work"))
    await stream.read()
    first = opened[-1]

    await status.set(TAKES_CALLS, health_pb2.HealthCheckResponse.NOT_SERVING)
    await until(lambda: not channel.is_ready() and opened[-1] is not first)
    await status.set("work", SERVING)

    assert (await stream.read()).status == SERVING
    stream.cancel()
    await until(first._channel.closed)
