"""Starts the router."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.common.runtime import Runtime, Service
from corral.router.servicer import RouterServicer


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    yield Service(RouterServicer(runtime.live_config, runtime.peers))
