"""How like an input each tool is, by an embedding model. No keyword finds "weight" for "how heavy"."""

import math
from collections.abc import Sequence
from operator import mul

import orjson

from corral.api.v1 import gateway_pb2
from corral.common.config.loading import LiveConfig
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.peers import Peers

_LONGEST_TEXT = 1000
_TIMEOUT_SECONDS = 30

Vector = list[float]


class Likeness:
    def __init__(self, live_config: LiveConfig, peers: Peers) -> None:
        self._live_config, self._peers = live_config, peers
        self._vectors: dict[tuple[str, str], Vector] = {}
        """By the model's digest and the text. Only tools' texts are kept."""

    async def between(self, text: str, descriptions: Sequence[str]) -> list[float] | None:
        """Cosines; None when no host has an embedding model."""
        if (model := await self._model()) is None:
            return None
        missing = [each for each in dict.fromkeys(descriptions) if (model.digest, each) not in self._vectors]
        asked, *vectors = await self._embed(model, [text, *missing])
        self._vectors |= {(model.digest, each): vector for each, vector in zip(missing, vectors, strict=True)}
        return [math.fsum(map(mul, asked, self._vectors[model.digest, each])) for each in descriptions]

    async def _model(self) -> gateway_pb2.Model | None:
        listing = await self._peers.gateway.ListModels(gateway_pb2.ListModelsRequest())
        named = self._live_config.current.models.embedding
        able = [
            model
            for model in listing.models
            if model.hosts and "embedding" in model.capabilities
            if named is None or canonical_model(named) == canonical_model(model.name)
        ]
        return min(able, key=lambda model: model.parameter_count, default=None)

    async def _embed(self, model: gateway_pb2.Model, texts: Sequence[str]) -> list[Vector]:
        body = to_json({"input": [text[:_LONGEST_TEXT] for text in texts], "truncate": True})
        request = gateway_pb2.InferRequest(
            endpoint=gateway_pb2.ENDPOINT_EMBED, model=model.name, digest=model.digest, body_json=body
        )
        replies = [reply async for reply in self._peers.gateway.Infer(request, timeout=_TIMEOUT_SECONDS)]
        vectors: list[Vector] = orjson.loads(replies[0].lines)["embeddings"]
        return vectors
