"""The time of a search, beside a bare matrix product."""

import tempfile
import time
from contextlib import aclosing
from pathlib import Path
from statistics import median

import numpy as np

from corral.api.v1 import broker_pb2 as pb
from corral.broker.embedding import EmbeddingModel
from corral.broker.knowledge import changes, store
from corral.broker.knowledge.passages import Passage
from corral.broker.knowledge.search import Search
from corral.common.config import Config
from corral.common.database import Database
from corral.common.migrations import upgrade
from corral.common.sql import add_missing
from corral.common.trust import current_caller
from scripts.bench.rows import Row
from scripts.parts.postgres import running_postgres

MODEL, DIMENSIONS, SEARCHES, TARGET = EmbeddingModel("made-up", "digest"), 384, 200, 3


class Corpus:
    """It also stands in for the embedding model."""

    def __init__(self, size):
        self._random = np.random.default_rng(0)
        self._topics = self._random.standard_normal((size // 100, DIMENSIONS), np.float32)
        self.texts, self.matrix = self._texts(size, 110), self._vectors(size)
        self.queries = dict(zip(self._texts(SEARCHES, 6), self._vectors(SEARCHES), strict=True))

    def _texts(self, count, words):
        weights = 1 / np.arange(30, 50_000)  # the commonest words are not indexed
        drawn = self._random.choice(len(weights), (count, words), p=weights / weights.sum())
        return [" ".join(f"w{word}" for word in row) for row in drawn.tolist()]

    def _vectors(self, count):
        noise = self._random.standard_normal((count, DIMENSIONS), np.float32)
        vectors = self._topics[self._random.integers(len(self._topics), size=count)] + noise
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    async def embed(self, model, texts):
        return [self.queries[text] for text in texts]

    async def store_in(self, database):
        team, rows = current_caller().team, [Passage("", text, "").columns() for text in self.texts]
        embeddings = [
            {"team": team, "text_hash": row["text_hash"], "digest": MODEL.digest, "vector": vector.tobytes()}
            for row, vector in zip(rows, self.matrix, strict=True)
        ]
        await database.write(add_missing, store.EMBEDDINGS, embeddings)
        await database.write(changes.put_document, team, "big", changes.NewDocument("big.txt", rows), MODEL)


async def _row(corpus, name, url=None):
    with tempfile.TemporaryDirectory() as folder:
        async with aclosing(Database(Config(state_dir=Path(folder), database=url))) as database:
            await database.write(upgrade, "broker")
            await corpus.store_in(database)
            search, ours, bare, exact = Search(database, corpus), [], [], 0
            for query, vector in corpus.queries.items():
                started = time.perf_counter()
                found = await search.find(pb.SearchKnowledgeRequest(query=query))
                between = time.perf_counter()
                corpus.matrix @ vector
                bare.append(time.perf_counter() - between)
                ours.append(between - started)
                assert len(found.passages) == 5
            for query, vector in corpus.queries.items():
                found = await search.find(pb.SearchKnowledgeRequest(query=query, mode=pb.SEARCH_MODE_VECTOR))
                nearest = {corpus.texts[at] for at in np.argsort(corpus.matrix @ vector)[-5:]}
                exact += len(nearest & {passage.text for passage in found.passages})
    ratio = median(ours) / median(bare)
    return Row(
        f"Search {len(corpus.texts):,} passages, {name}",
        "ms",
        1000 * median(ours),
        "matrix product",
        1000 * median(bare),
        f"{TARGET}x",
        ratio <= TARGET,
        f"{ratio:.1f}x. The first took {ours[0]:.1f} s. It finds {exact / 5 / SEARCHES:.0%} of the 5 nearest",
    )


async def speed():
    for size in (10_000, 100_000):
        corpus = Corpus(size)
        yield await _row(corpus, "SQLite")
        with running_postgres() as server, server.fresh_database() as url:
            yield await _row(corpus, "pgvector", url)
