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
ASK_CALLER = {"name": "ask_caller", "parameters": {"properties": {"number": {"type": "integer"}}}}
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
        "agents": {
            "boss": {"tools": [], "agents": ["worker"]},
            "worker": {"tools": ["add", "act", "act_if_approved"]},
        },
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
        if not (run := re.fullmatch(r"(Run|Delegate) (\d+)\.", task)) and not task.startswith("Chunk"):
            return says("Tock.")
        self.questions.append((task, done))
        self.asked_at[task, done].append(datetime.now(UTC))
        reply = says(f"Reply #{len(self.questions) - 1}.")
        if not run or done > 2:
            return reply
        return reply + (_own_steps if run[1] == "Run" else _delegated_steps)(int(run[2]))[done]


def _own_steps(number):
    last = "act" if number % 5 else "act_if_approved"
    return [calls("add", a=1, b=2), calls("act", mark=f"{number}-a"), calls(last, mark=f"{number}-b")]


def _delegated_steps(number):
    """The second child needs an approval."""
    first, second = (calls("worker", input=f"Run {number}0000{digit}.") for digit in (1, 5))
    return [first, calls("ask_caller", number=number), second]


async def patiently(attempt):
    while True:
        try:
            return await attempt()
        except CorralError as error:
            if error.code not in _PASSING:
                raise
        await asyncio.sleep(0.5)


async def follow_run(client, number, may_answer):
    """Returns the run as stored, and the steps that its stream gave over all its connections.

    Every tenth is a parent, which also calls a function of ours. That is answered once `may_answer` returns.
    """
    options = {
        "session": f"session-{number // 8}" if number % 4 == 0 else None,
        "idempotency_key": str(number),
    }
    verb, seen = "Delegate" if number % 10 == 1 else "Run", []
    if verb == "Delegate":
        options |= {"agent": "boss", "functions": [ASK_CALLER]}
    run = await patiently(lambda: client.run(f"{verb} {number}.", background=True, **options))

    async def respond(step):
        if step.approval_request:
            await client.approve(run.id, step.approval_request.call.id)
        if step.result_request:
            await may_answer(run.id)
            await client.submit_result(run.id, step.result_request.calls[0].id, f"Answer {number}.")

    async def watch():
        if seen:  # the response may have been lost
            await respond(seen[-1])
        async for event in client.watch_run(run.id, from_index=len(seen)):
            if event.step:
                seen.append(event.step)
                await respond(event.step)

    while not (seen and seen[-1].end):
        await patiently(watch)
    return await patiently(lambda: client.get_run(run.id)), seen


async def children_of(client, runs):
    parents = [run for run in runs if run.agent == "boss"]
    return [child for run in parents for child in (await client.runs(parent=run.id, with_steps=True)).runs]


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
