"""How like an input each tool is, by an embedding model. No keyword finds "weight" for "how heavy"."""

from collections.abc import Sequence

from corral.broker.embedding import Embedder, Vectors

_LONGEST_TEXT = 1000


class Likeness:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[tuple[str, str], Vectors] = {}
        """By the model's digest and the text. Only tools' texts are kept."""

    async def between(self, text: str, descriptions: Sequence[str]) -> list[float] | None:
        """Cosines; None when no host has an embedding model."""
        if (model := await self._embedder.model()) is None:
            return None
        missing = [each for each in dict.fromkeys(descriptions) if (model.digest, each) not in self._vectors]
        asked, *vectors = await self._embedder.embed(model, [text[:_LONGEST_TEXT], *missing])
        self._vectors |= {(model.digest, each): vector for each, vector in zip(missing, vectors, strict=True)}
        return [float(asked @ self._vectors[model.digest, each]) for each in descriptions]
