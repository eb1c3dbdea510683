"""What callers send anew with each run does not pile up in the broker."""

from types import SimpleNamespace

import numpy as np

from corral.broker.schemas import _schemas_of
from corral.broker.similarity import Similarity


async def test_only_the_vectors_of_the_tools_last_used_are_kept(monkeypatch):
    monkeypatch.setattr("corral.broker.similarity._MOST_KEPT", 2)
    embedded = []

    class Embedder:
        async def model(self):
            return SimpleNamespace(digest="d")

        async def embed_starts(self, model, texts):
            embedded.append("".join(texts[1:]))
            return np.ones((len(texts), 1))

    similarity = Similarity(Embedder())

    for tools in ("ab", "ac", "ab", "abcd"):
        assert await similarity.between("Hi.", tools) == [1] * len(tools)

    assert embedded == ["ab", "c", "b", "cd"]


async def test_the_schemas_of_a_callers_functions_are_not_cached(start, ollama):
    client, parameters = (await start()).client, {"properties": {"fresh": {"type": "string", "minLength": 2}}}
    _schemas_of.cache_clear()

    await client.run("Hi.", tools=[], functions=[{"name": "mine", "parameters": parameters}])

    assert "at least 2 characters" in str(ollama.requests[0].body["tools"])
    assert _schemas_of.cache_info().currsize == 0
