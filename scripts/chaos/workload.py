"""The runs, the batch and the schedule, with a model and tools that keep their own records."""

import asyncio
import re
from collections import defaultdict
from datetime import UTC, datetime

from corral.api.rest.batches import Definition
from corral.client import Code, CorralError
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls, says

BATCH, SCHEDULE = "chaos", "beat"
_PASSING = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED)


def tools_and_schedule():
    """Each effect is a line in `effects`, written before the tool returns."""
    effect = {
        "description": "Leave a mark.",
        "parameters": {"properties": {"mark": {"type": "string"}}},
        "command": "/bin/sh",
        "args": ["-c", 'echo "$0" >> effects; /bin/sleep 1', "{{ mark }}"],
        "max_concurrent_calls": 100,
    }
    return {
        "mcpServers": {"kit": mcp_server("add")},
        "commands": {"act": effect, "act_if_approved": effect | {"needs_approval": True}},
        "schedules": {SCHEDULE: {"input": "Tick.", "every_seconds": 3, "overlap": "allow"}},
    }


class Model:
    """Numbers its replies, so that a stored answer can be traced to the question that it answers."""

    def __init__(self):
        self.questions = []
        self.asked_at = defaultdict(list)

    def __call__(self, body):
        messages = body["messages"]
        start = max(index for index, each in enumerate(messages) if each["role"] == "user")
        task, done = messages[start]["content"], sum(each["role"] == "tool" for each in messages[start:])
        if not (run := re.fullmatch(r"Run (\d+)\.", task)) and not task.startswith("Chunk"):
            return says("Tock.")
        self.questions.append((task, done))
        self.asked_at[task, done].append(datetime.now(UTC))
        reply = says(f"Reply #{len(self.questions) - 1}.")
        if not run or done > 2:
            return reply
        last = "act" if int(run[1]) % 5 else "act_if_approved"
        steps = [calls("add", a=1, b=2), calls("act", mark=f"{run[1]}-a"), calls(last, mark=f"{run[1]}-b")]
        return reply + steps[done]


async def patiently(attempt):
    while True:
        try:
            return await attempt()
        except CorralError as error:
            if error.code not in _PASSING:
                raise
        await asyncio.sleep(0.5)


async def follow_run(client, number):
    """Returns the run as stored, and the steps that its stream gave over all its connections."""
    session, seen = f"session-{number // 8}" if number % 4 == 0 else None, []
    run = await patiently(
        lambda: client.run(f"Run {number}.", background=True, session=session, idempotency_key=str(number))
    )

    async def watch():
        if seen and (request := seen[-1].approval_request):  # its approval may have been lost
            await client.approve(run.id, request.call.id)
        async for event in client.watch_run(run.id, from_index=len(seen)):
            seen.extend([event.step] if event.step else [])
            if event.step and (request := event.step.approval_request):
                await client.approve(run.id, request.call.id)

    while not (seen and seen[-1].end):
        await patiently(watch)
    return await patiently(lambda: client.get_run(run.id)), seen


async def follow_batch(client, chunks):
    stage = {"name": "reply", "model": "small", "prompt": "{{ text }}"}
    files = [{"name": f"{number}.txt", "text": f"Chunk {number}."} for number in range(chunks)]

    async def begin():
        if not (await client.batches()).batches:
            await client.run_batch(BATCH, Definition(settings={"stages": [stage]}, files=files))

    await patiently(begin)
    while (batch := await patiently(lambda: client.get_batch(BATCH))).state in ("running", "interrupted"):
        await asyncio.sleep(1)
    return batch


async def ticks_of(client):
    """Stops the schedule, and waits for its runs."""
    await patiently(lambda: client.pause_schedule(SCHEDULE))
    while True:
        ticks = (await patiently(lambda: client.ticks(SCHEDULE, page_size=500))).ticks
        if all(tick.run_status != "running" for tick in ticks):
            return ticks, (await patiently(lambda: client.runs(schedule=SCHEDULE, page_size=500))).runs
        await asyncio.sleep(1)
