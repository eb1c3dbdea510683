"""Scores tools against an input by embeddings, which match "weight" to "how heavy" where keywords cannot."""

from collections.abc import Sequence

from corral.broker.embedding import Embedder, Vectors

_LONGEST_TEXT = 1000
_MOST_KEPT = 4000  # a caller's functions may be new in every run


class Similarity:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[tuple[str, str], Vectors] = {}
        """An LRU cache of the tools' vectors, by the model's digest and the text."""

    async def between(self, text: str, descriptions: Sequence[str]) -> list[float] | None:
        """The cosine similarity of each description to the text. None when no host has an embedding model."""
        if (model := await self._embedder.model()) is None:
            return None
        keys = [(model.digest, each) for each in descriptions]
        used = {key: self._vectors[key] for key in keys if key in self._vectors}
        missing = [key for key in dict.fromkeys(keys) if key not in used]
        asked, *vectors = await self._embedder.embed_starts(
            model, [text[:_LONGEST_TEXT], *(each for _, each in missing)]
        )
        used |= dict(zip(missing, vectors, strict=True))
        others = [(key, vector) for key, vector in self._vectors.items() if key not in used]
        self._vectors = dict([*others, *used.items()][-_MOST_KEPT:])
        return [float(asked @ used[key]) for key in keys]
