"""The order in which an alias's models are tried."""

import hashlib
import math
from collections.abc import Mapping, Sequence

from corral.gateway.bodies import Body


def in_order(models: Sequence[str] | Mapping[str, float], conversation: str) -> list[str]:
    """With weights, this is rendezvous hashing: replicas agree, and a new weight moves few conversations."""
    if not isinstance(models, Mapping):
        return list(models)
    seed = hashlib.sha256(conversation.encode()).digest()

    def score(model: str) -> float:
        draw = (int.from_bytes(hashlib.sha256(seed + model.encode()).digest()[:6]) + 0.5) / 2**48
        return models[model] / -math.log(draw)

    return sorted(models, key=score, reverse=True)


def conversation_in(request: Body) -> str:
    """What stays the same from turn to turn. A system message does not: clients put the time in it."""
    messages = given if isinstance(given := request.get("messages"), list) else []
    texts = (
        each.get("content") for each in messages if isinstance(each, dict) and each.get("role") != "system"
    )
    return str(next(texts, request.get("prompt")) or "")
