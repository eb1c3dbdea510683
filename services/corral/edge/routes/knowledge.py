"""The team's collections of documents."""

from corral.api.rest.knowledge import (
    Added,
    CollectionList,
    DocumentList,
    DocumentRequest,
    Found,
    SearchRequest,
)
from corral.api.v1 import broker_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("knowledge", prefix="/v1/knowledge")


@router.get("")
async def list_collections(peers: Services) -> CollectionList:
    return to_body(CollectionList, await peers.broker.ListCollections(pb.ListCollectionsRequest()))


@router.post("/search")
async def search_knowledge(body: SearchRequest, peers: Services) -> Found:
    return to_body(Found, await peers.broker.SearchKnowledge(to_message(pb.SearchKnowledgeRequest, body)))


@router.get("/{collection}/documents")
async def list_documents(collection: str, peers: Services) -> DocumentList:
    return to_body(
        DocumentList, await peers.broker.ListDocuments(pb.ListDocumentsRequest(collection=collection))
    )


@router.post("/{collection}/documents")
async def add_document(collection: str, body: DocumentRequest, peers: Services) -> Added:
    """Creates the collection if need be, and replaces a document of the same name."""
    # The byte-order mark overrides any charset that a page names in its own text.
    content = body.content if body.text is None else body.text.encode("utf-8-sig", errors="replace")
    request = to_message(pb.AddDocumentRequest, body, collection=collection, content=content)
    return to_body(Added, await peers.broker.AddDocument(request))


@router.delete("/{collection}/documents/{name:path}", status_code=204)
async def remove_document(collection: str, name: str, peers: Services) -> None:
    await peers.broker.RemoveDocument(pb.RemoveDocumentRequest(collection=collection, name=name))


@router.delete("/{collection}", status_code=204)
async def remove_collection(collection: str, peers: Services) -> None:
    await peers.broker.RemoveCollection(pb.RemoveCollectionRequest(collection=collection))
