"""Starts the checkpoint service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from corral.checkpoint.servicer import CheckpointServicer
from corral.checkpoint.store import Store
from corral.common.runtime import Runtime, Service


@asynccontextmanager
async def start(runtime: Runtime) -> AsyncIterator[Service]:
    yield Service(CheckpointServicer(runtime.database, runtime.peers, Store(runtime.database, runtime.peers)))
