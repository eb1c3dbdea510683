"""Breaks things, in a seeded order."""

import asyncio
import time
from collections import Counter
from functools import partial

from scripts.parts.cache import say

_PAST_THE_LEASE_SECONDS = 22


async def _restart(postgres, seconds):
    await asyncio.to_thread(postgres.stop)
    await asyncio.sleep(seconds)
    await asyncio.to_thread(postgres.start)


async def _drop(host, seconds):
    await host.go_down()
    await asyncio.sleep(seconds)
    await host.come_back()


async def _pause_past_the_lease(process, _seconds):
    await process.pause(_PAST_THE_LEASE_SECONDS)


def possible_faults(processes, hosts, postgres):
    """Each fault as its kind, its target, a function that takes its duration, and its longest duration."""
    possible = [("drop", f"host-{number}", partial(_drop, host), 4) for number, host in enumerate(hosts)]
    for name, process in processes.items():
        possible += [("kill", name, process.kill, 2), ("pause", name, process.pause, 4)]
        if name.startswith("agent"):
            possible.append(("long pause", name, partial(_pause_past_the_lease, process), 0))
    return possible + ([("restart", "postgres", partial(_restart, postgres), 3)] if postgres else [])


async def inject(possible, random, count, gap_seconds):
    """Injects each fault once before any comes again. Faults overlap, but not on one target."""
    chosen = [fault for _ in range(count) for fault in random.sample(possible, len(possible))][:count]
    under_way, began = {}, time.monotonic()
    async with asyncio.TaskGroup() as group:
        for kind, target, cause, longest in chosen:
            await asyncio.sleep(random.uniform(0, 2 * gap_seconds))
            if target in under_way:
                await under_way[target]
            say(f"{time.monotonic() - began:5.1f} s: {kind} {target}")
            under_way[target] = group.create_task(cause(random.uniform(0, longest)))
    return Counter(kind for kind, *_ in chosen)


class AgentRestarts:
    """Holds a caller's result back until a process with the agent service has been killed and is back."""

    def __init__(self, processes):
        self._agents = [each for each in processes.values() if "agent" in each.services]
        self._asked_at, self._is_over = {}, False
        self._answered = set()

    @property
    def answered_after_one(self):
        return len(self._answered)

    def _starts(self):
        return sum(each.times_ready() for each in self._agents)

    async def wait_for_one(self, run_id):
        before = self._asked_at.setdefault(run_id, self._starts())
        while self._starts() == before:
            if self._is_over:
                return
            await asyncio.sleep(1)
        self._answered.add(run_id)

    async def restart_once_more(self):
        """Releases the results that have been held since the last fault. Later ones are not held."""
        while not self._asked_at:
            await asyncio.sleep(1)
        await self._agents[0].kill(0)
        self._is_over = True
