"""The order in which an alias's models are tried."""

import hashlib
import math
from collections.abc import Mapping, Sequence


def in_order(models: Sequence[str] | Mapping[str, float], conversation: str) -> list[str]:
    """With weights, this is rendezvous hashing: replicas agree, and a new weight moves few conversations."""
    if not isinstance(models, Mapping):
        return list(models)
    seed = hashlib.sha256(conversation.encode()).digest()

    def score(model: str) -> float:
        draw = (int.from_bytes(hashlib.sha256(seed + model.encode()).digest()[:6]) + 0.5) / 2**48
        return models[model] / -math.log(draw)

    return sorted(models, key=score, reverse=True)
