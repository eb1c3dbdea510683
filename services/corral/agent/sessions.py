"""Runs in one session take turns."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from corral.agent import journal
from corral.agent.recorder import POLL_SECONDS, Recorder
from corral.agent.run import Run
from corral.api.errors import CorralError
from corral.common.runtime import Runtime


async def wait_for_turn(run: Run, runtime: Runtime, recorder: Recorder) -> list[Run]:
    """Returns the earlier runs of its session, once they have all ended."""
    told = ""
    while run.turn:
        try:
            earlier = await runtime.database.read(journal.earlier_runs, run)
            if not (ahead := [other for other in earlier if not other.ended]):
                return earlier
            await _wait_a_moment(ahead, runtime, recorder)
        except CorralError:
            if not run.background:
                raise
            await asyncio.sleep(POLL_SECONDS)
            continue
        if ahead[0].awaited and told != ahead[0].id:
            told = ahead[0].id
            advice = f"approve, deny or cancel {told}"
            recorder.watchers.notify(run.id, f"An earlier run of this session waits for approval; {advice}.")
    return []


async def _wait_a_moment(ahead: list[Run], runtime: Runtime, recorder: Recorder) -> None:
    with recorder.watchers.watching(ahead[-1].id) as events, suppress(TimeoutError):
        async with asyncio.timeout(POLL_SECONDS):
            while not (await events.get()).step.HasField("end"):
                pass
        return
    # With no server up, nobody else would take it over.
    if runtime.embedded and await runtime.database.read(journal.is_abandoned, ahead[0].id, datetime.now(UTC)):
        await runtime.queues["agent"].start(ahead[0].id)
