"""Has hosts describe, download, delete, load or unload a model."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from corral.api.chat import FinishReason, ModelResponse, assistant
from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.common.errors import unavailable
from corral.common.names import canonical_model
from corral.common.tasks import in_background
from corral.gateway.calls import ModelCall
from corral.gateway.catalog import Pin
from corral.gateway.engines.base import ModelLibrary
from corral.gateway.faults import Fault, Kind
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.ollama_format.bodies import GENERATE
from corral.gateway.ollama_format.descriptions import description
from corral.gateway.records.recorder import Recorder
from corral.gateway.relay import Relay
from corral.gateway.shapes import Reply
from corral.inference.ollama_chat import response_line

Progress = asyncio.Queue[pb.PullModelResponse]


def unload_reply(path: str, model: str, host: str = "") -> pb.InferResponse:
    """With no host, nothing was unloaded. Clients ask as they tidy up, so an error would fail their work."""
    reason: FinishReason = "unload" if host else "ignored"
    line = response_line(ModelResponse(assistant(), reason, model=model), to_prompt=path == GENERATE)
    return pb.InferResponse(placement=Placement(host=host, reason=reason), lines=line)


def can_get(host: Host, model: str) -> bool:
    key = canonical_model(model)
    return host.may_serve(key) and (isinstance(host.engine, ModelLibrary) or key in host.installed)


class Management:
    def __init__(self, fleet: Fleet, relay: Relay, recorder: Recorder) -> None:
        self._fleet, self._relay, self._recorder = fleet, relay, recorder

    def holders(self, model: str) -> list[Host]:
        return [host for host in self._fleet.hosts.values() if host.healthy and model in host.installed]

    async def show(self, pin: Pin, verbose: bool) -> Reply:
        if not isinstance(pin.hosts[0].engine, ModelLibrary):
            return description(pin.entry, pin.facts, pin.hosts[0].member.config.engine)
        cause = "none is up"
        for host in sorted(self.holders(pin.key), key=lambda host: host not in pin.hosts)[:3]:
            try:
                if isinstance(host.engine, ModelLibrary):
                    shown = await host.engine.show(host.member, pin.name, verbose)
                    return shown | {"capabilities": pin.facts.capabilities}
            except Fault as fault:
                cause = f"{host.name}: {fault.text}"
        raise unavailable(f"No host could describe {pin.name} ({cause}); see `corral hosts`.")

    async def unload(self, models: Sequence[str]) -> str:
        """On every host, since the caller cannot know which have it loaded. Names one that did, if any."""

        async def ask(host: Host, model: str) -> str | None:
            try:
                return host.name if await host.engine.unload(host.member, host.installed[model]) else ""
            except Fault:
                return None
            finally:
                await self._fleet.poll_afresh(host)

        replies = await asyncio.gather(
            *(ask(host, model) for model in models for host in self.holders(model))
        )
        if all(reply is None for reply in replies):
            raise unavailable(f"No host that has {models[0]} answers; see `corral hosts`.")
        return next(filter(None, replies), "")

    async def warm(self, host: Host, call: ModelCall) -> pb.Warmed:
        began, error = time.monotonic(), ""
        try:
            with self._recorder.begin(call.pin.name) as recording:
                async for _ in self._relay.answer(call, recording):
                    pass
            await self._fleet.poll_afresh(host)
        except CorralError as failure:
            error = failure.message
        return pb.Warmed(host=host.name, seconds=time.monotonic() - began, error=error)

    async def remove(self, host: Host, model: str) -> pb.Removed:
        try:
            await _library_of(host, "delete").remove(host.member, model)
        except Fault as fault:
            return pb.Removed(host=host.name, error=fault.text)
        await self._fleet.poll_afresh(host)
        return pb.Removed(host=host.name)

    async def pull(self, wanted: dict[Host, list[str]]) -> AsyncGenerator[pb.PullModelResponse, None]:
        progress: Progress = asyncio.Queue(len(wanted))
        async with in_background(*(self._pull_all(*each, progress) for each in wanted.items())):
            unfinished = len(wanted)
            while unfinished:
                message = await progress.get()
                unfinished -= message.done
                yield message

    async def _pull_all(self, host: Host, models: list[str], progress: Progress) -> None:
        errors = []
        for model in models:
            try:
                await self._pull(host, model, progress)
            except Fault as fault:
                errors.append(f"{model}: {fault.text}" if len(models) > 1 else fault.text)
        status = "" if errors else "success"
        await progress.put(
            pb.PullModelResponse(host=host.name, status=status, done=True, error="; ".join(errors))
        )

    async def _pull(self, host: Host, model: str, progress: Progress) -> None:
        if not host.may_serve(key := canonical_model(model)):
            raise Fault(Kind.REQUEST, "its `models` in the config leave this model out")
        if key in host.installed and not isinstance(host.engine, ModelLibrary):
            return
        async with aclosing(_library_of(host, "download").pull(host.member, model)) as steps:
            async for step in steps:
                await progress.put(pb.PullModelResponse(host=host.name, **step._asdict()))
        await self._fleet.poll_afresh(host)


def _library_of(host: Host, action: str) -> ModelLibrary:
    if not isinstance(host.engine, ModelLibrary):
        raise Fault(
            Kind.REQUEST,
            f"corral cannot have {host.member.config.engine} {action} a model; do it on the host",
        )
    return host.engine
