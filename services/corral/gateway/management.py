"""Has hosts describe, download, load or unload a model."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import UTC, datetime

import orjson

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.common.errors import unavailable
from corral.common.jsontext import to_json
from corral.common.tasks import in_background
from corral.gateway.answers import AnswerReader
from corral.gateway.catalog import Pin
from corral.gateway.faults import Fault, Kind
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.ollama import Ollama
from corral.gateway.relay import Call, Relay
from corral.gateway.shapes import Reply

_PULL_SILENCE_SECONDS = 1800  # a host says nothing while it checks a large layer


def unload_ignored(path: str, model: str) -> pb.InferResponse:
    """For a caller who may not unload. Clients ask as they tidy up, where an error would fail their work."""
    said = {"message": {"role": "assistant", "content": ""}} if path == "/api/chat" else {"response": ""}
    line = {"model": model, "created_at": datetime.now(UTC), **said, "done": True, "done_reason": "ignored"}
    return pb.InferResponse(placement=Placement(reason="ignored"), lines=to_json(line) + "\n")


class Management:
    def __init__(self, fleet: Fleet, ollama: Ollama, relay: Relay) -> None:
        self._fleet, self._ollama, self._relay = fleet, ollama, relay

    def holders(self, pin: Pin) -> list[Host]:
        return [host for host in self._fleet.hosts.values() if host.healthy and pin.key in host.installed]

    async def show(self, pin: Pin, verbose: bool) -> Reply:
        cause = "none is up"
        for host in sorted(self.holders(pin), key=lambda host: host.digest_of(pin.key) != pin.digest)[:3]:
            try:
                return await self._ollama.ask(
                    host.member, "/api/show", {"model": pin.name, "verbose": verbose}
                )
            except Fault as fault:
                cause = f"{host.name}: {fault.text}"
        raise unavailable(f"No host could describe {pin.name} ({cause}); see `corral hosts`.")

    async def unload(self, pin: Pin, path: str, model: str) -> pb.InferResponse:
        """On every host, since the caller cannot know which of them have it loaded."""

        async def ask(host: Host) -> Reply | None:
            try:
                return await self._ollama.ask(host.member, path, {"model": model, "keep_alive": 0})
            except Fault:
                return None
            finally:
                await self._fleet.poll_afresh(host)

        hosts = self.holders(pin)
        for host, reply in zip(hosts, await asyncio.gather(*map(ask, hosts)), strict=True):
            if reply:
                lines = to_json(reply) + "\n"
                return pb.InferResponse(placement=Placement(host=host.name, reason="unload"), lines=lines)
        raise unavailable(f"No host that has {pin.name} answers; see `corral hosts`.")

    async def warm(self, host: Host, call: Call) -> pb.Warmed:
        began, error = time.monotonic(), ""
        try:
            async for _ in self._relay.answer(call):
                pass
            await self._fleet.poll_afresh(host)
        except CorralError as failure:
            error = failure.message
        return pb.Warmed(host=host.name, seconds=time.monotonic() - began, error=error)

    async def pull(self, model: str, hosts: Sequence[Host]) -> AsyncGenerator[pb.PullModelResponse, None]:
        progress: asyncio.Queue[pb.PullModelResponse] = asyncio.Queue(len(hosts))
        async with in_background(*(self._pull(model, host, progress) for host in hosts)):
            unfinished = len(hosts)
            while unfinished:
                message = await progress.get()
                unfinished -= message.done
                yield message

    async def _pull(self, model: str, host: Host, progress: asyncio.Queue[pb.PullModelResponse]) -> None:
        body, status, error = orjson.dumps({"model": model}), "", ""
        try:
            reader = AnswerReader("/api/pull")
            pulling = self._ollama.lines(host.member, "/api/pull", body, _PULL_SILENCE_SECONDS)
            async with aclosing(pulling) as batches:
                async for lines in batches:
                    _, fault = reader.read(lines)
                    if fault:
                        raise fault
                    last = reader.last
                    status, total, completed = (
                        last.get("status", ""),
                        last.get("total", 0),
                        last.get("completed", 0),
                    )
                    await progress.put(
                        pb.PullModelResponse(
                            host=host.name, status=status, total_bytes=total, completed_bytes=completed
                        )
                    )
            if status != "success":
                raise Fault(Kind.UNFINISHED, "it stopped before the download was done")
            await self._fleet.poll_afresh(host)
        except Fault as fault:
            error = fault.text
        await progress.put(pb.PullModelResponse(host=host.name, status=status, done=True, error=error))
