"""A stage's model and options as the gateway resolves them: all of a request but the chunk."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from corral.api.batches.settings import Stage
from corral.api.chat import Chat, Message, Sampling
from corral.api.errors import CorralError
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ListHostsRequest, ResolveRequest
from corral.common.errors import invalid
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.peers import Peers
from corral.inference.body_order import in_fixed_order
from corral.inference.ollama_chat import request_body

_TOKEN_STEP = 256  # so that few edits change the limit
_TOKENS_PER_BYTE = 0.75  # about three times what the source takes: room for a costlier language
_THINKING_TOKENS = 4096


def length_limit(source: str) -> int:
    """The most tokens that a chunk's answer may have.

    Only the number is in an answer's key, so a new formula costs only the chunks whose number changes.
    """
    return _TOKEN_STEP * (1 + math.ceil(len(source.encode()) * _TOKENS_PER_BYTE / _TOKEN_STEP))


@dataclass(frozen=True)
class ResolvedModel:
    model: str
    digest: str
    body: dict[str, Any]
    """Resolved, less the messages, and less `num_predict` unless the stage names it."""
    asked: str = ""
    """The stage's own name for it, which may be an alias."""

    @property
    def is_greedy(self) -> bool:
        """Then another seed gives the same answer."""
        options = self.body["options"]
        return bool(options.get("temperature") == 0 or options.get("top_k") == 1)

    def body_for(self, messages: Sequence[Message], num_predict: int) -> str:
        """The resolved body with a chunk in it. Asking the gateway for each chunk would make plans slow."""
        limit = num_predict + (_THINKING_TOKENS if self.body.get("think") else 0)
        own = request_body(Chat(tuple(messages), sampling=Sampling(max_tokens=limit)))
        options = own["options"] | self.body["options"]
        return orjson.dumps(in_fixed_order(self.body | own | {"options": options})).decode()


async def resolve_models(
    peers: Peers, batch: str, stages: Sequence[Stage], pins: Mapping[str, str]
) -> list[list[ResolvedModel]]:
    """For each stage: its model, then the one that it escalates to."""
    return [
        [
            await _resolve(peers, batch, stage, model, pins)
            for model in (stage.model, stage.escalate_to)
            if model
        ]
        for stage in stages
    ]


async def _resolve(
    peers: Peers, batch: str, stage: Stage, model: str, pins: Mapping[str, str]
) -> ResolvedModel:
    named = {name: value for name, value in stage.options.items() if value is not None}
    body = {"options": {"num_predict": 1} | named, "think": stage.think, "format": stage.json_schema}
    request = ResolveRequest(
        endpoint=ENDPOINT_CHAT,
        model=model,
        body_json=to_json(body),
        digest=pins.get(canonical_model(model), ""),
        conversation=batch,  # so that an alias with weights gives a batch one model
    )
    try:
        resolved = await peers.gateway.Resolve(request)
    except CorralError as error:
        raise CorralError(error.code, f"Stage '{stage.name}': {error.message}", error.details) from None
    if resolved.capabilities and "completion" not in resolved.capabilities:
        raise invalid(f"Stage '{stage.name}': {resolved.model} cannot write text; name a chat model.")
    found = ResolvedModel(resolved.model, resolved.digest, orjson.loads(resolved.body_json), model)
    if "num_predict" not in named:
        del found.body["options"]["num_predict"]
    return found


async def slots_by_model(peers: Peers, models: Sequence[str]) -> dict[str, int]:
    """At least 1 each. A host that is down counts, since it may well be back during a long run."""
    hosts = (await peers.gateway.ListHosts(ListHostsRequest())).hosts
    offers = [({each.name for each in host.installed}, host.slots) for host in hosts if not host.drained]
    return {model: sum(slots for names, slots in offers if model in names) or 1 for model in models}


def other_windows(stages: Sequence[Stage], models: Sequence[Sequence[ResolvedModel]]) -> list[str]:
    return [
        f"Stage '{stage.name}' runs {each.model} with a `num_ctx` of {each.body['options']['num_ctx']}: "
        "only an admin may set it, and not beyond the model's own limit."
        for stage, of_stage in zip(stages, models, strict=True)
        for each in of_stage
        if stage.options.get("num_ctx") not in (None, each.body["options"]["num_ctx"])
    ]


def pins_of(models: Sequence[Sequence[ResolvedModel]]) -> dict[str, str]:
    return {canonical_model(each.asked): each.digest for of_stage in models for each in of_stage}


def moved_pins(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [
        f"No host has {model} at digest {old[model][:12]} any more, so the batch moves to {digest[:12]}."
        for model, digest in new.items()
        if old.get(model, digest) != digest
    ]
