"""What `metrics_listen` serves: this process's own metrics, and its probes."""

from collections.abc import Callable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router

from corral.common import metrics


def build_probes(is_ready: Callable[[], bool]) -> Router:
    async def scrape(request: Request) -> Response:
        text = generate_latest(metrics.REGISTRY) + generate_latest(metrics.FLEET)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def live(request: Request) -> Response:
        return PlainTextResponse("alive")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ready") if is_ready() else PlainTextResponse("starting or stopping", 503)

    return Router([Route("/metrics", scrape), Route("/livez", live), Route("/readyz", ready)])
