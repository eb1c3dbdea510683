"""Finds the passages that answer a query."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from sqlmodel import Session

from corral.api.errors import CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.broker.embedding import Embedder, EmbeddingModel, Vectors
from corral.broker.knowledge import store
from corral.broker.knowledge.index import CANDIDATES, Index, Scores, fused
from corral.broker.scope import may_search
from corral.common.database import Database
from corral.common.errors import invalid, too_large
from corral.common.trust import current_caller

_USUAL_LIMIT = 5
_LONGEST_QUERY = 2000
_MOST_INDEXES = 64


class Search:
    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._database, self._embedder = database, embedder
        self._indexes: dict[str, Index] = {}
        """The one that was used longest ago comes first."""
        self._loading = asyncio.Lock()
        self._last_seen: dict[str, Sequence[Any]] = {}
        """Each team's collections. While they hold, a search is one transaction and not two."""

    async def find(self, request: pb.SearchKnowledgeRequest) -> pb.SearchKnowledgeResponse:
        if not request.query.strip():
            raise invalid("The query is empty; send some text.")
        if len(request.query) > _LONGEST_QUERY:
            raise too_large(f"The query is over {_LONGEST_QUERY} characters; shorten it.")
        team = current_caller().team
        if found := await self._find_in(self._last_seen.get(team, []), request, is_guess=True):
            return found
        self._last_seen[team] = await self._database.read(store.collections, team)
        if found := await self._find_in(self._last_seen[team], request, is_guess=False):
            return found
        if request.collection:
            raise store.no_collection(request.collection[:80])
        return pb.SearchKnowledgeResponse()

    async def _find_in(
        self, held: Sequence[Any], request: pb.SearchKnowledgeRequest, *, is_guess: bool
    ) -> pb.SearchKnowledgeResponse | None:
        """None if the request names none of them, or the guess is stale."""
        if not (
            collections := [
                each for each in held if request.collection in ("", each.name) and may_search(each.name)
            ]
        ):
            return None
        if is_guess and not all(each.id in self._indexes for each in collections):
            return None
        vectors, warnings = {}, []
        models = {EmbeddingModel(each.model, each.digest) for each in collections if each.digest}
        for model in models if request.mode != pb.SEARCH_MODE_KEYWORD else ():
            try:
                vectors[model.digest] = (await self._embedder.embed(model, [request.query]))[0]
            except CorralError as error:
                warnings.append(f"This was searched by keywords alone: {error.message}")
        indexes = [await self._index_of(each) for each in collections]

        def search(db: Session) -> pb.SearchKnowledgeResponse | None:
            if is_guess and store.collections(db, held[0].team) != held:
                return None
            passages = _ranked(db, request, indexes, vectors)
            return pb.SearchKnowledgeResponse(passages=passages, warnings=warnings)

        return await self._database.read(search)

    async def _index_of(self, collection: Any) -> Index:
        def current() -> Index | None:
            index = self._indexes.get(collection.id)
            return index if index and index.collection.version >= collection.version else None

        if not (index := current()):
            async with self._loading:
                index = current() or await self._database.read(Index.load, collection)
        self._indexes.pop(collection.id, None)
        self._indexes[collection.id] = index
        if len(self._indexes) > _MOST_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return index


def _ranked(
    db: Session, request: pb.SearchKnowledgeRequest, indexes: Sequence[Index], vectors: Mapping[str, Vectors]
) -> list[pb.Passage]:
    by_meaning: Scores = {}
    by_words: Scores = {}
    for index in indexes:
        if (vector := vectors.get(index.collection.digest)) is not None:
            by_meaning |= index.by_meaning(db, vector)
        if vector is None or request.mode != pb.SEARCH_MODE_VECTOR:
            by_words |= index.by_words(request.query)
    best = fused(by_meaning, by_words, min(request.limit, CANDIDATES) if request.limit > 0 else _USUAL_LIMIT)
    rows = store.passages(db, list(best))
    names = {each.collection.id: each.collection.name for each in indexes}
    return [
        pb.Passage(
            collection=names[row.collection_id],
            document=row.document,
            place=row.place,
            text=row.text,
            score=score,
        )
        for passage, score in best.items()
        if (row := rows.get(passage))  # else it has just been removed
    ]
