"""Connects a command to the running server, or else starts the services that it needs in this process."""

import asyncio
import os
import secrets
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import typer
import uvloop

from corral.api.errors import CorralError
from corral.cli.output import warn
from corral.client import Client
from corral.common.config import Config
from corral.common.config.loading import LiveConfig, find_config
from corral.common.config.server import Address

T = TypeVar("T")

_PROBE_SECONDS = 8


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and SIGTERM cancel `work`, so that it stops what it started."""
    stopped_by = signal.SIGINT

    async def main() -> T:
        task = asyncio.current_task()
        assert task is not None

        def terminate() -> None:
            nonlocal stopped_by
            stopped_by = signal.SIGTERM
            task.cancel()

        for ending in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, terminate)
        return await work

    try:
        return uvloop.run(main())
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise typer.Exit(128 + stopped_by) from None


def with_client(needs: str, work: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with connect(needs) as client:
            return await work(client)

    return run_async(connected())


@asynccontextmanager
async def connect(needs: str) -> AsyncIterator[Client]:
    """`needs` is the service that the command calls. Those that it calls in turn are started with it."""
    live_config = LiveConfig(find_config())
    if url := await find_server(live_config.current):
        async with Client(url, ca_file=_ca_file(live_config.current)) as client:
            yield client
        return
    async with own_services(live_config, needs) as client:
        yield client


@asynccontextmanager
async def own_services(live_config: LiveConfig, needs: str) -> AsyncIterator[Client]:
    from corral.common.logs import configure_logs
    from corral.hosting.catalog import with_callees
    from corral.hosting.process import run_process

    configure_logs("debug" if live_config.current.log_level == "debug" else "error")
    owner_key = secrets.token_urlsafe()
    async with (
        run_process(live_config, [*with_callees([needs]), "edge"], owner_key=owner_key) as process,
        Client(process.url, api_key=os.environ.get("CORRAL_API_KEY") or owner_key) as client,
    ):
        await process.ready.wait()
        yield client


async def find_server(config: Config) -> str | None:
    if named := os.environ.get("CORRAL_URL"):
        if await _answers(named, config):
            return named
        warn(f"corral does not answer at {named} (CORRAL_URL), so this command runs on this machine.")
        return None
    address = Address.parse(config.listen).to_dial()
    url = f"{'https' if config.tls else 'http'}://{address}"
    return url if address.port and await _answers(url, config) else None


def _ca_file(config: Config) -> str | Path | None:
    return os.environ.get("CORRAL_CA_FILE") or (config.tls.ca_file if config.tls else None)


async def _answers(url: str, config: Config) -> bool:
    async with Client(url, timeout=_PROBE_SECONDS, ca_file=_ca_file(config)) as client:
        try:
            while (await client.health()).status == "starting":  # noqa: ASYNC110 - it is another process
                await asyncio.sleep(0.2)
        except CorralError as error:
            if error.reason == "certificate":  # a server is there, so do not start a second one
                raise
            return False
    return True
