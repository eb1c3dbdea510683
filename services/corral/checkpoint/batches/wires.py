"""A stage's model and options as the gateway resolves them: all of a request but the chunk."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from corral.api.batches.settings import Stage
from corral.api.errors import CorralError
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ListHostsRequest, ResolveRequest
from corral.common.errors import invalid
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.peers import Peers

Messages = list[dict[str, str]]

_TOKEN_STEP = 256  # so that few edits change the limit
_TOKENS_PER_BYTE = 0.75  # about three times what the source takes: room for a costlier language
_THINKING_TOKENS = 4096


def length_limit(source: str) -> int:
    """The policy for `num_predict`. Its result is in the key, and it is not."""
    return _TOKEN_STEP * (1 + math.ceil(len(source.encode()) * _TOKENS_PER_BYTE / _TOKEN_STEP))


@dataclass(frozen=True)
class Wire:
    model: str
    digest: str
    body: dict[str, Any]
    """Resolved, less the messages, and less `num_predict` unless the stage names it."""

    @property
    def is_greedy(self) -> bool:
        """Then another seed gives the same answer."""
        options = self.body["options"]
        return bool(options.get("temperature") == 0 or options.get("top_k") == 1)

    def body_for(self, messages: Messages, num_predict: int) -> str:
        """What the gateway would resolve the whole request to."""
        limit = num_predict + (_THINKING_TOKENS if self.body.get("think") else 0)
        options = dict(sorted(({"num_predict": limit} | self.body["options"]).items()))
        body = self.body | {"messages": messages, "options": options}
        return orjson.dumps(dict(sorted(body.items()))).decode()


async def resolve_wires(peers: Peers, stages: Sequence[Stage], pins: Mapping[str, str]) -> list[list[Wire]]:
    """For each stage: its model's wire, then that of the model that it escalates to."""
    return [
        [await _resolve(peers, stage, model, pins) for model in (stage.model, stage.escalate_to) if model]
        for stage in stages
    ]


async def _resolve(peers: Peers, stage: Stage, model: str, pins: Mapping[str, str]) -> Wire:
    named = {name: value for name, value in stage.options.items() if value is not None}
    body = {"options": {"num_predict": 1} | named, "think": stage.think, "format": stage.json_schema}
    request = ResolveRequest(
        endpoint=ENDPOINT_CHAT,
        model=model,
        body_json=to_json(body),
        digest=pins.get(canonical_model(model), ""),
    )
    try:
        resolved = await peers.gateway.Resolve(request)
    except CorralError as error:
        raise CorralError(error.code, f"Stage '{stage.name}': {error.message}", error.details) from None
    if resolved.capabilities and "completion" not in resolved.capabilities:
        raise invalid(f"Stage '{stage.name}': {resolved.model} cannot write text; name a chat model.")
    wire = Wire(resolved.model, resolved.digest, orjson.loads(resolved.body_json))
    if "num_predict" not in named:
        del wire.body["options"]["num_predict"]
    return wire


async def slots_by_model(peers: Peers, models: Sequence[str]) -> dict[str, int]:
    """At least 1 each. A host that is down counts, since it may well be back during a long run."""
    hosts = (await peers.gateway.ListHosts(ListHostsRequest())).hosts
    offers = [({each.name for each in host.installed}, host.slots) for host in hosts if not host.drained]
    return {model: sum(slots for names, slots in offers if model in names) or 1 for model in models}


def other_windows(stages: Sequence[Stage], wires: Sequence[Sequence[Wire]]) -> list[str]:
    return [
        f"Stage '{stage.name}' runs {wire.model} with a `num_ctx` of {wire.body['options']['num_ctx']}: "
        "only an admin may set it, and not beyond the model's own limit."
        for stage, of_stage in zip(stages, wires, strict=True)
        for wire in of_stage
        if stage.options.get("num_ctx") not in (None, wire.body["options"]["num_ctx"])
    ]


def pins_of(wires: Sequence[Sequence[Wire]]) -> dict[str, str]:
    return {canonical_model(wire.model): wire.digest for of_stage in wires for wire in of_stage}


def moved_pins(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [
        f"No host has {model} at digest {old[model][:12]} any more, so the batch moves to {digest[:12]}."
        for model, digest in new.items()
        if old.get(model, digest) != digest
    ]
