"""One version of a collection, in memory, and the ranking of its passages."""

from collections.abc import Mapping
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session

from corral.broker.embedding import Vectors
from corral.broker.knowledge import pgvector, store
from corral.text.ranking import KeywordIndex

CANDIDATES = 50
_UNRELATED = 0.15  # a cosine. Something is always nearest, and a small model believes whatever it is given

Scores = dict[int, float]
"""By a passage's id."""


@dataclass(frozen=True)
class Index:
    collection: Any
    ids: NDArray[np.int64]
    keywords: KeywordIndex
    vectors: Vectors | None
    """None where pgvector has them, or there are none."""

    @classmethod
    def load(cls, db: Session, collection: Any) -> Self:
        digest = "" if collection.in_pgvector else collection.digest
        query = store.with_vectors(collection, digest, store.PASSAGES.c.id, store.PASSAGES.c.terms)
        ids, terms, vectors = [], [], bytearray()
        for passage, its_terms, vector in db.connection().execute(query):
            if vector or not digest:
                ids.append(passage)
                terms.append(its_terms)
                vectors += vector or b""
        matrix = np.frombuffer(vectors, "<f4").reshape(len(ids), -1) if vectors else None
        return cls(collection, np.array(ids, np.int64), KeywordIndex(terms, collection.language), matrix)

    def by_words(self, query: str) -> Scores:
        scores = self.keywords.scores(query)
        matching = np.flatnonzero(scores > 0)  # partitioning is slow among many equal values
        return _best(self.ids[matching], scores[matching])

    def by_meaning(self, db: Session, query: Vectors) -> Scores:
        if self.collection.in_pgvector:
            nearest = pgvector.nearest(db, self.collection.id, query, CANDIDATES)
        else:
            nearest = {} if self.vectors is None else _best(self.ids, self.vectors @ query)
        return {passage: cosine for passage, cosine in nearest.items() if cosine > _UNRELATED}


def _best(ids: NDArray[np.int64], scores: NDArray[np.float32]) -> Scores:
    top = np.argpartition(scores, -CANDIDATES)[-CANDIDATES:] if len(scores) > CANDIDATES else slice(None)
    return dict(zip(ids[top].tolist(), scores[top].tolist(), strict=True))


def fused(by_meaning: Mapping[int, float], by_words: Mapping[int, float], most: int) -> Scores:
    """Each kind of score is scaled from 0 to 1 among its candidates, and the two count alike."""
    total: Scores = {}
    for scores, floor in ((by_meaning, min(by_meaning.values(), default=0)), (by_words, 0)):
        spread = max(scores.values(), default=0) - floor or 1
        for passage, score in scores.items():
            total[passage] = total.get(passage, 0) + (score - floor) / spread
    return {passage: total[passage] for passage in nlargest(most, sorted(total), key=total.__getitem__)}
