"""Copies bytes between two loopback ports and reads none: the least that a Python proxy can cost."""

import asyncio
import sys

import uvloop


class Pipe(asyncio.Protocol):
    def __init__(self, other=None):
        self.other = other

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.other.transport.write(data)

    def connection_lost(self, error):
        if self.other:
            self.other.transport.close()


class FromClient(Pipe):
    def __init__(self, upstream_port):
        super().__init__()
        self._upstream_port, self._early = upstream_port, b""

    def connection_made(self, transport):
        super().connection_made(transport)
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        _, self.other = await loop.create_connection(lambda: Pipe(self), "127.0.0.1", self._upstream_port)
        self.other.transport.write(self._early)

    def data_received(self, data):
        if self.other:
            self.other.transport.write(data)
        else:
            self._early += data


async def serve(port, upstream_port):
    server = await asyncio.get_running_loop().create_server(
        lambda: FromClient(upstream_port), "127.0.0.1", port
    )
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*map(int, sys.argv[1:])))
