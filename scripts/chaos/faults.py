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


def deck_of(processes, hosts, postgres):
    """Each fault as its kind, its target, a function of seconds, and the most of those."""
    deck = [("drop", f"host-{number}", partial(_drop, host), 4) for number, host in enumerate(hosts)]
    for name, process in processes.items():
        deck += [("kill", name, process.kill, 2), ("pause", name, process.pause, 4)]
        if name.startswith("agent"):
            deck += [("long pause", name, lambda _, paused=process: paused.pause(_PAST_THE_LEASE_SECONDS), 0)]
    return deck + ([("restart", "postgres", partial(_restart, postgres), 3)] if postgres else [])


async def wreak(deck, random, count, gap_seconds):
    """Deals the whole deck before any fault comes again. Faults overlap, but not on one target."""
    dealt = [fault for _ in range(count) for fault in random.sample(deck, len(deck))][:count]
    under_way, began = {}, time.monotonic()
    async with asyncio.TaskGroup() as group:
        for kind, target, strike, longest in dealt:
            await asyncio.sleep(random.uniform(0, 2 * gap_seconds))
            if target in under_way:
                await under_way[target]
            say(f"{time.monotonic() - began:5.1f} s: {kind} {target}")
            under_way[target] = group.create_task(strike(random.uniform(0, longest)))
    return Counter(kind for kind, *_ in dealt)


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

    async def last_one(self):
        """For the calls that have come since the last fault. Later ones are answered at once."""
        while not self._asked_at:
            await asyncio.sleep(1)
        await self._agents[0].kill(0)
        self._is_over = True
