"""The programs that hosts run. A new one is a module here, with its name in `EngineName`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

from corral.common.config.fleet import EngineName
from corral.gateway.engines.base import Engine
from corral.gateway.engines.llama_cpp import LlamaCpp
from corral.gateway.engines.ollama import Ollama
from corral.gateway.engines.vllm import Vllm
from corral.gateway.faults import Fault
from corral.gateway.membership import Member
from corral.gateway.transport import Transport

Engines = Mapping[EngineName, Engine]


@asynccontextmanager
async def open_engines() -> AsyncIterator[Engines]:
    # llama.cpp closes a connection after a stream, unannounced, and vLLM after five idle seconds.
    # A call that was sent on such a connection would count as the host's failure.
    async with aclosing(Transport()) as pooled, aclosing(Transport(keep_alive=False)) as unpooled:
        yield {"llama.cpp": LlamaCpp(unpooled), "ollama": Ollama(pooled), "vllm": Vllm(unpooled)}


async def detect_engine(engines: Engines, host: Member) -> EngineName | None:
    """The first that recognises the host. `vllm` is last, as the others have OpenAI's API too."""
    for name, engine in engines.items():
        try:
            if await engine.recognises(host):
                return name
        except Fault:
            continue
    return None
