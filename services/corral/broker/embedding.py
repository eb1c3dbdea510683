"""Embeds texts through the gateway."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from corral.api.v1 import common_pb2, gateway_pb2
from corral.common.config.loading import LiveConfig
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.peers import Peers

Vectors = NDArray[np.float32]

_TIMEOUT_SECONDS = 30


class EmbeddingModel(NamedTuple):
    name: str
    digest: str


class Embedder:
    def __init__(self, live_config: LiveConfig, peers: Peers) -> None:
        self._live_config, self._peers = live_config, peers

    async def model(self, used: EmbeddingModel | None = None) -> EmbeddingModel | None:
        """`models.embedding`, else the one `used` so far, else the smallest. None if no host has it."""
        listing = await self._peers.gateway.ListModels(gateway_pb2.ListModelsRequest())
        named = self._live_config.current.models.embedding or (used and used.name)
        able = [
            model
            for model in listing.models
            if model.hosts and "embedding" in model.capabilities
            if not named or canonical_model(named) == canonical_model(model.name)
        ]
        best = min(able, key=lambda model: model.parameter_count, default=None)
        return EmbeddingModel(best.name, best.digest) if best else None

    async def embed(self, model: EmbeddingModel, texts: Sequence[str], *, in_bulk: bool = False) -> Vectors:
        """One row of unit length for each text. Bulk work lets interactive calls go first."""
        request = gateway_pb2.InferRequest(
            endpoint=gateway_pb2.ENDPOINT_EMBED,
            model=model.name,
            digest=model.digest,
            body_json=to_json({"input": texts, "truncate": True}),
            priority=common_pb2.PRIORITY_BATCH if in_bulk else common_pb2.PRIORITY_INTERACTIVE,
        )
        call = self._peers.gateway.Infer(request, timeout=None if in_bulk else _TIMEOUT_SECONDS)
        replies = [reply async for reply in call]
        return np.array(orjson.loads(replies[0].lines)["embeddings"], dtype="<f4")
