"""Health and metrics."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from corral import __version__
from corral.api.errors import CorralError
from corral.api.rest.health import Health, Part
from corral.api.v1 import broker_pb2, gateway_pb2
from corral.common import metrics
from corral.common.call_records import NO_TEAM
from corral.common.config.server import PeerName
from corral.common.errors import denied
from corral.common.peers import Peers
from corral.common.runtime import WARM_UP_SECONDS
from corral.common.trust import current_caller
from corral.edge.context import Services, new_router

router = new_router("status")

_PATIENCE_SECONDS = 2


@router.get("/v1/health", responses={503: {"model": Health, "description": "Starting or stopping."}})
async def get_health(request: Request, response: Response, peers: Services) -> Health:
    """200 once each host and MCP server has been tried once, and after 15 s at the latest.

    Where there are teams, a caller without a key gets only `status`.
    """
    health = await _health(request, peers)
    if health.status in ("starting", "stopping"):
        response.status_code = 503
    is_stranger = current_caller().team == NO_TEAM
    return Health(status=health.status, version="", services=[]) if is_stranger else health


async def _health(request: Request, peers: Peers) -> Health:
    if request.app.state.stopping.is_set():
        return Health(status="stopping", version=__version__, services=[])
    services = [
        Part(name="edge", healthy=True),
        *await asyncio.gather(*(_ask(peers, n) for n in peers.names)),
    ]
    ready = {part.name for part in services if part.healthy}
    health = Health(status="ok", version=__version__, services=services)
    if "gateway" in ready:
        listing = peers.gateway.ListHosts(gateway_pb2.ListHostsRequest(), timeout=_PATIENCE_SECONDS)
        health.hosts = await _parts(listing, "hosts")
    if "broker" in ready:
        servers = peers.broker.ListServers(broker_pb2.ListServersRequest(), timeout=_PATIENCE_SECONDS)
        health.mcp_servers = await _parts(servers, "servers")
    parts = [*health.services, *health.hosts, *health.mcp_servers]
    if len(ready) < len(services) and time.monotonic() - request.app.state.started < WARM_UP_SECONDS:
        health.status = "starting"
    elif not all(part.healthy for part in parts):
        health.status = "degraded"
    return health


async def _ask(peers: Peers, name: PeerName) -> Part:
    try:
        ready = await peers.is_ready(name, _PATIENCE_SECONDS)
    except CorralError as error:
        return Part(name=name, healthy=False, error=error.message)
    return Part(name=name, healthy=ready, error="" if ready else "It is starting or stopping.")


async def _parts(listing: Awaitable[Any], field: str) -> list[Part]:
    try:
        listed = getattr(await listing, field)
    except CorralError as error:
        return [Part(name="all", healthy=False, error=error.message)]
    return [Part(name=item.name, healthy=item.healthy, error=item.error) for item in listed]


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(peers: Services) -> Response:
    """This process's metrics, and the state of the fleet, for Prometheus. They tell of every team."""
    if not current_caller().admin:
        raise denied("Only a team with `admin: true` may read the metrics here; or scrape `metrics_listen`.")
    text = generate_latest(metrics.REGISTRY)
    with suppress(CorralError):  # then the fleet's are absent, which is what an alert looks for
        request = gateway_pb2.GetFleetMetricsRequest()
        text += (await peers.gateway.GetFleetMetrics(request, timeout=_PATIENCE_SECONDS)).text.encode()
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
