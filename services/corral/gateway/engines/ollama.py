"""Ollama, by its native API. That is also the encoding between services, so bytes are relayed as they are."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from functools import lru_cache

import orjson

from corral.gateway.engines.base import HostCall, Inventory, PullStep
from corral.gateway.engines.property_order import with_order_kept
from corral.gateway.faults import Fault, Kind
from corral.gateway.membership import Member
from corral.gateway.models import Entry, Facts, count_in
from corral.gateway.ollama_format.answers import AnswerReader
from corral.gateway.ollama_format.bodies import WRITING_PATHS, Body, with_envelope
from corral.gateway.ollama_format.reply_shapes import check_reply
from corral.gateway.shapes import Reply
from corral.gateway.transport import LineSplitter, Transport

_PULL_SILENCE_SECONDS = 1800  # a host says nothing while it checks a large layer
_SORTS_SCHEMAS_FROM = _RELOADS_FOR_SHIFT_FROM = (0, 30)
_NO_REPEAT_PENALTY_FROM = (0, 32, 10)
_OLDER_REPEAT_PENALTY = 1.1
# Ollama runs one call at a time to these families, whatever OLLAMA_NUM_PARALLEL says.
_SERIAL_FAMILIES = frozenset({
    "lfm2", "lfm2moe", "mllama", "nemotron_h", "nemotron_h_moe", "nemotron_h_omni", "qwen35", "qwen35moe",
    "qwen3next", "qwen3vl", "qwen3vlmoe",
})  # fmt: skip
_NUM_CTX = re.compile(r"^num_ctx\s+(\d{1,9})\s*$", re.MULTILINE)
_REPEAT_PENALTY = re.compile(r"^repeat_penalty\s", re.MULTILINE)
_BLOB = re.compile(r"^(?:FROM|ADAPTER) .*sha256[-:]([0-9a-f]{64})\s*$", re.MULTILINE)


class Ollama:
    default_slots = 1
    facts_follow_digest = True

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def recognises(self, host: Member) -> bool:
        return bool((await self._ask(host, "/api/version")).get("version"))

    async def survey(self, host: Member, known: Iterable[Entry]) -> Inventory:
        installed, version = await self.installed(host, known), ""
        loaded = (await self._ask(host, "/api/ps"))["models"] or []
        with suppress(Fault):
            version = (await self._ask(host, "/api/version")).get("version", "")
        return Inventory(installed, loaded, version)

    async def installed(self, host: Member, known: Iterable[Entry]) -> list[Entry]:
        return (await self._ask(host, "/api/tags"))["models"] or []

    async def describe(self, host: Member, entry: Entry, load_seconds: float | None = None) -> Facts:
        return facts_in(await self._ask(host, "/api/show", {"model": entry["name"]}))

    def answer(self, host: Member, call: HostCall) -> AsyncGenerator[bytes, None]:
        splitter = LineSplitter(call.memory, one_line=call.path == "/api/embed")
        return self._transport.lines(host, call.path, body_for(call), splitter, call.silence_seconds)

    async def unload(self, host: Member, entry: Entry) -> bool:
        await self._ask(host, "/api/generate", {"model": entry["name"], "keep_alive": 0})
        return True

    async def show(self, host: Member, model: str, verbose: bool) -> Reply:
        return await self._ask(host, "/api/show", {"model": model, "verbose": verbose})

    async def pull(self, host: Member, model: str) -> AsyncGenerator[PullStep, None]:
        reader, body = AnswerReader("/api/pull"), orjson.dumps({"model": model})
        splitter = LineSplitter(endless=True)
        pulling = self._transport.lines(host, "/api/pull", body, splitter, _PULL_SILENCE_SECONDS)
        async with aclosing(pulling) as batches:
            async for lines in batches:
                _, fault = reader.read(lines)
                if fault:
                    raise fault
                step = reader.last
                yield PullStep(step.get("status", ""), step.get("total", 0), step.get("completed", 0))
        if reader.last.get("status") != "success":
            raise Fault(Kind.UNFINISHED, "it stopped before the download was done")

    async def remove(self, host: Member, model: str) -> None:
        await self._transport.send(host, "/api/delete", {"model": model}, method="DELETE")

    async def _ask(self, host: Member, path: str, body: Reply | None = None) -> Reply:
        reply = await self._transport.ask(host, path, body)
        check_reply(path, reply)
        return reply


def facts_in(shown: Reply) -> Facts:
    info, parameters = shown.get("model_info") or {}, shown.get("parameters") or ""
    family, num_ctx = str(info.get("general.architecture")), _NUM_CTX.search(parameters)
    capabilities = tuple(shown.get("capabilities") or ["completion"])
    return Facts(
        capabilities,
        parameter_count=count_in(info.get("general.parameter_count"), 2**63),
        context_length=count_in(info.get(f"{family}.context_length"), 2**31),
        num_ctx=int(num_ctx[1]) if num_ctx else 0,
        slots=1 if "completion" not in capabilities or family in _SERIAL_FAMILIES else 0,
        weights=" ".join(_BLOB.findall(shown.get("modelfile") or "")),
        names_repeat_penalty=bool(_REPEAT_PENALTY.search(parameters)),
    )


def body_for(call: HostCall) -> bytes:
    """The call's own bytes, unless the host's version of Ollama needs them changed."""
    if call.path not in WRITING_PATHS:
        return call.body
    version = _numbers_of(call.version)
    may_sort = version >= _SORTS_SCHEMAS_FROM and b'"properties"' in call.body and _is_gguf(call.entry)
    lacks_penalty = (
        call.is_stored and version >= _NO_REPEAT_PENALTY_FROM and not call.facts.names_repeat_penalty
    )
    shifts = call.may_shift and version < _RELOADS_FOR_SHIFT_FROM
    if not (may_sort or lacks_penalty or shifts or b'"chat_template_kwargs"' in call.body):
        return call.body
    body, changes = orjson.loads(call.body), Body()
    if body.get("chat_template_kwargs"):
        raise Fault(Kind.REQUEST, "Ollama does not support `chat_template_kwargs`; leave it out")
    if may_sort and isinstance(schema := body.get("format"), dict):
        changes["format"] = with_order_kept(schema)
    if lacks_penalty:  # a stored answer's key must mean the same on every host
        changes["options"] = {"repeat_penalty": _OLDER_REPEAT_PENALTY} | body.get("options", {})
    if shifts:
        changes["shift"] = True
    return with_envelope(call.body, changes)


def _is_gguf(entry: Entry) -> bool:
    return isinstance(details := entry.get("details"), dict) and details.get("format") == "gguf"


@lru_cache(maxsize=100)
def _numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
