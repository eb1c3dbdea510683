"""What the engines with OpenAI's API share: calls go through the typed chat, and digests are derived."""

import hashlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

import orjson

from corral.api.chat import (
    Chat,
    EmbeddingRequest,
    Embeddings,
    ModelResponse,
    Prompt,
    assistant,
    with_one_system_prompt,
)
from corral.api.errors import CorralError
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.gateway.engines.base import HostCall, Inventory
from corral.gateway.engines.openai_replies import ReplyReader, read_embeddings
from corral.gateway.engines.openai_requests import chat_body, completion_body, without_oldest_exchanges
from corral.gateway.faults import Fault, Kind
from corral.gateway.membership import Member
from corral.gateway.models import ENGINE_NOTES, Entry
from corral.gateway.ollama_format.bodies import CHAT, EMBED_ONE, GENERATE, WRITING_PATHS, Body
from corral.gateway.transport import LineSplitter, Transport
from corral.inference.ollama_chat import (
    embeddings_line,
    read_embedding_request,
    read_prompt,
    read_request,
    response_line,
)

_OLLAMAS_OWN_FIELDS = ("template", "context")
_MOST_CHARS_PER_TOKEN = 8
_NO_DATE = "1970-01-01T00:00:00Z"  # these servers give the time of the request as a model's age


def fingerprint(*values: object) -> str:
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()


def entry_for(host: Member, name: str, notes: Body, *, size: int = 0, parameters: int = 0) -> Entry:
    """`notes` has `identity`, a fingerprint of all that the host tells of the weights.

    The engine's name is in the digest, so no stored answer is ever served across engines.
    """
    label = host.config.digest_label(name)
    weights = (canonical_model(name), label) if label else notes["identity"]
    in_words = f"{parameters / 1e9:.1f}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"
    return {
        "name": name,
        "model": name,
        "modified_at": _NO_DATE,
        "size": size,
        "digest": fingerprint(host.config.engine, weights),
        "details": {
            "format": host.config.engine,
            "family": "",
            "families": [],
            "parameter_size": in_words if parameters else "",
            "quantization_level": "",
        },
        ENGINE_NOTES: notes,
    }


def as_loaded(entry: Entry) -> Entry:
    return entry | {"context_length": entry[ENGINE_NOTES]["window"], "size_vram": 0}


class _Asked(NamedTuple):
    request: Chat | Prompt | EmbeddingRequest
    model: str
    """As the caller spelt it."""
    truncate: bool


def _read(call: HostCall) -> _Asked:
    body = orjson.loads(call.body)
    request: Chat | Prompt | EmbeddingRequest
    if call.path not in WRITING_PATHS:
        request = read_embedding_request(body)
    elif call.path == CHAT:
        request = read_request(body)
    elif unknown := [name for name in _OLLAMAS_OWN_FIELDS if name in body]:
        raise Fault(Kind.REQUEST, f"only Ollama supports `{unknown[0]}`; leave it out")
    else:
        prompt = read_prompt(body)
        request = prompt if prompt.raw or prompt.suffix or not prompt.text else prompt.as_chat()
    return _Asked(request, body["model"], bool(body.get("truncate")))


class OpenAIServer(ABC):
    facts_follow_digest = False
    ignores_suffix = False
    thinking_field: str
    """Where the host reads the thinking of earlier replies."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @abstractmethod
    async def survey(self, host: Member, known: Iterable[Entry]) -> Inventory: ...

    @abstractmethod
    def own_fields(self, chat: Chat, call: HostCall) -> Body:
        """What this engine takes beyond OpenAI's API. It raises for a chat that it would mishandle."""

    async def load(self, host: Member, entry: Entry, seconds: float) -> None:  # noqa: B027
        """Most have their models loaded from the start."""

    async def unload(self, host: Member, entry: Entry) -> bool:
        return False

    async def installed(self, host: Member, known: Iterable[Entry]) -> list[Entry]:
        return (await self.survey(host, known)).installed

    async def embeds(self, host: Member, entry: Entry, seconds: float | None = None) -> bool:
        reply = await self.accepts(host, "/v1/embeddings", {"model": entry["name"], "input": "a"}, seconds)
        return bool(reply and reply.get("data"))

    async def accepts(self, host: Member, path: str, body: Body, seconds: float | None) -> Body | None:
        """The host's answer to a trial request, or None if it refuses such requests."""
        try:
            return await self._transport.ask(host, path, body, seconds=seconds)
        except Fault as fault:
            if fault.kind in (Kind.UNREACHABLE, Kind.SILENT, Kind.BUSY):
                raise
            return None

    def answer(self, host: Member, call: HostCall) -> AsyncGenerator[bytes, None]:
        try:
            asked = _read(call)
        except CorralError as error:
            raise Fault(Kind.REQUEST, error.message) from None
        if isinstance(asked.request, EmbeddingRequest):
            return self._answer_embedding(host, call, asked, asked.request)
        return self._answer_writing(host, call, asked, asked.request)

    async def _answer_writing(
        self, host: Member, call: HostCall, asked: _Asked, request: Chat | Prompt
    ) -> AsyncGenerator[bytes, None]:
        to_prompt = call.path == GENERATE
        if not (request.messages if isinstance(request, Chat) else request.text):
            await self.load(host, call.entry, call.silence_seconds)
            yield response_line(
                ModelResponse(assistant(), "load", model=asked.model), to_prompt=to_prompt
            ).encode()
            return
        if "completion" not in call.facts.capabilities:
            raise Fault(Kind.REQUEST, f"{asked.model} does not support chat")
        if self.ignores_suffix and isinstance(request, Prompt) and request.suffix:
            raise Fault(Kind.REQUEST, f"{host.config.engine} does not support `suffix`; leave it out")
        while True:
            chat = request if isinstance(request, Chat) else request.settings
            reader = ReplyReader(chat, asked.model, call.memory)
            try:
                async with aclosing(self._send(host, call, request)) as batches:
                    async for lines in batches:
                        pieces = [response_line(piece, to_prompt=to_prompt) for piece in reader.read(lines)]
                        if reader.chunk_count:  # a ping may come before the host has begun
                            yield "".join(pieces).encode() or b"\n"
            except Fault as fault:
                if reader.chunk_count or not (other := self._retry_of(request, fault, call, asked.truncate)):
                    raise
                request = other
            else:
                if ending := [response_line(piece, to_prompt=to_prompt) for piece in reader.ending()]:
                    yield "".join(ending).encode()
                return

    def _retry_of(
        self, request: Chat | Prompt, fault: Fault, call: HostCall, truncate: bool
    ) -> Chat | Prompt | None:
        """What to send in place of a request that the host has refused, if anything."""
        if fault.kind is Kind.CONTEXT_OVERFLOW:
            return self.smaller(request, call, truncate)
        # Many chat templates refuse a second system message, which Ollama takes.
        if fault.kind is Kind.REQUEST and isinstance(request, Chat) and _has_later_system_message(request):
            return replace(request, messages=tuple(with_one_system_prompt(request.messages)))
        return None

    def _send(self, host: Member, call: HostCall, request: Chat | Prompt) -> AsyncGenerator[bytes, None]:
        if isinstance(request, Chat):
            thinking_field = self.thinking_field if "thinking" in call.facts.capabilities else None
            path, chat, body = "/v1/chat/completions", request, chat_body(request, thinking_field)
        else:
            path, chat, body = "/v1/completions", request.settings, completion_body(request)
        body |= {"model": call.entry["name"]} | self.own_fields(chat, call)
        splitter = LineSplitter(call.memory)
        return self._transport.lines(host, path, to_json(body).encode(), splitter, call.silence_seconds)

    def smaller(self, request: Chat | Prompt, call: HostCall, truncate: bool) -> Chat | Prompt | None:
        """What to send in place of a request that did not fit the window, if anything."""
        return without_oldest_exchanges(request) if truncate and isinstance(request, Chat) else None

    async def _answer_embedding(
        self, host: Member, call: HostCall, asked: _Asked, request: EmbeddingRequest
    ) -> AsyncGenerator[bytes, None]:
        began, made = time.monotonic(), Embeddings([])
        if request.texts:
            made = await self._embed(host, call, request.texts, asked.truncate)
        else:
            await self.load(host, call.entry, call.silence_seconds)
        vectors = [_shortened(vector, request.dimensions) for vector in made.vectors]
        usage = replace(made.usage, host_seconds=time.monotonic() - began)
        single = call.path == EMBED_ONE
        yield embeddings_line(Embeddings(vectors, usage), asked.model, single=single).encode()

    async def _embed(self, host: Member, call: HostCall, texts: Sequence[str], truncate: bool) -> Embeddings:
        """A host does not say which text is too long, so to truncate, this halves the list until it knows."""
        body = orjson.dumps({"model": call.entry["name"], "input": texts, "encoding_format": "float"})
        splitter = LineSplitter(call.memory, one_line=True)
        sending = self._transport.lines(host, "/v1/embeddings", body, splitter, call.silence_seconds)
        try:
            async with aclosing(sending) as batches:
                return read_embeddings(b"".join([batch async for batch in batches]))
        except Fault as fault:
            if not (truncate and fault.kind is Kind.CONTEXT_OVERFLOW and any(texts)):
                raise
        if len(texts) == 1:
            most = (call.facts.fixed_window or math.inf) * _MOST_CHARS_PER_TOKEN
            return await self._embed(host, call, [texts[0][: int(min(len(texts[0]) * 0.8, most))]], truncate)
        middle = len(texts) // 2
        first = await self._embed(host, call, texts[:middle], truncate)
        second = await self._embed(host, call, texts[middle:], truncate)
        return Embeddings([*first.vectors, *second.vectors], first.usage + second.usage)


def _has_later_system_message(chat: Chat) -> bool:
    return any(message.role == "system" for message in chat.messages[1:])


def _shortened(vector: Sequence[float], dimensions: int | None) -> Sequence[float]:
    """As Ollama does it: the start of the vector, at unit length. Few other servers take `dimensions`."""
    start = vector[:dimensions] if dimensions and dimensions > 0 else vector
    length = math.hypot(*start) or 1
    return start if math.isclose(length, 1, abs_tol=1e-3) else [value / length for value in start]
