"""Embedding for knowledge loses no part of a text."""

import numpy as np
import pytest

from corral.broker.embedding import Embedder, EmbeddingModel
from tests.fakes.ollama import embedding_model


async def test_the_end_of_a_text_that_is_too_long_for_the_model_counts(start, ollama):
    ollama.add_model(embedding_model(context_length=50))
    embedder, model = Embedder(None, (await start("gateway")).peers), EmbeddingModel("all-minilm", "")
    long = "cat " * 70 + "dog " * 70

    dog, whole, cat = await embedder.embed(model, ["dog", long, "cat"])

    assert np.linalg.norm(whole) == pytest.approx(1)
    assert whole @ dog == pytest.approx(whole @ cat, abs=0.05)
    assert whole @ dog > cat @ dog + 0.1
