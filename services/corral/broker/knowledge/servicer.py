"""The broker's RPCs for knowledge."""

import re
import unicodedata

from corral.api.batches.settings import checked_language
from corral.api.errors import CorralError
from corral.api.v1 import broker_pb2 as pb
from corral.broker.embedding import Embedder, EmbeddingModel
from corral.broker.knowledge import changes, store
from corral.broker.knowledge.adding import add_document
from corral.broker.knowledge.search import Search
from corral.common.database import Database
from corral.common.errors import invalid
from corral.common.trust import current_caller

_COLLECTION = re.compile(r"\w[\w.-]{0,63}")
_DOCUMENT = re.compile(r"[^\x00-\x1f\x7f]{1,500}")
_LONGEST_ORIGIN = 4096


class KnowledgeRpcs:
    def __init__(self, database: Database, embedder: Embedder, search: Search) -> None:
        self._database, self._embedder, self._search = database, embedder, search

    async def AddDocument(self, request: pb.AddDocumentRequest) -> pb.AddDocumentResponse:
        request.collection, request.name = _collection(request.collection), _document(request.name)
        try:
            request.language, request.origin = (
                checked_language(request.language),
                request.origin[:_LONGEST_ORIGIN],
            )
        except ValueError as error:
            raise invalid(f"{error}.") from None
        return await add_document(request, current_caller().team, self._database, self._embedder)

    async def ListCollections(self, request: pb.ListCollectionsRequest) -> pb.ListCollectionsResponse:
        sizes = await self._database.read(store.sizes, current_caller().team)
        outdated = await self._outdated([EmbeddingModel(row.model, row.digest) for row, *_ in sizes])
        return pb.ListCollectionsResponse(
            collections=[
                pb.Collection(
                    name=row.name,
                    documents=documents,
                    passages=passages,
                    model=row.model,
                    language=row.language,
                    outdated=(row.model, row.digest) in outdated,
                )
                for row, documents, passages in sizes
            ]
        )

    async def _outdated(self, used: list[EmbeddingModel]) -> set[EmbeddingModel]:
        """Collections can be listed while the gateway is away, when nothing can be embedded anyway."""
        try:
            current = await self._embedder.models(used) if used else []
        except CorralError:
            return set()
        return {each for each, now in zip(used, current, strict=True) if now and now.digest != each.digest}

    async def ListDocuments(self, request: pb.ListDocumentsRequest) -> pb.ListDocumentsResponse:
        rows = await self._database.read(
            store.documents, current_caller().team, _collection(request.collection)
        )
        return pb.ListDocumentsResponse(
            documents=[
                pb.Document(**row.model_dump(include={"name", "passages", "added_at", "origin"}))
                for row in rows
            ]
        )

    async def RemoveDocument(self, request: pb.RemoveDocumentRequest) -> pb.RemoveDocumentResponse:
        collection, name = _collection(request.collection), _document(request.name)
        await self._database.write(changes.remove_document, current_caller().team, collection, name)
        return pb.RemoveDocumentResponse()

    async def RemoveCollection(self, request: pb.RemoveCollectionRequest) -> pb.RemoveCollectionResponse:
        await self._database.write(
            changes.remove_collection, current_caller().team, _collection(request.collection)
        )
        return pb.RemoveCollectionResponse()

    async def SearchKnowledge(self, request: pb.SearchKnowledgeRequest) -> pb.SearchKnowledgeResponse:
        return await self._search.find(request)


def _collection(name: str) -> str:
    if not _COLLECTION.fullmatch(name):
        raise invalid("A collection's name is 1 to 64 letters, digits, `_`, `.` and `-`.")
    return name


def _document(name: str) -> str:
    if not _DOCUMENT.fullmatch(name):
        raise invalid("A document's name is 1 to 500 characters, with no control characters.")
    return unicodedata.normalize("NFC", name)
