"""A scriptable Ollama: a real HTTP server on a loopback port.

    async with FakeOllama("small", Model("plain", capabilities=("completion",))) as host:
        host.will_say(calls("add", a=2, b=3), says("It is 5."))
        ...  # talk to host.url
        assert host.requests[1].body["messages"][-1]["role"] == "tool"

The contract tests hold it to the real one's behaviour.
"""

import asyncio
import socket
from collections import deque
from dataclasses import replace

from aiohttp import web

from tests.fakes.ollama_models import Model, canonical, embedding_model, tokenize
from tests.fakes.ollama_requests import Received
from tests.fakes.ollama_routes import Routes
from tests.fakes.ollama_runners import Runners
from tests.fakes.ollama_script import (
    Reply,
    breaks_after,
    calls,
    cuts_after,
    echo,
    fails,
    hangs_after,
    says,
    stops_after,
    streams,
)

__all__ = [
    "FakeOllama",
    "Model",
    "Received",
    "Reply",
    "breaks_after",
    "calls",
    "cuts_after",
    "echo",
    "embedding_model",
    "fails",
    "hangs_after",
    "says",
    "stops_after",
    "streams",
    "tokenize",
]


def _by_name(models):
    models = [Model(model) if isinstance(model, str) else model for model in models]
    return {canonical(model.name): model for model in models}


class FakeOllama:
    """A host with these models, each a name or a `Model`. The settings are attributes, and may change.

    A chat or generate call is answered by the first of: what `hook` returns, the next reply given to
    `will_say`, and `reply(body)`, which returns a reply or a string. An embedding call takes only faults.

    `hook(request)` sees each inference request on arrival. If it is async it can hold the call, which
    then counts as in flight. `other_hook(request)` does the same for tags, ps, show and the rest.
    """

    engine = "ollama"
    routes = Routes

    def __init__(
        self,
        *models,
        reply=echo,
        hook=None,
        other_hook=None,
        slots=None,  # calls that a loaded model serves at once, while the rest wait; None is no limit
        max_loaded=3,
        max_queue=512,  # calls that may wait behind a load; more get a 503
        load_seconds=0.0,
        prompt_token_seconds=0.0,  # to read a token that is not in the slot's prefix cache
        token_seconds=0.0,  # to write a token
        num_ctx=4096,  # for requests that name none
        registry=(),  # the models that can be pulled
        version="0.24.0",  # from 0.30 it behaves as that generation does
        record=True,  # a benchmark turns this off, to keep no requests
        address="127.0.0.1",
        port=0,
        ssl=None,
    ):
        self.models, self.registry = _by_name(models), _by_name(registry)
        self.reply, self.hook, self.other_hook = reply, hook, other_hook
        self.slots, self.max_loaded, self.max_queue = slots, max_loaded, max_queue
        self.load_seconds, self.token_seconds = load_seconds, token_seconds
        self.prompt_token_seconds = prompt_token_seconds
        self.num_ctx, self.version, self.record = num_ctx, version, record
        self.address, self.port, self._ssl = address, port, ssl

        self.script = deque()
        self.runners = Runners(self)
        self.requests = []  # a `Received` for each chat, generate and embedding call, refused or not
        self.other_requests = []
        self.checks = []  # the agent's questions about an answer's kind, which are not among `requests`
        self.kinds = deque()  # the replies to those; when it is empty, "general"
        self.loads = []  # a model's name for each finished load
        self.in_flight = self.peak_in_flight = 0
        self.disconnects = 0  # inference calls whose client left before the end
        self.errors = []  # raised by a hook or a reply function, and again when the block ends
        self.is_up = False

    @property
    def url(self):
        return f"{'https' if self._ssl else 'http'}://{self.address}:{self.port}"

    @property
    def is_newer(self):
        return [int(part) for part in self.version.split(".")[:2]] >= [0, 30]

    @property
    def loaded(self):
        return [runner.model.name for runner in self.runners.loaded.values()]

    def will_say(self, *replies):
        self.script.extend(says(reply) if isinstance(reply, str) else reply for reply in replies)

    def next_kind(self):
        return self.kinds.popleft() if self.kinds else "general"

    def model(self, name):
        return self.models[canonical(name)]

    def add_model(self, model):
        self.models |= _by_name([model])

    def remove_model(self, name):
        self.unload(name)
        del self.models[canonical(name)]

    def redigest(self, name, digest=None):
        """Puts other weights behind the name, as pulling a newer version does. Returns their digest."""
        old = self.model(name)
        self.unload(name)
        self.add_model(replace(old, digest=digest or Model(old.digest).digest))
        return self.model(name).digest

    def preload(self, name, num_ctx=None):
        """Makes a model warm at once, and counts no load."""
        model = self.model(name)
        self.runners.put(model, self.window(model, num_ctx))

    def unload(self, name):
        self.runners.loaded.pop(self.model(name).blob, None)

    def window(self, model, num_ctx=None):
        return min(int(num_ctx or self.num_ctx), model.context_length)

    async def until(self, condition, seconds=30):
        """Waits for something to become true: `await host.until(lambda: host.in_flight == 2)`."""
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.005)

    async def go_down(self):
        """As a crash: open connections drop, new ones are refused, and nothing stays loaded."""
        if not self.is_up:
            return
        self.is_up = False
        self._listener.close()
        self._bind()
        await asyncio.sleep(0)  # lets a connection that was just accepted be dropped with the rest
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._server.shutdown(timeout=1)
        self.runners = Runners(self)

    async def come_back(self):
        if self.is_up:
            return
        self._server = web.Server(self.routes(self).handle, handler_cancellation=True, access_log=None)
        self._listener = await asyncio.get_running_loop().create_server(
            self._server, sock=self._socket, ssl=self._ssl, backlog=4096
        )
        self.is_up = True

    def _bind(self):
        """A bound socket that does not listen refuses connections, and keeps the port for us."""
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind((self.address, self.port))
        self.port = self._socket.getsockname()[1]

    async def __aenter__(self):
        self._bind()
        await self.come_back()
        return self

    async def __aexit__(self, *exception):
        await self.go_down()
        self._socket.close()
        if self.errors:
            raise self.errors[0]
