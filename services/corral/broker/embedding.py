"""Embeds texts through the gateway."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corral.api.errors import CorralError
from corral.api.v1 import common_pb2, gateway_pb2
from corral.common.config.loading import LiveConfig
from corral.common.jsontext import to_json
from corral.common.names import canonical_model
from corral.common.peers import Peers
from corral.inference.ollama_chat import read_embeddings

Vectors = NDArray[np.float32]

_TIMEOUT_SECONDS = 30


class EmbeddingModel(NamedTuple):
    name: str
    digest: str


def _smallest(models: Sequence[gateway_pb2.Model], named: str) -> EmbeddingModel | None:
    able = [
        model
        for model in models
        if model.hosts and "embedding" in model.capabilities
        if not named or canonical_model(named) == canonical_model(model.name)
    ]
    best = min(able, key=lambda model: model.parameter_count, default=None)
    return EmbeddingModel(best.name, best.digest) if best else None


class Embedder:
    def __init__(self, live_config: LiveConfig, peers: Peers) -> None:
        self._live_config, self._peers = live_config, peers

    async def model(self, used: EmbeddingModel | None = None) -> EmbeddingModel | None:
        """The embedding model: `models.embedding`, else the one `used` so far, else the smallest.

        None if no host has it.
        """
        (model,) = await self.models([used])
        return model

    async def models(self, used: Sequence[EmbeddingModel | None]) -> list[EmbeddingModel | None]:
        """As `model` for each, with one question to the gateway."""
        listing = await self._peers.gateway.ListModels(gateway_pb2.ListModelsRequest())
        configured = self._live_config.current.models.embedding
        return [_smallest(listing.models, configured or (each.name if each else "")) for each in used]

    async def embed(self, model: EmbeddingModel, texts: Sequence[str], *, in_bulk: bool = False) -> Vectors:
        """One row of unit length for each text. Bulk work lets interactive calls go first.

        A text that is too long for the model gets the mean of its halves, so that its end counts too.
        """
        try:
            return await self._ask(model, texts, in_bulk=in_bulk, truncate=False)
        except CorralError as error:
            if error.reason != "context_overflow" or (len(texts) == 1 and len(texts[0]) < 2):
                raise
        if len(texts) > 1:  # a host does not say which one is too long
            halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
            return np.concatenate([await self.embed(model, half, in_bulk=in_bulk) for half in halves])
        middle = len(texts[0]) // 2
        both = await self.embed(model, [texts[0][:middle], texts[0][middle:]], in_bulk=in_bulk)
        total = both.sum(axis=0, keepdims=True)
        return np.asarray(total / (np.linalg.norm(total) or 1), dtype="<f4")

    async def embed_starts(self, model: EmbeddingModel, texts: Sequence[str]) -> Vectors:
        """Embeds the texts in one call, each truncated to what the model takes."""
        return await self._ask(model, texts, in_bulk=False, truncate=True)

    async def _ask(
        self, model: EmbeddingModel, texts: Sequence[str], *, in_bulk: bool, truncate: bool
    ) -> Vectors:
        request = gateway_pb2.InferRequest(
            endpoint=gateway_pb2.ENDPOINT_EMBED,
            model=model.name,
            digest=model.digest,
            body_json=to_json({"input": texts, "truncate": truncate}),
            priority=common_pb2.PRIORITY_BATCH if in_bulk else common_pb2.PRIORITY_INTERACTIVE,
        )
        call = self._peers.gateway.Infer(request, timeout=None if in_bulk else _TIMEOUT_SECONDS)
        replies = [reply async for reply in call]
        return np.array(read_embeddings(replies[0].lines).vectors, dtype="<f4")
