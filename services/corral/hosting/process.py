"""Starts any set of services in this process, and stops them in reverse."""

import asyncio
import importlib
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files

import structlog
from prometheus_client import make_asgi_app

from corral.api.errors import Code, CorralError
from corral.common import metrics
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import PEER_NAMES, Address, PeerName
from corral.common.database import Database
from corral.common.logs import hide_secrets_of
from corral.common.migrations import upgrade
from corral.common.peers import Peers
from corral.common.runtime import WARM_UP_SECONDS, Runtime, Service
from corral.common.tasks import in_background
from corral.common.trust import Gatekeeper
from corral.hosting.catalog import SERVICES, in_start_order
from corral.hosting.grpc_server import GrpcServer
from corral.hosting.http_server import bind, serve_http

_ANY_PORT = Address("127.0.0.1", 0)
_GRACE_SECONDS = 5
_DATABASE_SECONDS = 60

log = structlog.get_logger()


@dataclass
class Process:
    runtime: Runtime
    url: str = ""
    grpc_target: str = ""
    ready: asyncio.Event = field(default_factory=asyncio.Event)


@asynccontextmanager
async def run_process(
    live_config: LiveConfig, names: Iterable[str], *, owner_key: str | None = None
) -> AsyncIterator[Process]:
    """With `owner_key` the services belong to one command: on ephemeral ports, and doing only its work."""
    config, hosted, embedded = live_config.current, in_start_order(names), owner_key is not None
    local = [name for name in PEER_NAMES if name in hosted]
    gatekeeper = Gatekeeper(live_config, owner_key)
    hide_secrets_of(config)
    live_config.on_change(hide_secrets_of)
    async with AsyncExitStack() as stack:
        # Ports first: a second `corral serve` must fail before it starts servers or takes work.
        http_address = _ANY_PORT if embedded else Address.parse(config.listen)
        listener = stack.enter_context(bind(http_address, "listen")) if "edge" in hosted else None
        grpc_server = _open_grpc(config, gatekeeper, embedded=embedded) if local else None
        own_target = str(grpc_server.address.to_dial()) if grpc_server else ""
        peers = Peers({**({} if embedded else config.peers), **dict.fromkeys(local, own_target)}, gatekeeper)
        stack.push_async_callback(peers.aclose)

        runtime = await _open_runtime(stack, live_config, peers, local, embedded=embedded)
        process = Process(runtime, grpc_target=own_target)
        services = {name: await _start_service(stack, name, runtime) for name in local}
        if "gateway" in services:
            peers.relay = services["gateway"].servicer.Infer
        if grpc_server:
            for name, service in services.items():
                await grpc_server.add(name, service.servicer)
            await grpc_server.start()
            stack.push_async_callback(grpc_server.stop, _GRACE_SECONDS)
        if listener:
            app = importlib.import_module("corral.edge.main").build_app(live_config, peers, gatekeeper)
            await stack.enter_async_context(serve_http(app, listener, _GRACE_SECONDS))
            process.url = f"http://{http_address._replace(port=listener.getsockname()[1]).to_dial()}"
        if config.metrics_listen and not embedded:
            scraped = stack.enter_context(bind(Address.parse(config.metrics_listen), "metrics_listen"))
            await stack.enter_async_context(serve_http(make_asgi_app(metrics.REGISTRY), scraped, 1))
        warming = _warm_up(services, grpc_server, process.ready)
        await stack.enter_async_context(in_background(warming, live_config.follow()))
        yield process


def _open_grpc(config: Config, gatekeeper: Gatekeeper, *, embedded: bool) -> GrpcServer:
    address = _ANY_PORT if embedded else Address.parse(config.grpc_listen)
    bind(address, "grpc_listen").close()  # gRPC would print lines of its own, and name no cause
    return GrpcServer(address, config.max_request_bytes, gatekeeper)


async def _open_runtime(
    stack: AsyncExitStack, live_config: LiveConfig, peers: Peers, local: Sequence[str], *, embedded: bool
) -> Runtime:
    database = Database(live_config.current)
    stack.push_async_callback(database.aclose)
    queued = [name for name in local if SERVICES[name].queue]
    for owner in [*local, "common"] if queued else local:
        if files("corral").joinpath(f"{owner}/migrations/versions").is_dir():
            await _migrate(database, owner, patient=not (embedded or database.is_sqlite))
    if not queued:
        return Runtime(live_config, peers, database, {}, embedded)
    from corral.common.durable import open_queues  # slow to import

    queues = open_queues(live_config.current, database, queued, own_work_only=embedded)
    return Runtime(live_config, peers, database, await stack.enter_async_context(queues), embedded)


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


async def _start_service(stack: AsyncExitStack, name: str, runtime: Runtime) -> Service:
    start = importlib.import_module(f"corral.{name}.main").start
    service: Service = await stack.enter_async_context(start(runtime))
    return service


async def _warm_up(
    services: dict[PeerName, Service], server: GrpcServer | None, ready: asyncio.Event
) -> None:
    async def warm(name: PeerName, service: Service, server: GrpcServer) -> None:
        if service.warm_up:
            with suppress(TimeoutError):
                await asyncio.wait_for(service.warm_up(), WARM_UP_SECONDS)
        await server.mark_ready(name)

    if server:
        await asyncio.gather(*(warm(name, service, server) for name, service in services.items()))
        await server.mark_ready(None)
    ready.set()
