"""vLLM, and any other server with OpenAI's API. None tells what a model can do, so trial calls find out."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from corral.api.chat import Chat, Image, Message, Prompt, Sampling, ToolDefinition
from corral.gateway.engines.base import HostCall, Inventory
from corral.gateway.engines.openai_requests import chat_body, without_none
from corral.gateway.engines.openai_server import OpenAIServer, as_loaded, entry_for, fingerprint
from corral.gateway.faults import Fault
from corral.gateway.membership import Member
from corral.gateway.models import ENGINE_NOTES, Entry, Facts
from corral.gateway.ollama_format.bodies import Body
from corral.gateway.shapes import Name, Shape, Window, checked

_SIZE_IN_NAME = re.compile(r"(?<![a-z0-9.])(\d{1,4}(?:\.\d+)?)([bm])(?![a-z0-9])")
_EMBEDDING_NAME = re.compile(r"embed|minilm|\b(bge|e5|gte)\b", re.IGNORECASE)
_BLACK_SQUARE = (
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQAAAACCEkxzAAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
_TRIAL = Chat((Message.of("user", "Hi."),), sampling=Sampling(max_tokens=1))
_TOOL_TRIAL = replace(_TRIAL, tools=(ToolDefinition("greet", "Says hello."),))
_IMAGE_TRIAL = replace(_TRIAL, messages=(Message.of("user", "Hi.", Image(_BLACK_SQUARE)),))
_CHAT = "/v1/chat/completions"


class _Model(Shape):
    id: Name
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None
    """The model that an adapter is for."""
    max_model_len: Window | None = None


class _Listing(Shape):
    data: Annotated[list[_Model], Field(fail_fast=True)]


class _Version(Shape):
    version: Name = ""


class Vllm(OpenAIServer):
    default_slots = 16
    thinking_field = "reasoning"

    async def recognises(self, host: Member) -> bool:
        return bool(await self._models(host))

    async def survey(self, host: Member, known: Iterable[Entry]) -> Inventory:
        models, version = {model.id: model for model in await self._models(host)}, ""
        if any(model.owned_by == "vllm" for model in models.values()):
            with suppress(Fault):
                version = checked(_Version, await self._transport.ask(host, "/version")).version
        installed = [_entry(host, model, models.get(model.parent or "", model)) for model in models.values()]
        return Inventory(installed, [as_loaded(entry) for entry in installed], version)

    async def describe(self, host: Member, entry: Entry, load_seconds: float | None = None) -> Facts:
        notes = entry[ENGINE_NOTES]
        if load_seconds:
            capabilities = await self._try_out(host, entry, load_seconds)
        else:
            capabilities = ("embedding",) if await self._seems_to_embed(host, entry) else ("completion",)
        return Facts(
            capabilities, notes["parameters"], fixed_window=notes["window"], provisional=not load_seconds
        )

    async def _seems_to_embed(self, host: Member, entry: Entry) -> bool:
        """Another server than vLLM might load the model for a trial, so there only the name is looked at."""
        if entry[ENGINE_NOTES]["is_vllm"]:
            return await self.embeds(host, entry)
        return bool(_EMBEDDING_NAME.search(entry["name"]))

    async def _try_out(self, host: Member, entry: Entry, seconds: float) -> tuple[str, ...]:
        """A feature counts if the host takes it, and it changes the length of the prompt."""

        async def tokens_with(chat: Chat, **more: object) -> object:
            return _prompt_tokens(await self.accepts(host, _CHAT, _trial_body(chat, entry) | more, seconds))

        if _EMBEDDING_NAME.search(entry["name"]) and await self.embeds(host, entry, seconds):
            return ("embedding",)
        try:
            plain = _prompt_tokens(
                await self._transport.ask(host, _CHAT, _trial_body(_TRIAL, entry), seconds=seconds)
            )
        except Fault as fault:
            if await self.embeds(host, entry, seconds):
                return ("embedding",)
            if fault.is_final:
                return ("completion",)
            raise  # a passing failure must not settle what the model can do
        unchanged = (None, plain) if plain else (None,)  # some servers count no tokens
        switched = [
            await tokens_with(_TRIAL, chat_template_kwargs={"enable_thinking": on}) for on in (True, False)
        ]
        able = {
            "tools": await tokens_with(_TOOL_TRIAL) not in unchanged,
            "thinking": None not in switched and switched[0] != switched[1],
            "vision": await tokens_with(_IMAGE_TRIAL) not in unchanged,
        }
        return ("completion", *(name for name, has in able.items() if has))

    def own_fields(self, chat: Chat, call: HostCall) -> Body:
        """Only what was asked for, since another server may refuse a field that it does not know."""
        is_vllm, arguments = call.entry[ENGINE_NOTES]["is_vllm"], dict(chat.template_arguments)
        if chat.think or "thinking" in call.facts.capabilities:
            arguments = {"enable_thinking": bool(chat.think)} | arguments
        fields = {
            "repetition_penalty" if is_vllm else "repeat_penalty": chat.sampling.repeat_penalty,
            "chat_template_kwargs": arguments or None,
            "reasoning_effort": {"max": "high"}.get(chat.think, chat.think)
            if isinstance(chat.think, str)
            else None,
            # Or one team could tell by the time of an answer what another has asked.
            "cache_salt": fingerprint(call.team) if is_vllm else None,
        }
        return without_none(fields)

    def smaller(self, request: Chat | Prompt, call: HostCall, truncate: bool) -> Chat | Prompt | None:
        """vLLM refuses a token limit that the prompt leaves no room for. The window is then the limit."""
        chat = request if isinstance(request, Chat) else request.settings
        limit, shorter = max(chat.sampling.max_tokens or 0, 0), super().smaller(request, call, truncate)
        if not limit or (shorter and limit <= (call.facts.fixed_window or 0) // 2):
            return shorter
        unlimited = replace(chat, sampling=replace(chat.sampling, max_tokens=None))
        return unlimited if isinstance(request, Chat) else replace(request, settings=unlimited)

    async def _models(self, host: Member) -> list[_Model]:
        return checked(_Listing, await self._transport.ask(host, "/v1/models")).data


def _trial_body(chat: Chat, entry: Entry) -> Body:
    return without_none(
        chat_body(chat, None) | {"model": entry["name"], "stream": False, "stream_options": None}
    )


def _prompt_tokens(reply: Body | None) -> object:
    """None for a refusal, and 0 if the host does not count them."""
    if not (reply and reply.get("choices")):
        return None
    return usage.get("prompt_tokens", 0) if isinstance(usage := reply.get("usage"), dict) else 0


def _entry(host: Member, model: _Model, base: _Model) -> Entry:
    parameters = _parameters_in(base.root or "") or _parameters_in(base.id)
    notes = {
        "identity": fingerprint(model.id, model.root, base.root),
        "window": model.max_model_len or base.max_model_len or 0,
        "parameters": parameters,
        "is_vllm": model.owned_by == "vllm",
    }
    return entry_for(host, model.id, notes, parameters=parameters)


def _parameters_in(name: str) -> int:
    """As in `Qwen2.5-1.5B-Instruct`. Agents lead a small model more closely, and no route tells its size."""
    found = _SIZE_IN_NAME.search(name.lower())
    return round(float(found[1]) * {"b": 1e9, "m": 1e6}[found[2]]) if found else 0
