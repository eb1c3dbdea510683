"""The fake Ollama's memory: which models are loaded, their slots, and each slot's prefix cache."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager, nullcontext

from tests.fakes.ollama_requests import Refusal

BUSY = "server busy, please try again.  maximum pending requests exceeded"


def shared_prefix(first, second):
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return first[:index]
    return first[: len(second)]


class Runner:
    """One loaded model."""

    def __init__(self, model, num_ctx, settings, slots):
        self.model, self.num_ctx, self.settings = model, num_ctx, settings
        self.users = 0
        self.idle = asyncio.Event()
        self._gate = asyncio.Semaphore(slots) if slots else nullcontext()
        self._free_slots = deque([[] for _ in range(slots or 1)], maxlen=slots or 1)

    @asynccontextmanager
    async def slot(self, prompt):
        """Waits for a slot. Gives its cache, a list of tokens cut to what it shares with the prompt."""
        async with self._gate:
            shared = [shared_prefix(cache, prompt) for cache in self._free_slots]
            cache = max(shared, key=len, default=[])
            if shared:
                # A slot that the prompt continues is reused; else the prefix is copied to the oldest.
                continued = cache and cache in self._free_slots
                del self._free_slots[self._free_slots.index(cache) if continued else 0]
            try:
                yield cache
            finally:
                self._free_slots.append(cache)


class Runners:
    """As in Ollama, calls for a loaded model go straight to it, and loads take turns."""

    def __init__(self, host):
        self._host = host
        self._load_turn = asyncio.Lock()
        self._awaiting_load = 0
        self.loaded = {}  # by weights, least recently used first

    def put(self, model, num_ctx, settings=()):
        slots = 1 if model.is_serial and self._host.slots else self._host.slots
        runner = self.loaded[model.blob] = Runner(model, num_ctx, settings, slots)
        return runner

    @asynccontextmanager
    async def use(self, model, num_ctx, settings=()):
        runner = self._warm(model, num_ctx, settings) or await self._queue_for_load(model, num_ctx, settings)
        self.loaded[model.blob] = self.loaded.pop(model.blob, runner)
        runner.users += 1
        runner.idle.clear()
        try:
            yield runner
        finally:
            runner.users -= 1
            if not runner.users:
                runner.idle.set()

    def _warm(self, model, num_ctx, settings):
        runner = self.loaded.get(model.blob)
        return runner if runner and (runner.num_ctx, runner.settings) == (num_ctx, settings) else None

    async def _queue_for_load(self, model, num_ctx, settings):
        if self._awaiting_load > self._host.max_queue:
            raise Refusal(503, BUSY)
        self._awaiting_load += 1
        try:
            async with self._load_turn:
                return self._warm(model, num_ctx, settings) or await self._load(model, num_ctx, settings)
        finally:
            self._awaiting_load -= 1

    async def _load(self, model, num_ctx, settings):
        while leaving := self._must_leave_for(model):
            while leaving.users:
                await leaving.idle.wait()
            self.loaded.pop(leaving.model.blob, None)
        await asyncio.sleep(self._host.load_seconds)
        self._host.loads.append(model.name)
        return self.put(model, num_ctx, settings)

    def _must_leave_for(self, model):
        if model.blob in self.loaded:
            return self.loaded[model.blob]
        if len(self.loaded) >= self._host.max_loaded:
            return min(self.loaded.values(), key=lambda runner: runner.users > 0)
        return None
