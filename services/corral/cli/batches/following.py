"""Runs a batch to its end, with a progress bar."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from corral.api.errors import CorralError
from corral.api.rest.batches import Batch
from corral.cli.batches.loading import LoadedBatch
from corral.cli.output import note, warn
from corral.client import Client
from corral.common.errors import conflict

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 0.1
_CANCEL_SECONDS = 5

OnProgress = Callable[[Batch], Awaitable[None]]


async def run_to_its_end(
    client: Client,
    batch: LoadedBatch,
    only: Sequence[str] = (),
    max_calls: int | None = None,
    on_progress: OnProgress | None = None,
) -> Batch:
    run = await client.run_batch(batch.name, batch.definition, only=only, max_calls=max_calls)
    try:
        return await _follow(client, run, on_progress)
    except asyncio.CancelledError:
        with suppress(CorralError, TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await client.cancel_batch(run.name, run_id=run.run_id)
        note("Stopped. Every answer so far is kept; run the batch again to go on.")
        raise


async def _follow(client: Client, run: Batch, on_progress: OnProgress | None) -> Batch:
    run_id, pause, told = run.run_id, _FIRST_POLL_SECONDS, {""}
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        bar = display.add_task("reading", total=None)
        while run.state in ("running", "interrupted"):
            if run.error not in told:
                told.add(run.error)
                warn(f"{run.error} Trying again.")
            if counts := run.selected:
                done, description = (
                    counts.ok + counts.flagged,
                    f"chunks, {counts.flagged} flagged, {run.calls} calls",
                )
                display.update(bar, total=done + counts.pending, completed=done, description=description)
            if on_progress:
                await on_progress(run)
            await asyncio.sleep(pause := min(1.2 * pause, _LONGEST_POLL_SECONDS))
            if (run := await client.get_batch(run.name)).run_id != run_id:
                raise conflict(
                    f"Another run of '{run.name}' has taken this one's place; let that one finish."
                )
    return run
