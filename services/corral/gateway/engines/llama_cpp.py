"""llama.cpp's server: with one model, or in router mode, where it starts a server for each on demand."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import Field

from corral.api.chat import Chat
from corral.gateway.engines.base import HostCall, Inventory
from corral.gateway.engines.openai_requests import without_none
from corral.gateway.engines.openai_server import OpenAIServer, as_loaded, entry_for, fingerprint
from corral.gateway.faults import Fault, Kind
from corral.gateway.membership import Member
from corral.gateway.models import ENGINE_NOTES, Entry, Facts
from corral.gateway.ollama_format.bodies import Body
from corral.gateway.shapes import Name, Shape, Size, Window, checked

_THINKS = re.compile(r"enable_thinking|reasoning_effort|<think>|\[THINK\]")
_SAMPLING_DEFAULTS = ("temperature", "top_k", "top_p", "min_p", "repeat_penalty")
_SAME_AS_OLLAMAS = ("typical_p", "repeat_last_n", "mirostat", "mirostat_tau", "mirostat_eta")
_FLAGS_OF_ONE_START = ("--host", "--port")


class _Meta(Shape):
    n_ctx_train: Window = 0
    n_params: Size = 0
    size: Size = 0


class _Status(Shape):
    value: str
    args: Annotated[list[str], Field(fail_fast=True)] = []


class _Model(Shape):
    id: Name
    owned_by: str = ""
    meta: _Meta | None = None
    status: _Status | None = None
    """In router mode."""


class _Listing(Shape):
    data: Annotated[list[_Model], Field(fail_fast=True)]


class _Settings(Shape):
    n_ctx: Window = 0
    params: dict[str, Any] | None = None


class _Props(Shape):
    build_info: Name = ""
    models_autoload: bool = True
    model_path: str = ""
    total_slots: Annotated[int, Field(ge=0, le=10**6)] = 0
    default_generation_settings: _Settings = _Settings()
    chat_template: str = ""
    chat_template_caps: dict[str, Any] | None = None
    modalities: dict[str, Any] | None = None


class LlamaCpp(OpenAIServer):
    default_slots = 1
    ignores_suffix = True
    thinking_field = "reasoning_content"

    async def recognises(self, host: Member) -> bool:
        return any(model.owned_by == "llamacpp" for model in await self._models(host))

    async def survey(self, host: Member, known: Iterable[Entry]) -> Inventory:
        models, props = await self._models(host), await self._props(host)
        earlier = [entry for entry in known if "launch" in entry.get(ENGINE_NOTES, ())]
        installed, loaded = [], []
        for model in models:
            own_props = await self._props_if_loaded(host, model) if model.status else props
            if own_props:
                installed.append(entry := _running_entry(host, model, own_props))
                loaded.append(as_loaded(entry))
            elif model.status and (props.models_autoload or model.status.value == "sleeping"):
                installed.append(_stopped_entry(host, model.id, model.status.args, earlier))
        return Inventory(installed, loaded, props.build_info)

    async def describe(self, host: Member, entry: Entry, load_seconds: float | None = None) -> Facts:
        notes = entry[ENGINE_NOTES]
        if load_seconds:
            await self.load(host, entry, load_seconds)
        # Only a router's command line for a model, or a trial, tells whether it embeds.
        embeds = notes["embeds"] if "launch" in notes else await self.embeds(host, entry)
        return Facts(
            ("embedding",) if embeds else ("completion", *notes["capabilities"]),
            parameter_count=notes["parameters"],
            context_length=notes["trained_window"],
            fixed_window=notes["window"],
            slots=notes["slots"],
            provisional=not notes["slots"],
        )

    async def load(self, host: Member, entry: Entry, seconds: float) -> None:
        if "launch" in entry[ENGINE_NOTES]:  # this waits for the load, as /models/load does not
            await self._transport.ask(host, f"/props?{urlencode({'model': entry['name']})}", seconds=seconds)

    async def unload(self, host: Member, entry: Entry) -> bool:
        if "launch" not in entry[ENGINE_NOTES]:
            return False
        await self.accepts(host, "/models/unload", {"model": entry["name"]}, None)  # refused if not loaded
        return True

    def own_fields(self, chat: Chat, call: HostCall) -> Body:
        if chat.tools and "tools" not in call.facts.capabilities:  # it would leave them out without a word
            raise Fault(Kind.REQUEST, f"the chat template of {call.entry['name']} does not support tools")
        arguments: Body = {"enable_thinking": bool(chat.think)}
        if isinstance(chat.think, str):
            arguments["reasoning_effort"] = chat.think
        fields = {name: chat.sampling.other.get(name) for name in _SAME_AS_OLLAMAS} | {
            "repeat_penalty": chat.sampling.repeat_penalty,
            "chat_template_kwargs": arguments | dict(chat.template_arguments),
            "parallel_tool_calls": call.entry[ENGINE_NOTES].get("parallel_calls") if chat.tools else None,
            "stream": False if chat.tools and chat.logprobs else None,  # it refuses to stream both
        }
        return without_none(fields)

    async def _models(self, host: Member) -> list[_Model]:
        return checked(_Listing, await self._transport.ask(host, "/v1/models")).data

    async def _props(self, host: Member, query: str = "") -> _Props:
        return checked(_Props, await self._transport.ask(host, f"/props{query}"))

    async def _props_if_loaded(self, host: Member, model: _Model) -> _Props | None:
        if not (model.status and model.status.value == "loaded"):
            return None
        try:
            return await self._props(host, f"?{urlencode({'model': model.id, 'autoload': 'false'})}")
        except Fault:  # it has just been unloaded, and the router's other models are none the worse
            return None


def _running_entry(host: Member, model: _Model, props: _Props) -> Entry:
    meta, settings = model.meta or _Meta(), props.default_generation_settings
    template_can = props.chat_template_caps or {}
    able = {
        "tools": template_can.get("supports_tools", "tools" in props.chat_template),
        "thinking": _THINKS.search(props.chat_template),
        "vision": (props.modalities or {}).get("vision"),
    }
    sampling = [(settings.params or {}).get(name) for name in _SAMPLING_DEFAULTS]
    notes = {
        "identity": fingerprint(
            model.id, props.model_path, meta.n_params, meta.size, props.chat_template, sampling
        ),
        "parallel_calls": bool(template_can.get("supports_parallel_tool_calls")),
        "window": settings.n_ctx,
        "trained_window": meta.n_ctx_train,
        "slots": props.total_slots or 1,
        "parameters": meta.n_params,
        "capabilities": [name for name, has in able.items() if has],
    }
    if model.status:
        notes |= _launch_notes(model.status.args)
    return entry_for(host, model.id, notes, size=meta.size, parameters=meta.n_params)


def _stopped_entry(host: Member, name: str, args: list[str], earlier: list[Entry]) -> Entry:
    """A router tells only how it would start the model. So it is taken to be as when it last ran that way."""
    launch = _launch_notes(args)
    for entry in earlier:
        if (notes := entry[ENGINE_NOTES])["launch"] == launch["launch"] and notes["slots"]:
            return entry_for(host, name, notes, size=entry["size"], parameters=notes["parameters"])
    unknown = {"window": 0, "trained_window": 0, "slots": 0, "parameters": 0, "capabilities": []}
    return entry_for(host, name, {"identity": launch["launch"], **unknown, **launch})


def _launch_notes(args: list[str]) -> Body:
    """`args` is a command line, with the program first."""
    lasting = [
        arg
        for before, arg in pairwise(args)
        if arg not in _FLAGS_OF_ONE_START and before not in _FLAGS_OF_ONE_START
    ]
    return {"launch": fingerprint(lasting), "embeds": "--embeddings" in args or "--embedding" in args}
