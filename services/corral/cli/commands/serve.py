"""`corral serve`."""

import asyncio
import gc
import resource
import signal
from contextlib import suppress
from typing import Annotated

import typer

from corral.cli.connection import run_async
from corral.common.config.loading import LiveConfig, find_config
from corral.hosting.catalog import SERVICES, check_reach, in_start_order

app = typer.Typer()


@app.command()
def serve(
    services: Annotated[
        list[str] | None, typer.Argument(metavar="SERVICE", help=f"Any of {', '.join(SERVICES)}.")
    ] = None,
) -> None:
    """Serve all six services in one process, or only those named."""
    live_config, hosted = LiveConfig(find_config()), in_start_order(services or SERVICES)
    check_reach(live_config.current, hosted)
    _allow_many_connections()
    run_async(_serve(live_config, hosted))


def _allow_many_connections() -> None:
    """Raises the limit on open files: each waiting call holds a socket, and the usual limit is 1,024."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(allowed, min(most, 65536)) if most > 0 else 65536, most)
        )


async def _serve(live_config: LiveConfig, services: list[str]) -> None:
    import structlog

    from corral.common.logs import configure_logs
    from corral.hosting.process import run_process

    configure_logs(live_config.current.log_level)
    log = structlog.get_logger()
    async with run_process(live_config, services) as process:
        with suppress(asyncio.CancelledError):  # a signal is how a server is meant to end
            await process.ready.wait()
            gc.freeze()  # or each full collection would hold the event loop to visit all that was imported
            terminated = _catch_first_sigterm()
            addresses = {"http": process.url, "grpc": process.grpc_target}
            addresses |= {"console": f"{process.url}/ui"} if process.url else {}
            log.info("ready", services=" ".join(services), **addresses)
            await terminated.wait()
            log.info("draining")
            await process.drain()
        log.info("stopping")


def _catch_first_sigterm() -> asyncio.Event:
    """An event that the first SIGTERM sets. A second SIGTERM stops the server at once, as Ctrl-C does."""
    terminated, task = asyncio.Event(), asyncio.current_task()
    assert task is not None
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, lambda: task.cancel() if terminated.is_set() else terminated.set()
    )
    return terminated
