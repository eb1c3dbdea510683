"""Starts any set of services in this process, and stops them in reverse."""

import asyncio
import importlib
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING

import structlog

from corral.api.errors import Code, CorralError
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import PEER_NAMES, Address, PeerName
from corral.common.database import Database
from corral.common.logs import hide_secrets_of
from corral.common.migrations import upgrade
from corral.common.peers import Peers
from corral.common.record_sender import RecordSender
from corral.common.request_memory import RequestMemory
from corral.common.runtime import WARM_UP_SECONDS, Runtime, Service
from corral.common.tasks import in_background, keep_repeating
from corral.common.tracing import exporting
from corral.common.trust import Gatekeeper
from corral.hosting.catalog import SERVICES, in_start_order, process_name
from corral.hosting.certificate import Certificate
from corral.hosting.grpc_server import GrpcServer
from corral.hosting.http_server import ANY_PORT, HttpServer, bind
from corral.hosting.probes import build_probes
from corral.hosting.rpc_callers import Callers

if TYPE_CHECKING:
    from corral.common.durable import Queue

_GRACE_SECONDS = 5
_DATABASE_SECONDS = 60
_EMPTY_LOG_SECONDS = 10

log = structlog.get_logger()


@dataclass
class Process:
    runtime: Runtime = field(init=False)
    url: str = ""
    grpc_target: str = ""
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    services: dict[PeerName, Service] = field(default_factory=dict)
    http: HttpServer | None = None
    grpc: GrpcServer | None = None

    def is_ready(self) -> bool:
        return self.ready.is_set() and not self.stopping.is_set()

    async def drain(self) -> None:
        """Fails readiness, gives callers time to turn elsewhere, and lets what is under way finish."""
        limits, services = self.runtime.config.shutdown, self.services.values()
        self.stopping.set()
        if self.grpc:
            await self.grpc.mark_stopping()
        for step_aside in filter(None, (service.step_aside for service in services)):
            step_aside()
        await asyncio.sleep(limits.notice_seconds)
        try:
            async with asyncio.timeout(limits.drain_seconds):
                await asyncio.gather(*(server.drain() for server in (self.http, self.grpc) if server))
                await asyncio.gather(*(service.drain() for service in services if service.drain))
        except TimeoutError:
            log.warning("work was cut short", cause="it outlasted `shutdown.drain_seconds`")


@asynccontextmanager
async def run_process(
    live_config: LiveConfig, names: Iterable[str], *, owner_key: str | None = None
) -> AsyncIterator[Process]:
    """With `owner_key` the services belong to one command: on ephemeral ports, and doing only its work."""
    config, hosted, embedded = live_config.current, in_start_order(names), owner_key is not None
    local = [name for name in PEER_NAMES if name in hosted]
    process, gatekeeper = Process(), Gatekeeper(live_config, owner_key)
    records = RecordSender()
    memory = RequestMemory(config.request_memory_bytes, lambda: gatekeeper.asks_for_keys)
    certificate = Certificate(config.tls) if config.tls and not embedded else None
    hide_secrets_of(config)
    live_config.on_change(hide_secrets_of)
    async with AsyncExitStack() as stack:
        # Ports first: a second `corral serve` must fail before it starts servers or takes work.
        http_address = ANY_PORT if embedded else Address.parse(config.listen)
        listener = stack.enter_context(bind(http_address, "listen")) if "edge" in hosted else None
        process.grpc = GrpcServer(config, Callers(gatekeeper, records), memory) if local else None
        if not embedded:
            _open_side_ports(stack, process, config, certificate)
        own = dict.fromkeys(local, str(process.grpc.private_address)) if process.grpc else {}
        peers = Peers(config, gatekeeper, {} if embedded else config.peers, own)
        stack.push_async_callback(peers.aclose)
        await stack.enter_async_context(exporting(config.otlp_endpoint, process_name(hosted)))

        database, queues = await _open_storage(stack, config, local, embedded=embedded)
        grpc_address = str(process.grpc.address) if process.grpc else ""
        process.runtime = Runtime(live_config, peers, database, queues, embedded, grpc_address)
        await _start_services(stack, process, local)
        background_work = gatekeeper.keys.follow(peers.gateway.SyncKeys), records.keep_sending(peers)
        await stack.enter_async_context(in_background(*background_work))
        if listener:
            build_app = importlib.import_module("corral.edge.main").build_app
            app = build_app(live_config, peers, gatekeeper, process.stopping, memory, records)
            process.http = HttpServer(
                app, listener, config.stall_seconds, certificate.context if certificate else None
            )
            stack.push_async_callback(process.http.stop, _GRACE_SECONDS)
            address = http_address._replace(port=listener.getsockname()[1]).to_dial()
            process.url = f"{'https' if certificate else 'http'}://{address}"
        renewals = [certificate.follow()] if certificate else []
        await stack.enter_async_context(in_background(_warm_up(process), live_config.follow(), *renewals))
        yield process


def _open_side_ports(
    stack: AsyncExitStack, process: Process, config: Config, certificate: Certificate | None
) -> None:
    if process.grpc:
        process.grpc.open_to_others(Address.parse(config.grpc_listen), certificate)
        process.grpc_target = str(process.grpc.address.to_dial())
    if config.metrics_listen:  # before the database is waited for, so that the process shows it is alive
        listener = stack.enter_context(bind(Address.parse(config.metrics_listen), "metrics_listen"))
        probes = HttpServer(build_probes(process.is_ready), listener, config.stall_seconds)
        stack.push_async_callback(probes.stop, 1)


async def _open_storage(
    stack: AsyncExitStack, config: Config, local: Sequence[str], *, embedded: bool
) -> tuple[Database, "dict[str, Queue]"]:
    database = Database(config)
    stack.push_async_callback(database.aclose)
    queued = [name for name in local if SERVICES[name].queue]
    for owner in [*local, "common"] if queued else local:
        if files("corral").joinpath(f"{owner}/migrations/versions").is_dir():
            await _migrate(database, owner, patient=not (embedded or database.is_sqlite))
    await stack.enter_async_context(in_background(keep_repeating(database.empty_log, _EMPTY_LOG_SECONDS)))
    if not queued:
        return database, {}
    from corral.common.durable import open_queues  # slow to import

    queues = open_queues(config, database, queued, own_work_only=embedded)
    return database, await stack.enter_async_context(queues)


async def _migrate(database: Database, owner: str, *, patient: bool) -> None:
    """A server may start before PostgreSQL does."""
    gives_up_at = time.monotonic() + patient * _DATABASE_SECONDS
    while True:
        try:
            return await database.write(upgrade, owner)
        except CorralError as error:
            if error.code is not Code.UNAVAILABLE or time.monotonic() >= gives_up_at:
                raise
            log.warning("waiting for the database", cause=error.message)
        await asyncio.sleep(2)


async def _start_services(stack: AsyncExitStack, process: Process, names: Sequence[PeerName]) -> None:
    for name in names:
        start = importlib.import_module(f"corral.{name}.main").start
        process.services[name] = await stack.enter_async_context(start(process.runtime))
    if gateway := process.services.get("gateway"):
        process.runtime.peers.relay = gateway.servicer.Infer
    if process.grpc:
        await process.grpc.start({name: service.servicer for name, service in process.services.items()})
        stack.push_async_callback(process.grpc.stop, _GRACE_SECONDS)


async def _warm_up(process: Process) -> None:
    async def warm(name: PeerName, service: Service, server: GrpcServer) -> None:
        if service.warm_up:
            with suppress(TimeoutError):
                async with asyncio.timeout(WARM_UP_SECONDS):
                    await service.warm_up()
        await server.mark_ready(name)

    if server := process.grpc:
        await asyncio.gather(*(warm(name, service, server) for name, service in process.services.items()))
        await server.mark_ready(None)
    process.ready.set()
